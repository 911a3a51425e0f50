// For runtimes whose only SHA-256 is asynchronous.
import { sha256 as hash } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

export function sha256(data: string | Uint8Array): string {
  return bytesToHex(hash(typeof data === "string" ? new TextEncoder().encode(data) : data));
}
