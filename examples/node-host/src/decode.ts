import { Decoder } from "@msgpack/msgpack";

import { Level } from "./level.js";
import type { Response } from "./messages.js";

const decoder = new Decoder();
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** Reads a response. Throws if it makes no sense. */
export function decodeResponse(bytes: Uint8Array): Response {
  const response = readPlain(bytes) ?? (decoder.decode(bytes) as Response);
  if (typeof response.code !== "string" || response.allow !== (response.code === "ok")) {
    throw new TypeError("the module's response has no verdict");
  }
  return response;
}

// Most responses are a verdict with a handle and two levels. The library takes longer to decode
// those than the module takes to decide them, so they are read here. Anything else is left to it.

const fixstr = (text: string): Uint8Array => Uint8Array.of(0xa0 | text.length, ...new TextEncoder().encode(text));
const FALSE = 0xc2;
const TRUE = 0xc3;
const ALLOW_TRUE = Uint8Array.of(...fixstr("allow"), TRUE);
const ALLOW_FALSE = Uint8Array.of(...fixstr("allow"), FALSE);
const CODE_OK = Uint8Array.of(...fixstr("code"), ...fixstr("ok"));
const CHANGED_TRUE = Uint8Array.of(...fixstr("changed"), TRUE);
const CODE = fixstr("code");
const REASON = fixstr("reason");
const SESSION = fixstr("session");
const DEPTH = fixstr("depth");
const TAINT = fixstr("taint");
const CONVERSATION_TAINT = fixstr("conversation_taint");
const LEVELS = Object.values(Level).map((level) => ({ level, bytes: fixstr(level) }));

let at = 0;

function readPlain(bytes: Uint8Array): Response | undefined {
  let fields = bytes[0]! - 0x80;
  at = 1;
  if (bytes[0] === 0xde && bytes[1] === 0) {
    fields = bytes[2]!;
    at = 3;
  } else if (fields < 0 || fields > 15) return undefined;

  let allow, code, reason, changed, session, depth, taint, conversation_taint;
  for (; fields > 0; fields--) {
    let value;
    if (skip(bytes, ALLOW_TRUE)) value = allow = true;
    else if (skip(bytes, CODE_OK)) value = code = "ok";
    else if (skip(bytes, SESSION)) value = session = readInteger(bytes);
    else if (skip(bytes, TAINT)) value = taint = readLevel(bytes);
    else if (skip(bytes, CONVERSATION_TAINT)) value = conversation_taint = readLevel(bytes);
    else if (skip(bytes, CHANGED_TRUE)) value = changed = true;
    else if (skip(bytes, DEPTH)) value = depth = readInteger(bytes);
    else if (skip(bytes, ALLOW_FALSE)) value = allow = false;
    else if (skip(bytes, CODE)) value = code = readString(bytes);
    else if (skip(bytes, REASON)) value = reason = readString(bytes);
    if (value === undefined) return undefined;
  }
  if (allow === undefined || code === undefined || at !== bytes.length) return undefined;
  return { allow, code, reason, session, taint, conversation_taint, changed, depth };
}

/** Moves past `expected` if it comes next. */
function skip(bytes: Uint8Array, expected: Uint8Array): boolean {
  const start = at;
  for (let i = 0; i < expected.length; i++) if (bytes[start + i] !== expected[i]) return false;
  at = start + expected.length;
  return true;
}

function readLevel(bytes: Uint8Array): Level | undefined {
  for (const candidate of LEVELS) if (skip(bytes, candidate.bytes)) return candidate.level;
  return undefined;
}

function readString(bytes: Uint8Array): string | undefined {
  const head = bytes[at++]!;
  let length;
  if (head >> 5 === 0b101) length = head & 0x1f;
  else if (head === 0xd9) length = bytes[at++]!;
  else if (head === 0xda) length = bytes[at++]! * 256 + bytes[at++]!;
  else return undefined;
  return utf8.decode(bytes.subarray(at, (at += length)));
}

function readInteger(bytes: Uint8Array): number | undefined {
  const head = bytes[at++]!;
  if (head < 0x80) return head;
  if (head < 0xcc || head > 0xcf) return undefined;
  let value = 0;
  for (let width = 1 << (head - 0xcc); width > 0; width--) value = value * 256 + bytes[at++]!;
  return Number.isSafeInteger(value) ? value : undefined;
}
