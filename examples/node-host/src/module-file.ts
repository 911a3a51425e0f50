import { readFileSync } from "node:fs";

import { packagedBytes } from "#packaged";

import { compilePinned } from "./compile.js";
import { PIN } from "./pin.js";

let packaged: Promise<WebAssembly.Module> | undefined;

/** Compiles a module file whose SHA-256 is `pin`. The packaged one is compiled once a process. */
export async function loadModule(path?: string | URL, pin = PIN): Promise<WebAssembly.Module> {
  if (path !== undefined) return compilePinned(readFileSync(path), pin);
  if (pin !== PIN) return compilePinned(packagedBytes(), pin);
  return (packaged ??= compilePinned(packagedBytes(), pin));
}
