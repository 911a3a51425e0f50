import { decodeResponse } from "./decode.js";
import { encodeRequest } from "./encode.js";
import type { Operation } from "./messages.js";
import type { Module } from "./module.js";

const ABI = 1;

/** Compiles `bytes` if `digest`, their SHA-256 in hex, is `pin`. */
export async function compilePinned(bytes: BufferSource, digest: string, pin: string): Promise<WebAssembly.Module> {
  if (digest !== pin.trim().toLowerCase()) {
    throw new Error(`the module's SHA-256 is ${digest}, but the pin is ${pin}`);
  }
  return WebAssembly.compile(bytes);
}

/** The module's table of operations. Throws unless it speaks the ABI that this host does. */
export function readOperations(module: Module): Map<string, Operation> {
  const response = module.call(encodeRequest({ op: "version", now: 0 }));
  const { abi, operations } = response ? decodeResponse(response) : {};
  if (abi !== ABI) throw new Error(`the module speaks ABI ${abi}, but this host speaks ABI ${ABI}`);
  if (!operations) throw new Error("the module is older than this host; use the one that comes with it");
  return new Map(Object.entries(operations));
}
