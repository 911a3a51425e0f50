import { encodeRequest } from "./encode.js";
import { describe } from "./errors.js";
import type { Machine } from "./machine.js";
import { Refusal, type Request, type Response } from "./messages.js";

/** Where decisions are written. A method that throws has failed for good. */
export interface Recorder {
  /** Whether `rotate` should come before the next decision. */
  readonly full: boolean;
  rotate(snapshot: Uint8Array): void;
  record(request: Request, response: Response): void;
  close(): void;
}

export interface EngineOptions {
  clock?: () => number;
  explain?: boolean;
  recorder?: Recorder;
  /** Gives the text that the module sees in place of a task. */
  maskTask?: (task: string) => string;
}

const DECIDES_NOTHING = new Set(["version", "parse", "status", "chain"]);
// The data has arrived, or the restriction was meant, whatever the caller is told.
const REPEATED_AFTER_TRAP = new Set(["observe", "complete", "revoke", "receive", "register", "configure"]);

/** Takes each request to the module and the audit log. Any failure on the way is a denial. */
export class Engine {
  readonly clock: () => number;
  readonly #explain: boolean;
  readonly #maskTask: ((task: string) => string) | undefined;
  #recorder: Recorder | undefined;
  #machine: Machine | Refusal; // a refusal answers everything from then on

  constructor(machine: Machine, options: EngineOptions) {
    this.#machine = machine;
    this.clock = options.clock ?? (() => Date.now());
    this.#explain = options.explain ?? false;
    this.#recorder = options.recorder;
    this.#maskTask = options.maskTask;
  }

  ask(request: Request): Response {
    request.now = Math.floor(this.clock());
    if (this.#explain) request.explain = true;
    if (this.#recorder && !DECIDES_NOTHING.has(request.op)) request.audit = true;
    try {
      return this.#record(request, this.#decide(request));
    } catch (trap) {
      return this.#recover(request, trap);
    }
  }

  /** A task as the module should see it. It is only a label, so half an emoji is mended, not refused. */
  label(task: string | undefined): string | undefined {
    if (typeof task !== "string") return task;
    return this.#maskTask ? this.#maskTask(task) : task.toWellFormed();
  }

  close(): void {
    const recorder = this.#recorder;
    this.#recorder = undefined;
    this.#machine = new Refusal("guard_failed", "the guard is closed");
    recorder?.close();
  }

  /** Throws only on a trap. */
  #decide(request: Request): Response {
    if (this.#recorder?.full) this.#rotate(this.#recorder);
    if (this.#machine instanceof Refusal) return this.#machine;
    let bytes;
    try {
      bytes = encodeRequest(request);
    } catch (error) {
      return new Refusal("bad_request", `the request cannot be sent: ${describe(error)}`);
    }
    return this.#machine.send(bytes);
  }

  #rotate(recorder: Recorder): void {
    if (this.#machine instanceof Refusal) return;
    const snapshot = this.#machine.snapshot();
    try {
      recorder.rotate(snapshot);
    } catch (error) {
      this.#auditFailed(error);
    }
  }

  #record(request: Request, response: Response): Response {
    if (!request.audit || response.code === "audit_failed") return response;
    try {
      this.#recorder?.record(request, response);
      return response;
    } catch (error) {
      return this.#auditFailed(error);
    }
  }

  #auditFailed(error: unknown): Refusal {
    const reason = `the audit log cannot be written (${describe(error)}); mend that, then close the guard and load it again`;
    return (this.#machine = new Refusal("audit_failed", reason));
  }

  #recover(request: Request, trap: unknown): Response {
    const machine = this.#machine;
    const failure = `the module failed (${describe(trap)})`;
    // Should anything below fail too, this is what stays.
    const stopped = new Refusal("guard_failed", `${failure} and its state could not be rebuilt`);
    this.#machine = stopped;
    const denial = this.#record(request, new Refusal("guard_failed", failure));
    if (machine instanceof Refusal || this.#machine !== stopped) return denial;
    try {
      machine.rebuild();
      if (REPEATED_AFTER_TRAP.has(request.op)) {
        denial.allowedOnRepeat = this.#record(request, machine.send(encodeRequest(request))).allow;
      }
    } catch {
      return stopped;
    }
    if (this.#machine === stopped) this.#machine = machine;
    return denial;
  }
}
