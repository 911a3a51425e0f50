import { readFileSync } from "node:fs";

import { compilePinned } from "./compile.js";
import { PIN } from "./pin.js";

const PACKAGED = new URL("./highwater.wasm", import.meta.url);
let packaged: Promise<WebAssembly.Module> | undefined;

/** Compiles a module file whose SHA-256 is `pin`. The packaged one is compiled once a process. */
export async function loadModule(path: string | URL = PACKAGED, pin = PIN): Promise<WebAssembly.Module> {
  if (path !== PACKAGED || pin !== PIN) return compilePinned(readFileSync(path), pin);
  return (packaged ??= compilePinned(readFileSync(path), pin));
}
