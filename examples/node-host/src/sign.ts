import type { Certificate } from "./documents.js";
import { Engine } from "./engine.js";
import { allowed } from "./errors.js";
import { type PrivateKey, readKey, signature } from "./keys.js";
import { Machine } from "./machine.js";
import { loadModule } from "./module-file.js";

let parser: Engine | undefined; // only ever asked to parse, so it holds no state

/**
 * Signs a certificate with its owner's key, replacing any signature. The module checks its form
 * and gives the bytes to sign; a malformed one is a `Denied` that names the field.
 */
export async function signCertificate(
  certificate: Omit<Certificate, "signature">,
  key: PrivateKey,
): Promise<Certificate> {
  const owner = readKey(key);
  const compiled = await loadModule();
  parser ??= new Engine(new Machine(compiled), {});
  const parsed = allowed(parser.ask({ op: "parse", certificate: { ...certificate, signature: undefined } }));
  if (!parsed.certificate || !parsed.sign) throw new Error("the module returned no bytes to sign");
  return { ...parsed.certificate, signature: `ed25519:${signature(owner, Buffer.from(parsed.sign, "base64"))}` };
}
