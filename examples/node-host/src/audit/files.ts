// The names of an audit directory's files, and writes that survive a crash.
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const PRIVATE = 0o600;
export const SEGMENT = /^audit-(\d{16})\.jsonl$/;

const padded = (seq: number): string => String(seq).padStart(16, "0");
export const segmentName = (seq: number): string => `audit-${padded(seq)}.jsonl`;
export const snapshotName = (seq: number): string => `snapshot-${padded(seq)}.bin`;

/** Replaces a file so that a crash leaves either the old one or the whole new one. */
export function replaceFile(directory: string, name: string, data: string | Uint8Array): void {
  const draft = join(directory, `.${name}.tmp`);
  try {
    writeFileSync(draft, data, { mode: PRIVATE });
    sync(draft);
  } catch (error) {
    rmSync(draft, { force: true }); // it may be what fills the disk
    throw error;
  }
  renameSync(draft, join(directory, name));
  sync(directory);
}

export function sync(path: string): void {
  const file = openSync(path, "r");
  try {
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}
