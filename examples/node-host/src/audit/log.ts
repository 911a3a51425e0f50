import type { KeyObject } from "node:crypto";
import { chmodSync, closeSync, fdatasyncSync, ftruncateSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { join, resolve } from "node:path";

import type { Recorder } from "../engine.js";
import { describe } from "../errors.js";
import { type PrivateKey, publicKey, readKey, sha256 } from "../keys.js";
import type { Request, Response } from "../messages.js";
import { directoryKey, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import { PRIVATE, replaceFile, segmentName, snapshotName, sync } from "./files.js";
import { lock, Taken } from "./lock.js";
import { decisionFields, type Head, seal } from "./record.js";
import { resume } from "./resume.js";

const CHECKPOINT_MS = 1000;
const NO_ROOM = new Set(["ENOSPC", "EDQUOT", "EFBIG"]);

export interface Settings {
  /** The module's SHA-256. */
  module: string;
  key: PrivateKey | undefined;
  fsync: boolean;
  segmentBytes: number;
  observeOnly: boolean;
  clock: () => number;
}

/** Writes an audit directory (docs/audit-format.md). It outlasts a full disk; any other failure is for good. */
export class AuditLog implements Recorder {
  readonly #directory: string;
  readonly #settings: Settings;
  readonly #key: KeyObject;
  readonly #unlock: () => void;
  readonly #timer: NodeJS.Timeout;
  #head: Head;
  #segment = -1; // its descriptor
  #size = 0; // of the segment's whole records
  #maxSize = 0;
  #torn = false; // the segment may end with part of a record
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

  /** Takes the first folder beneath `parent` that no other worker is writing to. */
  static async openBeneath(parent: string, settings: Settings): Promise<AuditLog> {
    if (parent === "") throw new Error("auditParent is empty");
    for (let worker = 1; ; worker++) {
      try {
        return await AuditLog.open(join(parent, `node-${worker}`), settings);
      } catch (error) {
        if (!((error as Error).cause instanceof Taken)) throw error;
      }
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
    return this.#size >= this.#maxSize;
  }

  rotate(snapshot: Uint8Array): void {
    this.#writing(() => this.#startSegment(snapshot));
  }

  record(request: Request, response: Response): void {
    this.#writing(() => {
      // A busy program may never let the timer run.
      if (performance.now() - this.#checkpointed.at >= CHECKPOINT_MS) this.#checkpoint(false);
      const { line, head } = this.#seal("decision", request.now ?? NaN, decisionFields(request, response));
      this.#torn = true;
      writeAll(this.#segment, line);
      if (this.#settings.fsync) fdatasyncSync(this.#segment);
      this.#torn = false;
      this.#head = head;
      this.#size += line.length;
    });
  }

  close(): void {
    clearInterval(this.#timer);
    try {
      this.#writing(() => this.#checkpoint(true));
    } finally {
      this.#unlock();
      this.#closeSegment();
    }
  }

  #writing(work: () => void): void {
    if (this.#failure !== undefined) throw this.#failure;
    try {
      if (this.#torn) ftruncateSync(this.#segment, this.#size);
      this.#torn = false;
      work();
    } catch (error) {
      if (!NO_ROOM.has((error as NodeJS.ErrnoException).code ?? "")) this.#failure = error;
      throw error;
    }
  }

  /** If the new segment cannot be begun, the old one goes on. */
  #startSegment(snapshot: Uint8Array | undefined): void {
    // This also reopens a closed log, which nothing may follow.
    if (this.#head.seq > 0) this.#checkpoint(false);

    const seq = this.#head.seq + 1;
    const file = snapshotName(seq);
    const path = join(this.#directory, segmentName(seq));
    const dropSnapshot = (): void => rmSync(join(this.#directory, file), { force: true });
    const start = {
      host: "node",
      key: publicKey(this.#key),
      snapshot: snapshot && { file, sha256: sha256(snapshot) },
      observe_only: this.#settings.observeOnly || undefined,
    };
    const { line, head } = this.#seal("start", this.#settings.clock(), [start]);
    let segment;
    try {
      if (snapshot) replaceFile(this.#directory, file, snapshot);
      else dropSnapshot(); // from a rotation that a crash cut short
      segment = openSync(path, "ax", PRIVATE);
      sync(this.#directory);
      writeAll(segment, line);
    } catch (error) {
      if (segment !== undefined) {
        closeSync(segment);
        rmSync(path);
      }
      dropSnapshot();
      throw error;
    }
    this.#closeSegment();
    this.#segment = segment;
    this.#head = head;
    this.#size = line.length;
    // No smaller than its snapshot, so that snapshots never outweigh records.
    this.#maxSize = line.length + Math.max(this.#settings.segmentBytes, snapshot?.length ?? 0);
    this.#checkpoint(false);
  }

  #closeSegment(): void {
    const segment = this.#segment;
    this.#segment = -1;
    if (segment !== -1) closeSync(segment);
  }

  #seal(type: string, now: number, parts: object[]): { line: Buffer; head: Head } {
    return seal(this.#head, [{ type, time: new Date(now).toISOString(), module: this.#settings.module }, ...parts]);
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
    if (this.#head.seq === this.#checkpointed.seq) return;
    try {
      this.#writing(() => this.#checkpoint(false));
    } catch {
      // The next decision meets the same failure, and is denied with it.
    }
  }
}

function writeAll(file: number, bytes: Buffer): void {
  for (let written = 0; written < bytes.length;) written += writeSync(file, bytes, written);
}
