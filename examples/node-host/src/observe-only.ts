// Observe-only mode: a denial becomes a warning, the step goes ahead, and the taint follows the data.
import type { Context } from "./context.js";
import { Denied } from "./errors.js";
import { Level } from "./level.js";
import { NO_SESSION } from "./messages.js";
import type { RemoteCall } from "./remote.js";
import { type InvokeOptions, Session, type ToolCall } from "./session.js";

export const OBSERVE_ONLY_BANNER =
  "HIGHWATER IS IN OBSERVE-ONLY MODE AND BLOCKS NOTHING. Steps that the policy denies are reported and go ahead.";

/** Warns of a denial by the policy. Throws any other error, a failure of the guard included. */
export function waveThrough(context: Context, error: unknown): Denied {
  if (!(error instanceof Denied) || error.code === "guard_failed" || error.code === "audit_failed") throw error;
  context.warn(`HIGHWATER OBSERVE-ONLY, NOT BLOCKED: ${error.code}: ${JSON.stringify(error.reason)}`);
  return error;
}

export class ObservedSession extends Session {
  override tool(name: string, recipients?: readonly string[]): void {
    if (this.#waved(() => super.tool(name, recipients))) this.#toolRan(name);
  }

  override batch(calls: readonly ToolCall[]): null[] {
    const denials = super.batch(calls);
    return calls.map(({ tool }, index) => {
      if (denials[index]) {
        waveThrough(this.context, denials[index]);
        this.#toolRan(tool);
      }
      return null;
    });
  }

  override output(channel: string, recipients?: readonly string[]): void {
    this.#waved(() => super.output(channel, recipients));
  }

  /** Nothing is withheld in this mode, so the taint always rises. */
  override observe(level: Level): void {
    this.#waved(() => super.observe(level));
  }

  override message(to: Session): void {
    const local = to instanceof ObservedSession && to.context === this.context;
    if (!local) return super.message(to);
    if (to.handle === this.handle) return;
    const denial = this.#waved(() => super.message(to));
    if (denial) to.#arrived(denial.taint);
  }

  override invoke(agent: string, options?: InvokeOptions): Session {
    try {
      return super.invoke(agent, options);
    } catch (error) {
      waveThrough(this.context, error);
      if (options?.taint) this.#arrived(options.taint);
      return new StandIn(this.context, agent, this.handle);
    }
  }

  override complete(): void {
    this.#waved(() => super.complete());
  }

  protected override spawn(agent: string, handle: number | undefined): Session {
    return new ObservedSession(this.context, agent, handle);
  }

  #waved(step: () => void): Denied | undefined {
    try {
      step();
      return undefined;
    } catch (error) {
      return waveThrough(this.context, error);
    }
  }

  /** Nothing says what an unlisted tool returns, and nothing missing means PUBLIC. */
  #toolRan(name: string): void {
    this.#arrived(this.context.catalog.tools.get(name)?.returns ?? Level.RESTRICTED);
  }

  #arrived(level: Level): void {
    if (this.handle === NO_SESSION) return;
    const response = this.context.engine.ask({ op: "observe", session: this.handle, level });
    if (response.code === "guard_failed" || response.code === "audit_failed") throw new Denied(response);
  }
}

/** A callee that was denied and runs anyway. It works in its caller's session, which so gets its taint. */
class StandIn extends ObservedSession {
  override complete(): void {}

  // These would act with the caller's authority, so they are asked of no session, and denied.

  override reset(user: string): Session {
    return new Session(this.context, this.agent).reset(user);
  }

  override close(): Level {
    return new Session(this.context, this.agent).close();
  }

  override send(agent: string, payload: Uint8Array): RemoteCall {
    return new Session(this.context, this.agent).send(agent, payload);
  }
}

/** A root that was denied and runs anyway. The module holds nothing for it, so its taint is unknown. */
export class Untracked extends ObservedSession {
  override get taint(): Level {
    return Level.RESTRICTED;
  }

  override get conversationTaint(): Level {
    return Level.RESTRICTED;
  }

  override invoke(agent: string, options?: InvokeOptions): Session {
    super.invoke(agent, options);
    return new Untracked(this.context, agent);
  }

  override close(): Level {
    return Level.RESTRICTED;
  }
}
