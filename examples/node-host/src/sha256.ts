// For runtimes whose only SHA-256 is asynchronous.
import { sha256 as hash } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

export function sha256(data: string | Uint8Array): string {
  return bytesToHex(hash(typeof data === "string" ? new TextEncoder().encode(data) : data));
}

/** The runtime's own is much faster, and leaves the main thread free. */
export async function largeSha256(data: ArrayBuffer): Promise<string> {
  return bytesToHex(new Uint8Array(await crypto.subtle.digest("SHA-256", data)));
}
