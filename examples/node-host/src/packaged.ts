// The packaged module's bytes. For a bundler, which would leave the file behind, "#packaged" in
// package.json names a file that the build writes with the bytes inside it.
import { readFileSync } from "node:fs";

export function packagedBytes(): Uint8Array<ArrayBuffer> {
  return readFileSync(new URL("./highwater.wasm", import.meta.url));
}
