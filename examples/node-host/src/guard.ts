import { setTimeout as sleep } from "node:timers/promises";

import { GuardCore } from "./core.js";
import { Engine, type Recorder } from "./engine.js";
import { Denied } from "./errors.js";
import { hostKey, type PrivateKey, sha256 } from "./keys.js";
import { Machine } from "./machine.js";
import { loadModule } from "./module-file.js";
import { checkOptions, type CoreOptions } from "./options.js";
import { PIN } from "./pin.js";
import { hostKeyOf, IncomingCall } from "./remote.js";
import type { InvokeOptions } from "./session.js";

export interface GuardOptions extends CoreOptions {
  /** A module file to use in place of the packaged one. Give `moduleSha256` with it. */
  module?: string | URL;
  /** Signs this host's envelopes and receipts. */
  hostKey?: PrivateKey;
  /** Write every decision to the audit log in this directory before returning it. */
  auditDir?: string;
  /** Signs the log's checkpoints. The default is a key kept in the directory. */
  auditKey?: PrivateKey;
  /** Sync each record to disk, so that it survives a power cut as well as a crash. */
  auditFsync?: boolean;
  /** Keep only the SHA-256 of each task. */
  auditTaskDigests?: boolean;
  /** Start a new segment past this size. The default is 16 MiB. */
  auditSegmentBytes?: number;
}

const OPTION_TYPES = {
  module: ["string", "object"],
  hostKey: ["string", "object"],
  auditDir: ["string"],
  auditKey: ["string", "object"],
  auditFsync: ["boolean"],
  auditTaskDigests: ["boolean"],
  auditSegmentBytes: ["number"],
};

/** Holds the policy, the certificates and every conversation's taint. Make one, and share it. */
export class Guard extends GuardCore {
  /** A guard with no policy and no agents, which denies everything until it is given them. */
  static async create(options: GuardOptions = {}): Promise<Guard> {
    checkOptions(options, OPTION_TYPES);
    const key = options.hostKey === undefined ? undefined : hostKey(options.hostKey);
    const machine = new Machine(await loadModule(options.module, options.moduleSha256));
    const engine = new Engine(machine, {
      clock: options.clock,
      explain: options.explain,
      recorder: await openAuditLog(options),
      maskTask: options.auditTaskDigests ? (task) => `sha256:${sha256(task)}` : undefined,
    });
    return new Guard(engine, options, key);
  }

  /** A guard with the policy, revocations and certificates of a project folder. An error names its file. */
  static async load(directory: string, options: GuardOptions = {}): Promise<Guard> {
    const [guard, { loadProject }] = await Promise.all([Guard.create(options), import("./project/load.js")]);
    try {
      loadProject(directory, guard, guard.context.engine);
      return guard;
    } catch (error) {
      guard.close();
      throw error;
    }
  }

  /**
   * Checks a call from another host. `payload` is exactly the bytes that travelled. If the caller's
   * clock is ahead, this waits out the difference, at most 30 s. On a denial send no result, but
   * the denial's `receipt` if it has one.
   */
  async accept(
    agent: string,
    envelope: string | null | undefined,
    payload: Uint8Array,
    options?: InvokeOptions,
  ): Promise<IncomingCall> {
    const { engine } = this.context;
    const key = hostKeyOf(this.context);
    const task = engine.label(options?.task);
    const request = {
      op: "accept",
      agent,
      envelope,
      key: key.publicKey,
      digest: key.digest(payload),
      task,
      taint: options?.taint,
    };
    let response = engine.ask(request);
    if (response.code === "envelope_early" && response.retry_at !== undefined) {
      await sleep(Math.max(response.retry_at - engine.clock(), 0) + 2); // a timer can fire a millisecond early
      response = engine.ask(request);
    }
    if (!response.allow) throw new Denied(response, response.sign && key.token(response.sign));
    return new IncomingCall(this.context, agent, response.session);
  }
}

async function openAuditLog(options: GuardOptions): Promise<Recorder | undefined> {
  if (options.auditDir === undefined) return undefined;
  const { AuditLog } = await import("./audit/log.js");
  return AuditLog.open(options.auditDir, {
    module: (options.moduleSha256 ?? PIN).trim().toLowerCase(),
    key: options.auditKey,
    fsync: options.auditFsync ?? false,
    segmentBytes: options.auditSegmentBytes ?? 16 << 20,
    observeOnly: options.observeOnly ?? false,
    clock: options.clock ?? (() => Date.now()),
  });
}
