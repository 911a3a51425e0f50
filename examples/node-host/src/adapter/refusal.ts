// Paths that the guard cannot cover, and how a model hears of a denial.
import type { GuardCore } from "../core.js";
import { Denied, Unguardable } from "../errors.js";

export type Refusal = Denied | Unguardable;

export const isRefusal = (error: unknown): error is Refusal => error instanceof Denied || error instanceof Unguardable;

/** A name as messages show it. */
export const quoted = (name: string): string => JSON.stringify(name);

/** Throws Unguardable if there are problems. An observe-only guard just warns. */
export function refuse(guard: GuardCore, problems: Iterable<string>): void {
  const message = [...new Set(problems)].join("; ");
  if (message === "") return;
  const { warn } = guard["context"].monitor;
  if (guard.observeOnly) return warn(`HIGHWATER OBSERVE-ONLY, NOT BLOCKED: cannot guard: ${message}`);
  // A framework may swallow the error, which would leave no trace.
  warn(`Highwater cannot guard: ${message}`);
  throw new Unguardable(message);
}

/** The tool result that tells the model of a denial. */
export function explain(refusal: Refusal): string {
  const [code, reason] = refusal instanceof Denied ? [refusal.code, refusal.reason] : ["unguardable", refusal.message];
  return `Denied by policy (${code}): ${reason}`;
}

/** For `catch`: gives a refusal as a value, and throws any other error. */
export function refusalOf(error: unknown): Refusal {
  if (isRefusal(error)) return error;
  throw error;
}
