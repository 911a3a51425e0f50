import type { KeyObject } from "node:crypto";
import { chmodSync, closeSync, fdatasyncSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { join, resolve } from "node:path";

import type { Recorder } from "../engine.js";
import { describe } from "../errors.js";
import { type PrivateKey, publicKey, readKey, sha256 } from "../keys.js";
import type { Request, Response } from "../messages.js";
import { directoryKey, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import { PRIVATE, replaceFile, segmentName, snapshotName, sync } from "./files.js";
import { lock } from "./lock.js";
import { decisionFields, type Head, seal } from "./record.js";
import { resume } from "./resume.js";

const CHECKPOINT_MS = 1000;

export interface Settings {
  /** The module's SHA-256. */
  module: string;
  key: PrivateKey | undefined;
  fsync: boolean;
  segmentBytes: number;
  observeOnly: boolean;
  clock: () => number;
}

/** Writes an audit directory (docs/audit-format.md). After one failed write it writes nothing more. */
export class AuditLog implements Recorder {
  readonly #directory: string;
  readonly #settings: Settings;
  readonly #key: KeyObject;
  readonly #unlock: () => void;
  readonly #timer: NodeJS.Timeout;
  #head: Head;
  #segment = -1; // its descriptor
  #room = 0; // the bytes that the segment may still take
  #checkpointed = { seq: 0, at: 0 };
  #failure: unknown;

  static async open(path: string, settings: Settings): Promise<AuditLog> {
    let unlock;
    try {
      if (path === "") throw new Error("the path is empty");
      if (!(settings.segmentBytes > 0)) throw new Error("auditSegmentBytes must be above 0");
      const directory = resolve(path);
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      unlock = await lock(directory);
      return new AuditLog(directory, settings, unlock);
    } catch (cause) {
      unlock?.();
      throw new Error(`audit directory ${path}: ${describe(cause)}`, { cause });
    }
  }

  private constructor(directory: string, settings: Settings, unlock: () => void) {
    this.#directory = directory;
    this.#settings = settings;
    this.#unlock = unlock;
    this.#key = settings.key === undefined ? directoryKey(directory) : readKey(settings.key);
    this.#head = resume(directory, readCheckpoint(directory, this.#key));
    chmodSync(directory, 0o700);
    try {
      this.#startSegment(undefined);
    } catch (error) {
      this.#closeSegment();
      throw error;
    }
    this.#timer = setInterval(() => this.#checkpointWhileIdle(), CHECKPOINT_MS).unref();
  }

  get full(): boolean {
    return this.#room <= 0;
  }

  rotate(snapshot: Uint8Array): void {
    this.#writing(() => this.#startSegment(snapshot));
  }

  record(request: Request, response: Response): void {
    this.#writing(() => {
      this.#room -= this.#append("decision", request.now ?? NaN, decisionFields(request, response));
      if (this.#settings.fsync) fdatasyncSync(this.#segment);
      // A busy program may never let the timer run.
      if (performance.now() - this.#checkpointed.at >= CHECKPOINT_MS) this.#checkpoint(false);
    });
  }

  close(): void {
    clearInterval(this.#timer);
    try {
      if (this.#failure === undefined) this.#checkpoint(true);
    } finally {
      this.#unlock();
      this.#closeSegment();
    }
  }

  #writing(work: () => void): void {
    if (this.#failure !== undefined) throw this.#failure;
    try {
      work();
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  }

  #startSegment(snapshot: Uint8Array | undefined): void {
    // This also reopens a closed log, which nothing may follow.
    if (this.#head.seq > 0) this.#checkpoint(false);
    this.#closeSegment();

    const seq = this.#head.seq + 1;
    const file = snapshotName(seq);
    if (snapshot) replaceFile(this.#directory, file, snapshot);
    else rmSync(join(this.#directory, file), { force: true }); // from a rotation that a crash cut short

    this.#segment = openSync(join(this.#directory, segmentName(seq)), "ax", PRIVATE);
    sync(this.#directory);
    const start = {
      host: "node",
      key: publicKey(this.#key),
      snapshot: snapshot && { file, sha256: sha256(snapshot) },
      observe_only: this.#settings.observeOnly || undefined,
    };
    this.#append("start", this.#settings.clock(), [start]);
    this.#checkpoint(false);
    // No smaller than its snapshot, so that snapshots never outweigh records.
    this.#room = Math.max(this.#settings.segmentBytes, snapshot?.length ?? 0);
  }

  #closeSegment(): void {
    const segment = this.#segment;
    this.#segment = -1;
    if (segment !== -1) closeSync(segment);
  }

  /** Returns the record's size. */
  #append(type: string, now: number, parts: object[]): number {
    const common = { type, time: new Date(now).toISOString(), module: this.#settings.module };
    const { line, head } = seal(this.#head, [common, ...parts]);
    for (let written = 0; written < line.length;) written += writeSync(this.#segment, line, written);
    this.#head = head;
    return line.length;
  }

  #checkpoint(closed: boolean): void {
    if (this.#segment !== -1) fdatasyncSync(this.#segment);
    writeCheckpoint(this.#directory, this.#key, {
      ...this.#head,
      time: new Date(this.#settings.clock()).toISOString(),
      closed,
    });
    this.#checkpointed = { seq: this.#head.seq, at: performance.now() };
  }

  #checkpointWhileIdle(): void {
    if (this.#failure !== undefined || this.#head.seq === this.#checkpointed.seq) return;
    try {
      this.#checkpoint(false);
    } catch (error) {
      this.#failure = error; // the next decision is denied with it
    }
  }
}
