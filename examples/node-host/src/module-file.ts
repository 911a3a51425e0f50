import { readFileSync } from "node:fs";

import { packagedBytes } from "#packaged";

import { compilePinned } from "./compile.js";
import { sha256 } from "./keys.js";
import { PIN } from "./pin.js";

const compile = (bytes: Uint8Array<ArrayBuffer>, pin: string) => compilePinned(bytes, sha256(bytes), pin);

let packaged: Promise<WebAssembly.Module> | undefined;

/** Compiles a module file whose SHA-256 is `pin`. The packaged one is compiled once a process. */
export async function loadModule(path?: string | URL, pin = PIN): Promise<WebAssembly.Module> {
  if (path !== undefined) return compile(readFileSync(path), pin);
  if (pin !== PIN) return compile(packagedBytes(), pin);
  return (packaged ??= compile(packagedBytes(), pin));
}
