// Calls between hosts (docs/remote.md). The module makes and checks the tokens; the host only signs.
import { Asker } from "./asker.js";
import type { Context } from "./context.js";
import { allowed, Denied } from "./errors.js";
import { NO_SESSION, type Request, type Response } from "./messages.js";
import type { InvokeOptions, Session } from "./session.js";
import type { Result, Steps } from "./steps.js";

/** @internal This host's key. */
export interface HostKey {
  readonly publicKey: string;
  /** The token for a response's `sign`. */
  token(sign: string): string;
  newId(): string;
}

/** @internal */
export function hostKeyOf(context: Context): HostKey {
  if (!context.hostKey) throw new TypeError("calls between hosts need a guard with the option hostKey");
  return context.hostKey;
}

/** The response's token. Throws a denial, with the receipt for it if the module gave one. */
function tokenOf(context: Context, response: Response): string {
  const token = response.sign === undefined ? undefined : hostKeyOf(context).token(response.sign);
  if (!response.allow || token === undefined) throw new Denied(response, token);
  return token;
}

const isLive = (asker: Asker): boolean => asker.status().code !== "unknown_session";

/** @internal */
export function sendRequest(caller: Asker, agent: string, payload: Uint8Array, options?: InvokeOptions): Request {
  const { context, handle: session } = caller;
  const key = hostKeyOf(context);
  return {
    op: "send",
    session,
    agent,
    task: context.task(options?.task),
    key: key.publicKey,
    id: key.newId(),
    digest: context.sha256(payload),
    tools: options?.tools,
    count_invocations: true,
  };
}

/** The methods of a {@link RemoteCall}. In `call.async` each returns a promise. */
export class RemoteCallMethods<Async extends boolean> {
  readonly #callee: Asker;
  readonly #async: Async;

  /** @internal */
  constructor(callee: Asker, async: Async) {
    this.#callee = callee;
    this.#async = async;
  }

  /**
   * Checks a result, or an error's text, against its receipt and raises the caller's label. Show
   * the result only if this returns. For a stream pass `final: false` with each part; this returns
   * true for the last, and a stream that ends before then was cut short.
   */
  receive(
    result: Uint8Array,
    receipt: string | null | undefined,
    options?: { final?: boolean },
  ): Result<Async, boolean> {
    const { context, handle: session } = this.#callee;
    const final = options?.final ?? true;
    const request = { op: "receive", session, digest: context.sha256(result), receipt, final };
    return this.#callee.ask(this.#async, request, (response) => allowed(response).final === true || final);
  }

  /** Ends the call if it is still open, as after a failed transport. It never throws. */
  close(): Result<Async, void> {
    return this.#callee.run(this.#async, this.#closing());
  }

  // The verdict does not matter: nothing is shown or sent on the strength of it.
  *#closing(): Steps<void> {
    const callee = this.#callee;
    if (isLive(callee)) yield* callee.context.gate.decide(callee, { op: "complete", session: callee.handle });
  }
}

/** The caller's side of a call to another host. */
export class RemoteCall extends RemoteCallMethods<false> {
  /** Send this with the payload. */
  readonly envelope: string;
  readonly #callee: Asker;

  /** @internal */
  constructor({ context, conversation }: Asker, agent: string, response: Response) {
    const callee = new Asker(context, conversation, agent, response.session ?? NO_SESSION);
    super(callee, false);
    this.envelope = tokenOf(context, response);
    this.#callee = callee;
  }

  /** The same methods, awaitable. A store across a network needs them. */
  get async(): RemoteCallMethods<true> {
    return new RemoteCallMethods(this.#callee, true);
  }
}

/** The callee's side of a call from another host. It has no stored conversation, so nothing here waits. */
export class IncomingCall {
  /** The callee's session, with the caller's label and chain. */
  readonly session: Session;
  readonly #asker: Asker;

  /** @internal */
  constructor(asker: Asker, session: Session) {
    this.session = session;
    this.#asker = asker;
  }

  /**
   * Asks to return a result, or an error's text, and gives the receipt to send with it. For a
   * stream pass `final: false` with each part but the last. If this throws, send no bytes, with
   * the denial's `receipt`.
   */
  answer(result: Uint8Array, options?: { final?: boolean }): string {
    const { context, conversation, handle: session } = this.#asker;
    const part = { key: hostKeyOf(context).publicKey, digest: context.sha256(result), final: options?.final ?? true };
    const response = context.gate.ask(this.#asker, { op: "answer", session, ...part });
    if (response.sign !== undefined && (part.final || !response.allow)) context.gate.conversations.ended(conversation);
    return tokenOf(context, response);
  }

  /** Abandons the call if it has had no final answer. It never throws. */
  close(): void {
    const { context, conversation } = this.#asker;
    if (conversation.live) context.gate.conversations.close(conversation);
  }
}
