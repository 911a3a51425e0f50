// Observe-only mode: a denial becomes a warning, the step goes ahead, and the taint follows the data.
import type { Context } from "./context.js";
import { Denied } from "./errors.js";
import { highest, Level } from "./level.js";
import type { RemoteCall } from "./remote.js";
import { type InvokeOptions, Session, type ToolCall } from "./session.js";

export const OBSERVE_ONLY_BANNER =
  "HIGHWATER IS IN OBSERVE-ONLY MODE AND BLOCKS NOTHING. Steps that the policy denies are reported and go ahead.";

// After these the guard could not follow what the step does, so they stay denials.
const ENFORCED = new Set(["guard_failed", "audit_failed", "bad_request", "unknown_session", "no_caller"]);

/** Runs `step`, and returns its denial if that is one to wave through. Throws any other error. */
function attempt(step: () => void): Denied | undefined {
  try {
    step();
    return undefined;
  } catch (error) {
    if (error instanceof Denied && !ENFORCED.has(error.code)) return error;
    throw error;
  }
}

function warn(context: Context, denial: Denied): void {
  context.warn(`HIGHWATER OBSERVE-ONLY, NOT BLOCKED: ${denial.code}: ${JSON.stringify(denial.reason)}`);
}

/** The root for an `open` that was denied. `handle` is the live root's, if the denial names one. */
export function openAnyway(
  context: Context,
  agent: string,
  denial: Denied,
  handle: number | undefined,
  taint?: Level,
): Session {
  if (ENFORCED.has(denial.code)) throw denial;
  warn(context, denial);
  const root = handle === undefined ? new StandIn(context, agent, denial) : new ObservedSession(context, agent, handle);
  root.absorb(taint);
  return root;
}

export class ObservedSession extends Session {
  override tool(name: string, recipients?: readonly string[]): void {
    if (this.waved(() => super.tool(name, recipients))) this.absorb(this.context.catalog.tools.get(name)?.returns);
  }

  override batch(calls: readonly ToolCall[]): (Denied | null)[] {
    const denials = super.batch(calls);
    return calls.map(({ tool }, index) => {
      const denial = denials[index] ?? null;
      if (!denial || ENFORCED.has(denial.code)) return denial;
      warn(this.context, denial);
      this.absorb(this.context.catalog.tools.get(tool)?.returns);
      return null;
    });
  }

  override output(channel: string, recipients?: readonly string[]): void {
    this.waved(() => super.output(channel, recipients));
  }

  /** Nothing is withheld in this mode, so the taint always rises. */
  override observe(level: Level): void {
    if (this.waved(() => super.observe(level))) this.absorb(level);
  }

  override message(to: Session): void {
    if (!(to instanceof ObservedSession) || to.context !== this.context) return super.message(to);
    if (to instanceof StandIn || this.waved(() => super.message(to))) to.absorb(this.taint);
  }

  override invoke(agent: string, options?: InvokeOptions): Session {
    let callee: Session | undefined;
    const denial = this.waved(() => (callee = super.invoke(agent, options)));
    if (!denial) return callee!;
    this.absorb(options?.taint);
    return new StandIn(this.context, agent, denial, this);
  }

  override complete(): void {
    this.waved(() => super.complete());
  }

  /** Raises the taint for data that a waved step lets in. */
  absorb(level: Level | undefined): void {
    if (level) attempt(() => super.observe(level));
  }

  /** Runs `step`. If it is denied, warns and returns the denial. */
  protected waved(step: () => void): Denied | undefined {
    const denial = attempt(step);
    if (denial) warn(this.context, denial);
    return denial;
  }

  protected override spawn(agent: string, handle: number | undefined): Session {
    return new ObservedSession(this.context, agent, handle);
  }
}

/**
 * An agent that was denied and runs anyway, so the module has no session for it. Each of its steps
 * would have been stopped by that denial. What it reads taints its caller at once; a root has no
 * caller, and keeps the level itself.
 */
class StandIn extends ObservedSession {
  readonly #denial: Denied;
  readonly #caller: ObservedSession | undefined;
  #seen: Level = Level.PUBLIC;

  constructor(context: Context, agent: string, denial: Denied, caller?: ObservedSession) {
    super(context, agent);
    this.#denial = denial;
    this.#caller = caller;
  }

  override get taint(): Level {
    return this.#caller?.taint ?? this.#seen;
  }

  override get conversationTaint(): Level {
    return this.#caller?.conversationTaint ?? this.#seen;
  }

  override batch(calls: readonly ToolCall[]): null[] {
    for (const { tool } of calls) this.tool(tool);
    return calls.map(() => null);
  }

  override complete(): void {}

  override send(): RemoteCall {
    throw this.#denial;
  }

  override chain(): never {
    throw this.#denial;
  }

  override reset(): Session {
    throw this.#denial;
  }

  override close(): Level {
    if (this.#caller) throw this.#denial;
    return this.#seen;
  }

  override absorb(level: Level | undefined): void {
    if (this.#caller) this.#caller.absorb(level);
    else if (level) this.#seen = highest(this.#seen, level);
  }

  protected override waved(): Denied {
    const health = this.context.engine.ask({ op: "version" });
    if (!health.allow) throw new Denied(health);
    warn(this.context, this.#denial);
    return this.#denial;
  }
}
