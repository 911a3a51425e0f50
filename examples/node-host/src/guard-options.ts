// The options of a guard under Node, and the log and the store that they name.
import type { Recorder } from "./engine.js";
import type { PrivateKey } from "./keys.js";
import { checkOptions, type CoreOptions } from "./options.js";
import { PIN } from "./pin.js";
import type { Store } from "./store/store.js";

export interface GuardOptions extends CoreOptions {
  /** A module file to use in place of the packaged one. Give `moduleSha256` with it. */
  module?: string | URL;
  /** Signs this host's envelopes and receipts. */
  hostKey?: PrivateKey;
  /** Keep labels across restarts in this directory. It needs the package better-sqlite3. */
  stateDir?: string;
  /** Keep labels in PostgreSQL at this URL, which needs the package pg, or in a store of your own. */
  store?: string | Store;
  /** End the sessions of a conversation that is idle for this many milliseconds. Its label is kept. */
  idleTime?: number;
  /** Reload the project when its files change. */
  watch?: boolean;
  /** Report to OpenTelemetry. It needs the package @opentelemetry/api. */
  telemetry?: boolean;
  /** Write every decision to the audit log in this directory before returning it. */
  auditDir?: string;
  /** In place of `auditDir`, for one of many workers: take the first free folder beneath this one. */
  auditParent?: string;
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
  stateDir: ["string"],
  store: ["string", "object"],
  idleTime: ["number"],
  watch: ["boolean"],
  telemetry: ["boolean"],
  auditDir: ["string"],
  auditParent: ["string"],
  auditKey: ["string", "object"],
  auditFsync: ["boolean"],
  auditTaskDigests: ["boolean"],
  auditSegmentBytes: ["number"],
};

const RIVALS = [
  ["store", "stateDir"],
  ["auditDir", "auditParent"],
] as const;

/** @internal */
export function checkGuardOptions(options: GuardOptions): void {
  checkOptions(options, OPTION_TYPES);
  for (const [one, other] of RIVALS) {
    if (options[one] !== undefined && options[other] !== undefined)
      throw new TypeError(`give ${one} or ${other}, not both`);
  }
  if (typeof options.store === "object" && typeof options.store?.load !== "function") {
    throw new TypeError("the option store must be a URL in a string, or a Store");
  }
  if (options.idleTime !== undefined && !(options.idleTime > 0)) throw new TypeError("idleTime must be above 0");
}

/** @internal The store that the options name, unless it is the caller's own. */
export async function openStore({
  store,
  stateDir,
  clock = () => Date.now(),
}: GuardOptions): Promise<Store | undefined> {
  if (typeof store === "string") return (await import("./store/open.js")).postgresStore(store, clock);
  if (stateDir !== undefined) return (await import("./store/open.js")).embeddedStore(stateDir, clock);
  return undefined;
}

/** @internal */
export async function openAuditLog(options: GuardOptions): Promise<Recorder | undefined> {
  const { auditDir, auditParent } = options;
  const path = auditDir ?? auditParent;
  if (path === undefined) return undefined;
  const { AuditLog } = await import("./audit/log.js");
  const settings = {
    module: (options.moduleSha256 ?? PIN).trim().toLowerCase(),
    key: options.auditKey,
    fsync: options.auditFsync ?? false,
    segmentBytes: options.auditSegmentBytes ?? 16 << 20,
    observeOnly: options.observeOnly ?? false,
    clock: options.clock ?? (() => Date.now()),
  };
  return auditDir === undefined ? AuditLog.openBeneath(path, settings) : AuditLog.open(path, settings);
}
