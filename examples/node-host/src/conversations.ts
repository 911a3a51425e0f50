import type { Engine, Stream } from "./engine.js";
import { conversationLabelOf, type Label } from "./label.js";
import type { Request, Response } from "./messages.js";
import type { StoredConversation } from "./store/store.js";

// A full guard closes this share of its conversations at once, up to a most, which spreads the cost of finding them.
const EVICTED_SHARE = 1 / 16;
const MAX_EVICTED = 1024;

/** What the host knows of one tree of sessions. A reset begins another. */
export class Conversation {
  live = true;
  /** The count of requests, and the time, at its last one. */
  turn = 0;
  usedAt = 0;
  /** The module's answer when the host closed it for being idle. */
  evicted: Response | undefined;
  /** Another worker reset or forgot it. */
  stale = false;
  /** The store's row as last seen. */
  row: StoredConversation | undefined;
  /** That of the last row whose label the sessions hold. */
  version: number | undefined;
  /** The key of the last label that the store is known to cover. */
  stored: string | undefined;
  /** A label that the store does not have yet. */
  pending: Label | undefined;
  /** That of its last allowed `open`, for joins. */
  scope: unknown;

  /** A call accepted from another host has no `id` or `user`. */
  constructor(
    readonly root: number,
    readonly id?: string,
    readonly user?: string,
  ) {}

  get key(): string | number {
    return this.id ?? this.root;
  }
}

/** A conversation's user and label, as kept while it has no sessions. */
export interface Kept {
  user: string;
  label: Label;
}

/** This process's conversations. It makes room in a full module by closing the longest idle. */
export class Conversations {
  readonly #engine: Engine;
  readonly #isBusy: (key: string | number) => boolean;
  readonly #held = new Map<string | number, Conversation>();
  /** With no store, each evicted conversation's user and label, as JSON. */
  readonly #evicted: Map<string, string> | undefined;
  #turn = 0;

  constructor(engine: Engine, hasStore: boolean, isBusy: (key: string | number) => boolean) {
    this.#engine = engine;
    this.#isBusy = isBusy;
    this.#evicted = hasStore ? undefined : new Map();
  }

  /** The conversation if it is live, or has ended with a rise still pending. */
  get(key: string | number): Conversation | undefined {
    return this.#held.get(key);
  }

  /** Those with a rise still pending. */
  pending(): Conversation[] {
    return [...this.#held.values()].filter(({ pending }) => pending);
  }

  /** Asks the module, on behalf of `conversation` if there is one yet. */
  ask(request: Request, conversation?: Conversation, stream?: Stream): Response {
    let response = this.#engine.ask(request, stream);
    while (response.full && this.#makeRoom(conversation)) response = this.#engine.ask(request, stream);
    if (conversation) this.#touch(conversation, request);
    return response;
  }

  /** The conversation whose root the response names. */
  rooted(request: Request, root: number, id?: string, user?: string): Conversation {
    let conversation = this.#held.get(id ?? root);
    if (conversation?.root !== root) this.#held.set(id ?? root, (conversation = new Conversation(root, id, user)));
    this.#touch(conversation, request);
    return conversation;
  }

  /** Notes that the module has ended the conversation's tree. */
  ended(conversation: Conversation): void {
    conversation.live = false;
    if (!conversation.pending && this.#held.get(conversation.key) === conversation) this.#held.delete(conversation.key);
  }

  /** Ends the conversation's tree in the module. */
  close(conversation: Conversation): Response {
    const response = this.#engine.ask({ op: "close", session: conversation.root });
    if (response.allow || response.code === "unknown_session") this.ended(conversation);
    return response;
  }

  /** Evicts the conversations that have had no request for `idleTime` milliseconds. */
  evictIdle(idleTime: number): void {
    const since = this.#engine.clock() - idleTime;
    for (const conversation of this.#evictable()) if (conversation.usedAt <= since) this.#evict(conversation);
  }

  kept(id: string): Kept | undefined {
    const text = this.#evicted?.get(id);
    if (text === undefined) return undefined;
    const [user, label] = JSON.parse(text) as [string, Label];
    return { user, label };
  }

  keptIds(): string[] {
    return [...(this.#evicted?.keys() ?? [])];
  }

  /** Drops what was kept of an evicted conversation. */
  release(id: string): void {
    this.#evicted?.delete(id);
  }

  #touch(conversation: Conversation, request: Request): void {
    conversation.turn = ++this.#turn;
    conversation.usedAt = request.now ?? 0;
  }

  #evictable(): Conversation[] {
    return [...this.#held.values()].filter(({ live, key }) => live && !this.#isBusy(key));
  }

  #makeRoom(asking: Conversation | undefined): boolean {
    const idle = this.#evictable().filter((conversation) => conversation !== asking);
    idle.sort((a, b) => a.turn - b.turn);
    const count = Math.min(Math.ceil(idle.length * EVICTED_SHARE), MAX_EVICTED);
    return idle.slice(0, count).filter((conversation) => this.#evict(conversation)).length > 0;
  }

  /** A store has the label already, or will get it as a pending rise. */
  #evict(conversation: Conversation): boolean {
    const response = this.close(conversation);
    const { id, user } = conversation;
    if (response.allow && id !== undefined) {
      conversation.evicted = response;
      // An entry that is still here was never passed to the module, and must stay.
      if (!this.#evicted?.has(id)) this.#evicted?.set(id, JSON.stringify([user, conversationLabelOf(response)]));
    }
    return !conversation.live;
  }
}
