import { claimApprovals, hasApproval, issueTickets } from "./approvals.js";
import { type Conversation, Conversations, type Kept } from "./conversations.js";
import type { Engine, Stream } from "./engine.js";
import { conversationLabelOf, keyOf } from "./label.js";
import { passes, type Request, type Response } from "./messages.js";
import type { Monitor, Party } from "./monitor.js";
import { Queues, runNow, type Steps } from "./steps.js";
import { checkFresh, Halt, Keeper } from "./store/keeper.js";
import type { Store } from "./store/store.js";

export interface OpenRequest extends Request {
  conversation: string;
  user: string;
}

/** Every request about a conversation passes here, between its caller, the store and the module. */
export class Gate {
  readonly conversations: Conversations;
  readonly keeper: Keeper | undefined;
  /** Some rise may not have reached the store. */
  behind = false;
  readonly #engine: Engine;
  readonly #monitor: Monitor;
  readonly #sha256: (text: string) => string;
  readonly #store: Store | undefined;
  readonly #queues: Queues | undefined;
  readonly #claims = new Set<string>(); // with no store

  constructor(engine: Engine, monitor: Monitor, sha256: (text: string) => string, store: Store | undefined) {
    this.#engine = engine;
    this.#monitor = monitor;
    this.#sha256 = sha256;
    this.#store = store;
    this.#queues = store && !store.synchronous ? new Queues(store) : undefined;
    this.conversations = new Conversations(engine, store !== undefined, (key) => this.#queues?.isBusy(key) ?? false);
    this.keeper = store && new Keeper(engine, this.conversations);
  }

  /** Whether nothing needs awaiting. */
  get inline(): boolean {
    return this.#queues === undefined;
  }

  run<T>(steps: Steps<T>): T {
    return runNow(steps, this.#store);
  }

  /** Runs `steps` after any others with the same key. */
  async runAsync<T>(key: unknown, steps: Steps<T>): Promise<T> {
    return this.#queues ? this.#queues.run(key, steps) : this.run(steps);
  }

  /** Writes the rises that the store could not take at the time. If nothing needs awaiting, it does so at once. */
  async writePending(): Promise<void> {
    this.behind = false;
    try {
      for (const conversation of this.conversations.pending()) {
        const steps = this.keeper!.write(conversation);
        if (this.inline) this.run(steps);
        else await this.runAsync(conversation.key, steps);
      }
    } catch {
      this.behind = true;
    }
  }

  /** A session's request. */
  ask(party: Party, request: Request, stream?: Stream): Response {
    if (this.keeper || hasApproval(request)) return this.run(this.decide(party, request, stream));
    return this.#answer(request, this.conversations.ask(request, party.conversation, stream), party);
  }

  /** As `ask`, in steps. */
  *decide(party: Party, request: Request, stream?: Stream): Steps<Response> {
    const { conversation } = party;
    let response: Response | undefined;
    try {
      if (this.keeper) yield* this.keeper.catchUp(conversation);
      const explain = hasApproval(request) && (yield* claimApprovals(request, (id) => this.#claim(id)));
      response = this.conversations.ask(request, conversation, stream);
      if (explain) explain(response);
      yield* this.#keep(conversation, response);
    } catch (error) {
      if (!response && conversation.live && this.#engine.isOwed(request)) {
        this.keeper?.note(conversation, this.#engine.ask(request));
      }
      response = this.#halted(request, error, party);
    }
    return this.#answer(request, response, party);
  }

  /** With `forReset` the kept label is left out, since it may be above the agent's ceiling. */
  *open(request: OpenRequest, forReset = false): Steps<Response> {
    let response;
    try {
      response = yield* this.#open(request, forReset);
    } catch (error) {
      response = this.#halted(request, error);
    }
    return this.#answer(request, response);
  }

  *accept(request: Request): Steps<Response> {
    if (this.keeper) request.durable = true;
    const response = this.conversations.ask(request);
    if (!response.allow) return this.#answer(request, response);
    const conversation = this.conversations.rooted(request, response.session!);
    try {
      if (this.keeper && !(yield* this.#claim(`envelope:${response.claim!.id}`, response.claim!.until))) {
        throw new Halt("envelope_replayed", "another worker has accepted this envelope");
      }
      return this.#answer(request, response);
    } catch (error) {
      this.conversations.close(conversation);
      return this.#answer(request, this.#halted(request, error));
    }
  }

  *reset(party: Party, request: Request): Steps<Response> {
    const { conversation } = party;
    const { id, user } = conversation;
    let response;
    try {
      if (this.keeper) yield* this.keeper.catchUp(conversation);
      yield* this.#write(conversation);
      response = this.#engine.ask(request);
      if (response.allow && id !== undefined && user !== undefined) {
        conversation.live = false;
        this.conversations.release(id);
        const fresh = this.conversations.rooted(request, response.session!, id, user);
        fresh.scope = conversation.scope;
        if (this.keeper) yield* this.keeper.reset(fresh, conversation.row!);
      }
    } catch (error) {
      response = this.#halted(request, error, party);
    }
    return this.#answer(request, response, party);
  }

  /** It needs the store only for a pending rise. */
  *close(party: Party, request: Request): Steps<Response> {
    const { conversation } = party;
    let response;
    try {
      const evicted = request.session === conversation.root && (yield* this.#evictedAnswer(conversation));
      if (evicted) return evicted;
      response = this.#engine.ask(request);
      if (response.allow) this.conversations.ended(conversation);
      yield* this.#write(conversation);
    } catch (error) {
      response = this.#halted(request, error, party);
    }
    return this.#answer(request, response, party);
  }

  /** The module's answer to its eviction, unless it has been used since: that could understate its label. */
  *#evictedAnswer(conversation: Conversation): Steps<Response | undefined> {
    const { id, evicted } = conversation;
    if (!evicted || id === undefined) return undefined;
    const row = this.keeper && (yield* this.keeper.load(id));
    const kept = this.conversations.get(id) ? undefined : (row ?? this.conversations.kept(id));
    return kept && keyOf(kept.label) === keyOf(conversationLabelOf(evicted)!) ? evicted : undefined;
  }

  *#open(asked: OpenRequest, forReset: boolean): Steps<Response> {
    const { conversation: id, user } = asked;
    const row = this.keeper && typeof id === "string" ? yield* this.keeper.load(id) : undefined;
    const request = this.#withKept(asked, row ?? this.conversations.kept(id), forReset);
    const response = this.conversations.ask(request, this.conversations.get(id));
    if (response.session === undefined) return response;
    const conversation = this.conversations.rooted(request, response.session, id, user);
    const holdsKept = passes(response) && !forReset;
    if (holdsKept) this.conversations.release(id);
    if (!this.keeper) return response;

    if (passes(response)) conversation.scope = structuredClone(request.scope);
    if (row && holdsKept) this.keeper.seen(conversation, row);
    else if (row) conversation.row = row;
    if (!row || !forReset) this.keeper.note(conversation, response);
    yield* this.keeper.write(conversation);
    // Another worker has just made the row, or reset it.
    return conversation.stale ? yield* this.#open(asked, forReset) : response;
  }

  #withKept(asked: OpenRequest, kept: Kept | undefined, forReset: boolean): Request {
    if (!kept) return asked;
    // Either stored user may be the one that conflicts.
    const request: Request = { ...asked, stored_user: kept.user === asked.user ? asked.stored_user : kept.user };
    if (forReset) return request;
    if (!asked.label) return { ...request, label: kept.label };
    const joined = this.#engine.ask({ op: "join", labels: [kept.label, asked.label], scope: asked.scope });
    if (!joined.allow) throw new Halt(joined.code, joined.reason ?? "");
    return { ...request, label: joined.label };
  }

  /** Stores the rise that a response shows, before its caller gets it. */
  *#keep(conversation: Conversation, response: Response): Steps<void> {
    this.keeper?.note(conversation, response);
    yield* this.#write(conversation);
  }

  *#write(conversation: Conversation): Steps<void> {
    if (!this.keeper || !conversation.pending) return;
    yield* this.keeper.write(conversation);
    checkFresh(conversation);
  }

  *#claim(id: string, until?: number): Steps<boolean> {
    if (this.keeper) return yield* this.keeper.use((store) => store.claim(id, until));
    return !this.#claims.has(id) && Boolean(this.#claims.add(id));
  }

  #halted(request: Request, error: unknown, party?: Party): Response {
    if (!(error instanceof Halt)) throw error;
    const { refusal } = error;
    this.behind = true;
    if (party)
      refusal.audit = { conversation: party.conversation.id, user: party.conversation.user, agent: party.agent };
    return this.#engine.refuse(request, refusal);
  }

  #answer(request: Request, response: Response, party?: Party): Response {
    if (!response.allow && (response.ticket || response.results)) issueTickets(request, response, this.#sha256);
    this.#monitor.report(request, response, party);
    return response;
  }
}
