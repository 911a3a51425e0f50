import type { Context } from "./context.js";
import type { ChainRecord } from "./documents.js";
import { allowed, Denied } from "./errors.js";
import { Level } from "./level.js";
import { NO_SESSION, type Request, type Response } from "./messages.js";
import { RemoteCall } from "./remote.js";

export interface InvokeOptions {
  /** What the agent is asked to do. It goes into the chain record and the audit log. */
  task?: string;
  /** The level of what the agent already holds, such as stored history. It can only raise the taint. */
  taint?: Level;
}

export interface ToolCall {
  tool: string;
  recipients?: readonly string[];
}

/**
 * One agent at work. Ask before acting: a method returns if the step may go ahead, and throws
 * {@link Denied} if not. Decisions are synchronous, so any number of tasks may share a session.
 */
export class Session {
  /** The agent's id. */
  readonly agent: string;
  readonly #context: Context;
  readonly #handle: number;
  #completion: Response | undefined;

  /** @internal */
  constructor(context: Context, agent: string, handle = NO_SESSION) {
    this.agent = agent;
    this.#context = context;
    this.#handle = handle;
  }

  /** The highest level that this session has seen. Throws once the session has ended. */
  get taint(): Level {
    return this.#require({ op: "status", session: this.#handle }).taint ?? Level.RESTRICTED;
  }

  /** The highest level that any session of the conversation has seen. Store it with the history. */
  get conversationTaint(): Level {
    return this.#require({ op: "status", session: this.#handle }).conversation_taint ?? Level.RESTRICTED;
  }

  /** Asks to call a tool. If allowed, the taint rises at once to the level that the tool returns. */
  tool(name: string, recipients?: readonly string[]): void {
    this.#require({ op: "tool", now: 0, session: this.#handle, tool: name, recipients });
  }

  /**
   * Asks about all the tool calls of one model turn, so that their order does not matter. Returns
   * for each its denial, or null if it may run. Call it before any `invoke` of the same turn.
   */
  batch(calls: readonly ToolCall[]): (Denied | null)[] {
    const asked = calls.map(({ tool, recipients }) => ({ tool, recipients }));
    const response = this.#context.engine.ask({ op: "batch", session: this.#handle, calls: asked });
    return asked.map((_, index) => {
      const result = response.results?.[index];
      return result?.allow ? null : new Denied({ ...response, ...result });
    });
  }

  /** Asks to send what the session holds now to a channel. Ask again for each chunk of a stream. */
  output(channel: string, recipients?: readonly string[]): void {
    this.#require({ op: "output", now: 0, session: this.#handle, channel, recipients });
  }

  /**
   * Reports that data of this level has arrived. The taint rises even when this throws, unless
   * `withhold` promises that denied data is dropped unseen.
   */
  observe(level: Level, options?: { withhold?: boolean }): void {
    this.#require({ op: "observe", now: 0, session: this.#handle, level, withhold: options?.withhold });
  }

  /** Asks to pass what this session holds to its caller or to one of its callees. */
  message(to: Session): void {
    // Another guard's handle could name a stranger's session in this one.
    this.#require({
      op: "message",
      session: this.#handle,
      to: to.#context === this.#context ? to.#handle : NO_SESSION,
    });
  }

  /** Asks to call another agent. `complete` the session that this returns, or use `delegate`. */
  invoke(agent: string, options?: InvokeOptions): Session {
    const task = this.#context.engine.label(options?.task);
    const response = this.#require({ op: "invoke", now: 0, session: this.#handle, agent, task, taint: options?.taint });
    return this.spawn(agent, response.session);
  }

  /**
   * Ends this callee and all beneath it, and carries their taint back to the caller. If it throws,
   * withhold the callee's result and its error text. A second call repeats the first one's verdict.
   */
  complete(): void {
    this.#completion ??= this.#context.engine.ask({ op: "complete", now: 0, session: this.#handle });
    allowed(this.#completion);
  }

  /**
   * Invokes `agent`, runs `work` as it, and completes it however that ends. If the caller may not
   * see the outcome, a {@link Denied} takes the place of the result or the error.
   */
  async delegate<T>(agent: string, task: string, work: (callee: Session) => T): Promise<Awaited<T>> {
    const callee = this.invoke(agent, { task });
    try {
      return await work(callee);
    } finally {
      callee.complete();
    }
  }

  /** Asks to call an agent on another host. `payload` is exactly the bytes that will travel. */
  send(agent: string, payload: Uint8Array, options?: { task?: string }): RemoteCall {
    return new RemoteCall(this.#context, { session: this.#handle, agent, task: options?.task }, payload);
  }

  /** Who called whom, from the root down to this session. */
  chain(): ChainRecord {
    const response = this.#require({ op: "chain", session: this.#handle }) as Response & ChainRecord;
    const { invocation_id, max_depth_allowed, current_depth, chain } = response;
    return { invocation_id, max_depth_allowed, current_depth, chain };
  }

  /**
   * Ends the conversation's sessions and returns a new `PUBLIC` root. Call it only for an
   * authenticated user, never for a model, and erase the conversation's history.
   */
  reset(user: string): Session {
    return this.spawn(this.agent, this.#require({ op: "reset", session: this.#handle, user }).session);
  }

  /** Ends a root session and its tree. Returns the taint to store, and to pass to the next `open`. */
  close(): Level {
    return this.#require({ op: "close", session: this.#handle }).conversation_taint ?? Level.RESTRICTED;
  }

  /** @internal */
  protected get context(): Context {
    return this.#context;
  }

  /** @internal Another session of the same kind. */
  protected spawn(agent: string, handle: number | undefined): Session {
    return new Session(this.#context, agent, handle);
  }

  #require(request: Request): Response {
    return allowed(this.#context.engine.ask(request));
  }
}
