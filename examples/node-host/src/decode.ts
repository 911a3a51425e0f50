import { Decoder, encode } from "@msgpack/msgpack";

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

const WORD = 4; // bytes
const MAX_PLAIN_BYTES = 512;
const scratch = new Uint8Array(2 * MAX_PLAIN_BYTES); // with room to read past the end
const words = new DataView(scratch.buffer);
let at = 0;

/** Bytes to look for, as words to compare at a time. The last word overlaps the one before. */
class Phrase {
  readonly words: number[] = [];
  readonly last: number;
  readonly length: number;

  constructor(...values: (string | boolean)[]) {
    const bytes = Uint8Array.from(values.flatMap((value) => [...encode(value)]));
    const view = new DataView(bytes.buffer);
    for (let i = 0; i + WORD < bytes.length; i += WORD) this.words.push(view.getInt32(i, true));
    this.last = view.getInt32(bytes.length - WORD, true);
    this.length = bytes.length;
  }
}

const ALLOW_TRUE = new Phrase("allow", true);
const ALLOW_FALSE = new Phrase("allow", false);
const CODE_OK = new Phrase("code", "ok");
const CHANGED_TRUE = new Phrase("changed", true);
const CODE = new Phrase("code");
const REASON = new Phrase("reason");
const SESSION = new Phrase("session");
const DEPTH = new Phrase("depth");
const TAINT = new Phrase("taint");
const CONVERSATION_TAINT = new Phrase("conversation_taint");
const LEVELS = Object.values(Level).map((level) => ({ level, phrase: new Phrase(level) }));

function readPlain(bytes: Uint8Array): Response | undefined {
  if (bytes.length > MAX_PLAIN_BYTES) return undefined;
  scratch.set(bytes);
  let fields = scratch[0]! - 0x80;
  at = 1;
  if (scratch[0] === 0xde && scratch[1] === 0) {
    fields = scratch[2]!;
    at = 3;
  } else if (fields < 0 || fields > 15) return undefined;

  let allow, code, reason, changed, session, depth, taint, conversation_taint;
  for (; fields > 0; fields--) {
    let value;
    if (skip(ALLOW_TRUE)) value = allow = true;
    else if (skip(CODE_OK)) value = code = "ok";
    else if (skip(SESSION)) value = session = readInteger();
    else if (skip(TAINT)) value = taint = readLevel();
    else if (skip(CONVERSATION_TAINT)) value = conversation_taint = readLevel();
    else if (skip(CHANGED_TRUE)) value = changed = true;
    else if (skip(DEPTH)) value = depth = readInteger();
    else if (skip(ALLOW_FALSE)) value = allow = false;
    else if (skip(CODE)) value = code = readString();
    else if (skip(REASON)) value = reason = readString();
    if (value === undefined || at > bytes.length) return undefined;
  }
  if (allow === undefined || code === undefined || at !== bytes.length) return undefined;
  return { allow, code, reason, session, taint, conversation_taint, changed, depth };
}

/** Moves past `expected` if it comes next. */
function skip(expected: Phrase): boolean {
  const end = at + expected.length;
  if (words.getInt32(end - WORD, true) !== expected.last) return false;
  for (let i = 0; i < expected.words.length; i++) {
    if (words.getInt32(at + i * WORD, true) !== expected.words[i]) return false;
  }
  at = end;
  return true;
}

function readLevel(): Level | undefined {
  for (const candidate of LEVELS) if (skip(candidate.phrase)) return candidate.level;
  return undefined;
}

function readString(): string | undefined {
  const head = scratch[at++]!;
  let length;
  if (head >> 5 === 0b101) length = head & 0x1f;
  else if (head === 0xd9) length = scratch[at++]!;
  else if (head === 0xda) length = scratch[at++]! * 256 + scratch[at++]!;
  else return undefined;
  return utf8.decode(scratch.subarray(at, (at += length)));
}

function readInteger(): number | undefined {
  const head = scratch[at++]!;
  if (head < 0x80) return head;
  if (head < 0xcc || head > 0xcf) return undefined;
  let value = 0;
  for (let width = 1 << (head - 0xcc); width > 0; width--) value = value * 256 + scratch[at++]!;
  return Number.isSafeInteger(value) ? value : undefined;
}
