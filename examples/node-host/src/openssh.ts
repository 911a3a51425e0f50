// The OpenSSH private key format (PROTOCOL.key in OpenSSH), which node:crypto does not read.
import { createPrivateKey, type KeyObject } from "node:crypto";

const BEGIN = "-----BEGIN OPENSSH PRIVATE KEY-----";
const MAGIC = "openssh-key-v1\0";

export function isOpenSsh(text: string): boolean {
  return text.startsWith(BEGIN);
}

export function readOpenSsh(text: string): KeyObject {
  let rest: Buffer = Buffer.from(text.slice(BEGIN.length).split("-----")[0] ?? "", "base64");
  const damaged = (): Error => new TypeError("the OpenSSH key is damaged");
  const take = (length: number): Buffer => {
    if (length > rest.length) throw damaged();
    const taken = rest.subarray(0, length);
    rest = rest.subarray(length);
    return taken;
  };
  const string = (): Buffer => take(take(4).readUInt32BE());

  if (take(MAGIC.length).toString() !== MAGIC) throw damaged();
  if (string().toString() !== "none") {
    throw new TypeError("the OpenSSH key has a passphrase; sign with the highwater command, which can ask for it");
  }
  string(); // the key derivation's name
  string(); // and its options
  if (take(4).readUInt32BE() !== 1) throw damaged();
  string(); // the public key
  rest = string();
  if (!take(4).equals(take(4))) throw damaged();
  if (string().toString() !== "ssh-ed25519") throw new TypeError("the key is not an Ed25519 private key");
  const x = string().toString("base64url");
  const seedAndPublic = string();
  if (seedAndPublic.length !== 64) throw damaged();

  const d = seedAndPublic.subarray(0, 32).toString("base64url");
  const key = createPrivateKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", d, x } });
  if (key.export({ format: "jwk" }).x !== x) throw damaged();
  return key;
}
