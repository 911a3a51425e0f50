// The messages of docs/abi.md, as far as this host reads them.
import type { Certificate, ChainRecord, Check, Policy } from "./documents.js";
import type { Level } from "./level.js";

export interface Request {
  op: string;
  now?: number;
  [field: string]: unknown;
}

export interface Response extends Partial<ChainRecord> {
  allow: boolean;
  code: string;
  reason?: string;
  field?: string;
  session?: number;
  taint?: Level;
  conversation_taint?: Level;
  changed?: boolean;
  depth?: number;
  checks?: Check[];
  audit?: Record<string, unknown>;
  results?: Response[];
  abi?: number;
  policy?: Policy;
  certificate?: Certificate;
  sign?: string;
  final?: boolean;
  remote_code?: string;
  retry_at?: number;
  /** Added by the host: the request trapped, and was allowed when it was sent again. */
  allowedOnRepeat?: boolean;
}

/** No session has this handle, so the module denies whatever is asked of it. */
export const NO_SESSION = Number.MAX_SAFE_INTEGER;

/** A denial that the host makes itself, for want of a verdict from the module. */
export class Refusal implements Response {
  readonly allow = false;

  constructor(
    readonly code: "guard_failed" | "audit_failed" | "bad_request" | "limit",
    readonly reason: string,
  ) {}
}
