import type { Conversation, Conversations } from "../conversations.js";
import type { Engine } from "../engine.js";
import { allowed, describe } from "../errors.js";
import { conversationLabelOf, keyOf, type Label } from "../label.js";
import { Refusal, type Response } from "../messages.js";
import { type Steps, use } from "../steps.js";
import type { Store, StoredConversation } from "./store.js";

const OVERTAKEN = "another worker changed the conversation during the reset; erase its history and reset it again";

/** Ends the steps of a request with the host's own denial. */
export class Halt extends Error {
  readonly refusal: Refusal;

  constructor(code: string, reason: string) {
    super(reason);
    this.refusal = new Refusal(code, reason);
  }
}

/** Keeps live conversations and the store's rows in step. Any failure is thrown as a {@link Halt}. */
export class Keeper {
  readonly #engine: Engine;
  readonly #conversations: Conversations;

  constructor(engine: Engine, conversations: Conversations) {
    this.#engine = engine;
    this.#conversations = conversations;
  }

  *use<T>(work: (store: Store) => T): Steps<Awaited<T>> {
    try {
      return yield* use(work);
    } catch (error) {
      throw new Halt("store_failed", `the store cannot be used (${describe(error)})`);
    }
  }

  /** The row for an `open`. A tree of this process that it has outlived is closed first. */
  *load(id: string): Steps<StoredConversation | undefined> {
    const held = this.#conversations.get(id);
    if (held) yield* this.write(held);
    const row = yield* this.use((store) => store.load(id));
    if (held?.live && (held.stale || held.row?.generation !== row?.generation)) this.#outlived(held);
    return row;
  }

  /** Before a decision: writes a pending rise, and takes in those of other workers. */
  *catchUp(conversation: Conversation): Steps<void> {
    const { id, root } = conversation;
    if (id === undefined) return;
    const row = conversation.live ? yield* this.load(id) : undefined;
    checkFresh(conversation);
    if (!row || row.version === conversation.version) return;
    const response = this.#engine.ask({ op: "observe", session: root, label: row.label });
    // The label rises whatever the verdict, so long as the module read it.
    if (response.taint === undefined) throw new Halt(response.code, response.reason ?? "");
    this.seen(conversation, row);
    this.note(conversation, response);
  }

  /** Notes that the conversation holds the row's label. */
  seen(conversation: Conversation, row: StoredConversation): void {
    conversation.row = row;
    conversation.version = row.version;
    conversation.stored = keyOf(row.label);
  }

  /** Notes a rise that the response shows, as pending. */
  note(conversation: Conversation, response: Response): void {
    const label = conversationLabelOf(response.effect ?? response);
    if (!label || conversation.id === undefined || conversation.stale) return;
    if (keyOf(label) !== conversation.stored) conversation.pending = label;
  }

  /** Writes a pending rise. If the row has been reset meanwhile, the conversation is stale instead. */
  *write(conversation: Conversation): Steps<void> {
    const { id, user, row: seen, pending, scope } = conversation;
    if (!pending || id === undefined || user === undefined) return;
    const join = (...labels: Label[]): Label => allowed(this.#engine.ask({ op: "join", labels, scope })).label!;
    const row = yield* this.use((store) => store.join(id, user, seen, pending, join));
    if (!row) return this.#outlived(conversation);
    // After another worker's write the version stays unseen, so that the next decision takes it in.
    if (!seen || row.version - 1 === conversation.version) conversation.version = row.version;
    conversation.row = row;
    conversation.stored = keyOf(pending);
    if (conversation.pending === pending) conversation.pending = undefined;
    if (!conversation.live) this.#conversations.ended(conversation);
  }

  /** Stores the reset that began `fresh`. If that fails, the row stands and the clean tree goes. */
  *reset(fresh: Conversation, seen: StoredConversation): Steps<void> {
    let row;
    try {
      row = yield* this.use((store) => store.reset(seen));
    } finally {
      if (row) this.seen(fresh, row);
      else this.#outlived(fresh);
    }
    if (!row) throw new Halt("conversation_reset", OVERTAKEN);
  }

  #outlived(conversation: Conversation): void {
    conversation.stale = true;
    conversation.pending = undefined;
    if (!conversation.live) return this.#conversations.ended(conversation);
    const response = this.#conversations.close(conversation);
    if (conversation.live) throw new Halt(response.code, response.reason ?? "");
  }
}

export function checkFresh(conversation: Conversation): void {
  if (conversation.stale) {
    throw new Halt("conversation_reset", "the conversation was reset or forgotten elsewhere; open it again");
  }
}
