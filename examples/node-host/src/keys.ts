import { createHash, createPrivateKey, createPublicKey, KeyObject, randomBytes, sign } from "node:crypto";

import { isOpenSsh, readOpenSsh } from "./openssh.js";
import type { HostKey } from "./remote.js";

/** An Ed25519 private key: a `KeyObject`, or what a PKCS #8 PEM or unencrypted OpenSSH file holds. */
export type PrivateKey = string | Uint8Array | KeyObject;

/** The public half of a key, as a policy lists it: `ed25519:<base64>`. */
export function publicKey(key: PrivateKey): string {
  const der = createPublicKey(readKey(key)).export({ type: "spki", format: "der" });
  return `ed25519:${der.subarray(-32).toString("base64")}`;
}

/** @internal */
export function readKey(key: PrivateKey): KeyObject {
  const read = key instanceof KeyObject ? key : parseKey(new TextDecoder().decode(Buffer.from(key)).trim());
  if (read.type !== "private" || read.asymmetricKeyType !== "ed25519") {
    throw new TypeError("the key is not an Ed25519 private key");
  }
  return read;
}

function parseKey(text: string): KeyObject {
  if (isOpenSsh(text)) return readOpenSsh(text);
  try {
    return createPrivateKey(text);
  } catch (cause) {
    throw new TypeError("the key must be the contents of an unencrypted PKCS #8 PEM or OpenSSH private key file", {
      cause,
    });
  }
}

/** @internal In standard base64. */
export function signature(key: KeyObject, bytes: Uint8Array): string {
  return sign(null, bytes, key).toString("base64");
}

/** @internal In lower-case hex. */
export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** @internal */
export function hostKey(key: PrivateKey): HostKey {
  const read = readKey(key);
  return {
    publicKey: publicKey(read),
    token: (signed) => `${signed}.${signature(read, Buffer.from(signed, "base64"))}`,
    newId: () => randomBytes(16).toString("hex"),
  };
}
