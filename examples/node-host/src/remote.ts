// Calls between hosts (docs/remote.md). The module makes and checks the tokens; the host only signs.
import type { Context } from "./context.js";
import { allowed, Denied } from "./errors.js";
import type { Response } from "./messages.js";
import { Session } from "./session.js";

/** @internal This host's key, and the other cryptography that a remote call needs. */
export interface HostKey {
  readonly publicKey: string;
  /** The token for a response's `sign`. */
  token(sign: string): string;
  digest(bytes: Uint8Array): string;
  newId(): string;
}

/** @internal */
export function hostKeyOf(context: Context): HostKey {
  if (!context.hostKey) throw new TypeError("calls between hosts need a guard with the option hostKey");
  return context.hostKey;
}

/** The response's token. Throws a denial, with the receipt for it if the module gave one. */
function tokenOf(key: HostKey, response: Response): string {
  const token = response.sign === undefined ? undefined : key.token(response.sign);
  if (!response.allow || token === undefined) throw new Denied(response, token);
  return token;
}

// The verdict does not matter: nothing is shown or sent on the strength of it.
function endIfLive({ engine }: Context, op: "complete" | "close", session: number | undefined): void {
  if (engine.ask({ op: "status", session }).code !== "unknown_session") engine.ask({ op, session });
}

/** The caller's side of a call to another host. */
export class RemoteCall {
  /** Send this with the payload. */
  readonly envelope: string;
  readonly #context: Context;
  readonly #handle: number | undefined;

  /** @internal */
  constructor(context: Context, call: { session: number; agent: string; task?: string }, payload: Uint8Array) {
    const key = hostKeyOf(context);
    const response = context.engine.ask({
      op: "send",
      ...call,
      task: context.engine.label(call.task),
      key: key.publicKey,
      id: key.newId(),
      digest: key.digest(payload),
    });
    this.envelope = tokenOf(key, response);
    this.#context = context;
    this.#handle = response.session;
  }

  /**
   * Checks a result, or an error's text, against its receipt and raises the caller's taint. Show
   * the result only if this returns. For a stream pass `final: false` with each part; this returns
   * true for the last, and a stream that ends before then was cut short.
   */
  receive(result: Uint8Array, receipt: string | null | undefined, options?: { final?: boolean }): boolean {
    const final = options?.final ?? true;
    const digest = hostKeyOf(this.#context).digest(result);
    const response = this.#context.engine.ask({ op: "receive", session: this.#handle, digest, receipt, final });
    return allowed(response).final === true || final;
  }

  /** Ends the call if it is still open, as after a failed transport. It never throws. */
  close(): void {
    endIfLive(this.#context, "complete", this.#handle);
  }
}

/** The callee's side of a call from another host. */
export class IncomingCall {
  /** The callee's session, with the caller's taint and chain. */
  readonly session: Session;
  readonly #context: Context;
  readonly #handle: number | undefined;

  /** @internal */
  constructor(context: Context, agent: string, handle: number | undefined) {
    // A plain Session, so enforced even in observe-only mode: the data is another host's.
    this.session = new Session(context, agent, handle);
    this.#context = context;
    this.#handle = handle;
  }

  /**
   * Asks to return a result, or an error's text, and gives the receipt to send with it. For a
   * stream pass `final: false` with each part but the last. If this throws, send no bytes, with
   * the denial's `receipt`.
   */
  answer(result: Uint8Array, options?: { final?: boolean }): string {
    const key = hostKeyOf(this.#context);
    const part = { key: key.publicKey, digest: key.digest(result), final: options?.final ?? true };
    return tokenOf(key, this.#context.engine.ask({ op: "answer", session: this.#handle, ...part }));
  }

  /** Abandons the call if it has had no final answer. It never throws. */
  close(): void {
    endIfLive(this.#context, "close", this.#handle);
  }
}
