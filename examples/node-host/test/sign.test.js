import assert from "node:assert/strict";
import { createPublicKey, generateKeyPairSync } from "node:crypto";
import { test } from "node:test";

import { publicKey, signCertificate } from "highwater";

import { certificate, denial, makeGuard, OWNER_KEY, unsigned } from "./helpers.js";

/** The owner's key as ssh-keygen lays it out. */
function openSsh({ cipher = "none", type = "ssh-ed25519", cut = 0 } = {}) {
  const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
  const string = (part) => join([0, 0, 0, part.length], part);
  const [seed, point] = ["d", "x"].map((field) => Buffer.from(OWNER_KEY.export({ format: "jwk" })[field], "base64url"));
  const open = join(string(type), string(point));
  const secret = join("same", "same", open, string(join(seed, point)), string(""), [1, 2, 3, 4, 5]);
  const whole = join(
    "openssh-key-v1\0",
    string(cipher),
    string("none"),
    string(""),
    [0, 0, 0, 1],
    string(open),
    string(secret),
  );
  const body = whole
    .subarray(0, whole.length - cut)
    .toString("base64")
    .replaceAll(/.{70}/g, "$&\r\n");
  return `-----BEGIN OPENSSH PRIVATE KEY-----\r\n${body}\r\n-----END OPENSSH PRIVATE KEY-----\r\n`;
}

test("every form of a key gives the same signature", async () => {
  const pem = OWNER_KEY.export({ type: "pkcs8", format: "pem" });
  for (const key of [pem, Buffer.from(`\ufeff${pem}`), openSsh()]) {
    assert.equal(publicKey(key), publicKey(OWNER_KEY));
    assert.deepEqual(await signCertificate(unsigned("a"), key), await certificate("a"));
  }
});

test("a certificate with any text can be signed, and signed again", async () => {
  const guard = await makeGuard({ agents: {} });
  guard.register(
    await signCertificate({ ...(await certificate("a")), agent_name: 'Ventes "été" \n\u2028😀' }, OWNER_KEY),
  );
  assert.ok(guard.hasAgent("a"));
});

test("a malformed certificate is not signed", async () => {
  await assert.rejects(signCertificate({ ...unsigned("a"), expires: "soon" }, OWNER_KEY), denial("bad_request"));
});

test("a key that cannot sign says why", () => {
  assert.throws(() => publicKey(openSsh({ cipher: "aes256-ctr" })), /passphrase/);
  assert.throws(() => publicKey(openSsh({ type: "ssh-rsa" })), /not an Ed25519 private key/);
  assert.throws(() => publicKey(openSsh({ cut: 20 })), /damaged/);
  assert.throws(() => publicKey("keys/owner.key"), /contents of/);
  assert.throws(() => publicKey(createPublicKey(OWNER_KEY)), /not an Ed25519 private key/);
  assert.throws(() => publicKey(generateKeyPairSync("x25519").privateKey), /not an Ed25519 private key/);
});
