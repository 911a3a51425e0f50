// The host's own paths for common messages, against the library that handles the rest.
import assert from "node:assert/strict";
import { test } from "node:test";

import { decode, encode } from "@msgpack/msgpack";

import { decodeResponse, encodeRequest } from "../dist/internals.js";

let seed = 1;
const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
const pick = (items) => items[below(items.length)];
const plain = (value) => JSON.parse(JSON.stringify(value));

const INTEGERS = [0, 1, 127, 128, 255, 256, 65535, 65536, 2 ** 31, 2 ** 32 - 1, 2 ** 32, 1780308000123, 2 ** 53 - 1];
const LEVELS = ["PUBLIC", "INTERNAL", "CONFIDENTIAL", "RESTRICTED"];
const text = () =>
  "x".repeat(pick([0, 1, 5, 30, 31, 32, 200, 254, 255, 256, below(260)])) + pick(["", "", "", "\0", "\x7f", "é", "😀"]);
const list = () => Array.from({ length: pick([0, 1, 2, 15, 16]) }, () => pick(["a", "bc", "d", text()]));

test("a request decodes to what was encoded", () => {
  const values = [text, list, () => pick(INTEGERS), () => pick([true, false, undefined, null, -1, 0.5, { a: 1 }, [1]])];
  for (let round = 0; round < 20_000; round++) {
    const fields = Array.from({ length: pick([0, 1, 2, 3, 4, 5]) }, (_, index) => [`field${index}`, pick(values)()]);
    const request = Object.fromEntries(fields);
    assert.deepEqual(decode(encodeRequest(request)), plain(request));
  }
  for (const length of [15, 16]) {
    const request = Object.fromEntries(Array.from({ length }, (_, index) => [`f${index}`, index]));
    assert.deepEqual(decode(encodeRequest(request)), request);
  }
});

test("a request survives at every length around the end of the short buffer", () => {
  for (let length = 200; length < 256; length++) {
    for (const last of [2 ** 40, true, [], ["a"], "abc"]) {
      const request = { a: "x".repeat(255), b: "y".repeat(length), last };
      assert.deepEqual(decode(encodeRequest(request)), request);
    }
  }
});

test("integers above 32 bits are integers, not floats", () => {
  for (const task of ["ascii", "ünicode"]) {
    const hex = Buffer.from(encodeRequest({ task, now: 2 ** 40 + 5 })).toString("hex");
    assert.ok(hex.endsWith("cf0000010000000005"), hex);
  }
});

test("a response reads as the library reads it, in any key order", () => {
  for (let round = 0; round < 20_000; round++) {
    const allow = below(5) > 0;
    const optional = {
      session: pick(INTEGERS),
      depth: pick(INTEGERS),
      taint: pick(LEVELS),
      conversation_taint: pick(LEVELS),
      changed: below(5) > 0,
      [pick(["sessions", "taint_after", "cod"])]: pick([1, "PUBLIC", undefined, undefined, undefined, undefined]),
    };
    const fields = [
      ["allow", allow],
      ["code", allow ? "ok" : "ceiling"],
    ];
    for (const field of Object.entries(optional)) if (below(3)) fields.splice(below(fields.length + 1), 0, field);
    const response = plain(Object.fromEntries(fields));
    assert.deepEqual(plain(decodeResponse(encode(response))), response);
  }
});

test("a response that is cut short, too long or contradictory is no verdict", () => {
  const whole = encode({ allow: true, code: "ok", taint: "PUBLIC", session: 70_000 });
  for (let length = 0; length < whole.length; length++) assert.throws(() => decodeResponse(whole.subarray(0, length)));
  assert.throws(() => decodeResponse(Uint8Array.of(...whole, 0)));
  for (const response of [
    { allow: true },
    { code: "ok" },
    { allow: true, code: "ceiling" },
    { allow: 1, code: "ok" },
    [],
    null,
  ]) {
    assert.throws(() => decodeResponse(encode(response)));
  }
});
