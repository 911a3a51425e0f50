import { readdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";

import { naming } from "../errors.js";
import type { Checkpoint } from "./checkpoint.js";
import { SEGMENT, segmentName, sync } from "./files.js";
import { EMPTY, type Head, unseal } from "./record.js";

const LINE_FEED = 0x0a;

/**
 * Finds where a directory's log ends, checks its last segment against the checkpoint, and drops
 * what a crash left half written. Throws on any other damage, having changed nothing.
 */
export function resume(directory: string, checkpoint: Checkpoint | undefined): Head {
  const names = readdirSync(directory)
    .filter((name) => SEGMENT.test(name))
    .sort();
  const read = (name: string | undefined) => (name ? { name, bytes: readFileSync(join(directory, name)) } : undefined);

  let last = read(names.pop());
  // A crash can come between making a segment and finishing its first record.
  const unstarted = last && !last.bytes.includes(LINE_FEED) ? last.name : undefined;
  if (unstarted) last = read(names.pop());

  const whole = last ? last.bytes.lastIndexOf(LINE_FEED) + 1 : 0;
  const torn = last !== undefined && whole < last.bytes.length;
  const { head, reached } = last
    ? checkSegment(last.name, last.bytes.subarray(0, whole), checkpoint)
    : { head: EMPTY, reached: false };

  if (unstarted && (torn || unstarted !== segmentName(head.seq + 1)))
    throw new Error(`${unstarted} has lost its records`);
  if (!checkpoint && head.seq > 1) throw new Error("checkpoint.json is missing");
  if (checkpoint && !reached)
    throw new Error(`the log does not hold record ${checkpoint.seq} as its checkpoint has it`);
  if (checkpoint?.closed && (head.seq > checkpoint.seq || torn || unstarted)) {
    throw new Error(`the log goes on after it was closed at record ${checkpoint.seq}`);
  }

  if (unstarted) rmSync(join(directory, unstarted));
  if (last) {
    if (torn) truncateSync(join(directory, last.name), whole);
    sync(join(directory, last.name)); // before a checkpoint vouches for it
  }
  return head;
}

/** The segment's last record, and whether the checkpoint names one of its records or the one before. */
function checkSegment(name: string, bytes: Buffer, checkpoint: Head | undefined): { head: Head; reached: boolean } {
  const isCheckpoint = (seq: number, hash: string): boolean => seq === checkpoint?.seq && hash === checkpoint.hash;
  let head: Head | undefined;
  let reached = false;
  for (let at = 0, number = 1; at < bytes.length; number++) {
    const end = bytes.indexOf(LINE_FEED, at);
    head = naming(`${name}, line ${number}`, () => {
      const record = unseal(bytes.subarray(at, end));
      if (head) {
        if (record.seq !== head.seq + 1 || record.prev !== head.hash)
          throw new Error("it does not follow the record before it");
      } else {
        if (record.type !== "start" || segmentName(record.seq) !== name)
          throw new Error("it is not this segment's start");
        if (record.host !== "node") throw new Error(`the directory belongs to the ${record.host} host`);
      }
      reached ||= isCheckpoint(record.seq, record.hash) || isCheckpoint(record.seq - 1, record.prev);
      return { seq: record.seq, hash: record.hash };
    });
    at = end + 1;
  }
  if (!head) throw new Error(`${name} has lost its records`);
  return { head, reached };
}
