import { Catalog } from "./catalog.js";
import type { Context } from "./context.js";
import type { Certificate, Policy } from "./documents.js";
import type { Engine } from "./engine.js";
import { allowed, Denied } from "./errors.js";
import { OBSERVE_ONLY_BANNER, ObservedSession, openAnyway } from "./observe-only.js";
import type { CoreOptions } from "./options.js";
import type { HostKey } from "./remote.js";
import { type InvokeOptions, Session } from "./session.js";

export interface OpenOptions extends InvokeOptions {
  /** The authenticated user. */
  user: string;
  conversation: string;
  /** The user under whom `taint` was stored. If that is not `user`, the denial is `conversation_conflict`. */
  storedUser?: string;
}

/** What a guard does in any runtime. One guard serves any number of conversations and tasks. */
export class GuardCore {
  /** Whether denials are only warned of. */
  readonly observeOnly: boolean;
  readonly #context: Context;

  /** @internal */
  protected constructor(engine: Engine, options: CoreOptions, hostKey?: HostKey) {
    const warn = options.onWarning ?? ((message: string) => console.warn(message));
    this.#context = { engine, catalog: new Catalog(), hostKey, warn };
    this.observeOnly = options.observeOnly ?? false;
    if (this.observeOnly) warn(OBSERVE_ONLY_BANNER);
  }

  /** Replaces the policy. Sessions keep their taint. */
  configure(policy: Policy): void {
    const response = this.#context.engine.ask({ op: "configure", policy });
    if (response.allow || response.allowedOnRepeat) this.#context.catalog.setPolicy(policy);
    allowed(response);
  }

  /** Verifies a certificate and makes it the agent's current one. */
  register(certificate: Certificate): void {
    const response = this.#context.engine.ask({ op: "register", certificate });
    if (response.allow || response.allowedOnRepeat) this.#context.catalog.agents.add(certificate.agent_id);
    allowed(response);
  }

  /** Kills every certificate of the agent created up to `through` (default: now), mid-chain too. */
  revoke(agent: string, options?: { through?: Date }): void {
    allowed(this.#context.engine.ask({ op: "revoke", agent, through: options?.through?.getTime() }));
  }

  /** The conversation's root session: the live one, else a new one that starts at `taint`. */
  open(agent: string, options: OpenOptions): Session {
    const { engine } = this.#context;
    const { user, conversation, task, taint, storedUser: stored_user } = options;
    const response = engine.ask({
      op: "open",
      agent,
      user,
      conversation,
      task: engine.label(task),
      taint,
      stored_user,
    });
    if (response.allow) return this.session(agent, response.session);
    if (!this.observeOnly) throw new Denied(response);
    return openAnyway(this.#context, agent, new Denied(response), response.session, taint);
  }

  /**
   * Resets a conversation, even one that is too tainted to open, and returns its new `PUBLIC` root.
   * Call it only for an authenticated user, never for a model, and erase the conversation's history.
   */
  reset(agent: string, options: Pick<OpenOptions, "user" | "conversation" | "storedUser">): Session {
    const { user, conversation, storedUser: stored_user } = options;
    const response = this.#context.engine.ask({ op: "open", agent, user, conversation, stored_user });
    if (response.session === undefined) throw new Denied(response);
    return this.session(agent, response.session).reset(user);
  }

  /** The recipients in a tool call's parsed arguments, by the policy's `recipient_args`. */
  recipients(tool: string, args: unknown): string[] {
    return this.#context.catalog.recipients(tool, args);
  }

  /** Whether a certificate was registered for the agent. It may since have expired or been revoked. */
  hasAgent(agent: string): boolean {
    return this.#context.catalog.agents.has(agent);
  }

  /** Whether the policy lists the tool. */
  hasTool(name: string): boolean {
    return this.#context.catalog.tools.has(name);
  }

  /** Whether the policy lists the channel. */
  hasChannel(name: string): boolean {
    return this.#context.catalog.channels.has(name);
  }

  /** Seals the audit log, if there is one, and denies everything from then on. */
  close(): void {
    this.#context.engine.close();
  }

  /** @internal */
  protected get context(): Context {
    return this.#context;
  }

  /** @internal */
  protected session(agent: string, handle: number | undefined): Session {
    return new (this.observeOnly ? ObservedSession : Session)(this.#context, agent, handle);
  }
}
