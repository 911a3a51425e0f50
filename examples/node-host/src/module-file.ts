import { readFileSync } from "node:fs";

import { compilePinned } from "./compile.js";
import { sha256 } from "./keys.js";
import { PIN } from "./pin.js";

let packaged: Promise<WebAssembly.Module> | undefined;

/** Compiles a module file whose SHA-256 is `pin`. The packaged one is compiled once a process. */
export async function loadModule(path?: string | URL, pin = PIN): Promise<WebAssembly.Module> {
  if (path !== undefined || pin !== PIN) return compileFile(path, pin);
  return (packaged ??= compileFile(path, pin));
}

function compileFile(path: string | URL | undefined, pin: string): Promise<WebAssembly.Module> {
  const bytes = readFileSync(path ?? new URL("./highwater.wasm", import.meta.url));
  return compilePinned(bytes, sha256(bytes), pin);
}
