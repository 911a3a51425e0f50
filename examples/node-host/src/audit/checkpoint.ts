import { generateKeyPairSync, type KeyObject, verify } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { naming } from "../errors.js";
import { publicKey, readKey, signature } from "../keys.js";
import { replaceFile } from "./files.js";
import type { Head } from "./record.js";

const CHECKPOINT = "checkpoint.json";
const KEY = "checkpoint.key";

export interface Checkpoint extends Head {
  time: string;
  closed: boolean;
}

function signedBytes({ seq, hash, time, closed }: Checkpoint): Buffer {
  return Buffer.from(`highwater-checkpoint-v1\n${seq}\n${hash}\n${time}\n${closed}\n`);
}

/** The key kept in the directory. One is made only for a log that has no checkpoint yet. */
export function directoryKey(directory: string): KeyObject {
  if (existsSync(join(directory, KEY))) return naming(KEY, () => readKey(readFileSync(join(directory, KEY))));
  if (existsSync(join(directory, CHECKPOINT))) throw new Error(`there is no ${KEY}; pass the log's key as auditKey`);
  const { privateKey } = generateKeyPairSync("ed25519");
  replaceFile(directory, KEY, privateKey.export({ type: "pkcs8", format: "pem" }));
  return privateKey;
}

export function writeCheckpoint(directory: string, key: KeyObject, checkpoint: Checkpoint): void {
  const signed = {
    v: 1,
    ...checkpoint,
    key: publicKey(key),
    signature: `ed25519:${signature(key, signedBytes(checkpoint))}`,
  };
  replaceFile(directory, CHECKPOINT, `${JSON.stringify(signed)}\n`);
}

/** The directory's checkpoint, if it has one. Throws unless `key` signed it. */
export function readCheckpoint(directory: string, key: KeyObject): Checkpoint | undefined {
  const path = join(directory, CHECKPOINT);
  if (!existsSync(path)) return undefined;
  return naming(CHECKPOINT, () => {
    const stored = JSON.parse(readFileSync(path, "utf8")) as Checkpoint & { key: unknown; signature: unknown };
    if (stored.key !== publicKey(key)) throw new Error("it was signed with another key");
    const proof = Buffer.from(String(stored.signature).replace(/^ed25519:/, ""), "base64");
    const typed = typeof stored.seq === "number" && typeof stored.closed === "boolean";
    if (!typed || !verify(null, signedBytes(stored), key, proof)) throw new Error("its signature is wrong");
    return stored;
  });
}
