import { AsyncLocalStorage } from "node:async_hooks";

import { Denied, Unguardable } from "../errors.js";
import { highest, Level } from "../level.js";
import type { Session, ToolCall } from "../session.js";
import { type App, quoted } from "./app.js";
import type { AnyAgent, AnyHandoff } from "./sdk.js";

export const current = new AsyncLocalStorage<Frame | undefined>();

/** A call as the model wrote it. A verdict covers exactly this and nothing like it. */
export interface Call {
  id: string;
  kind: "tool" | "agent";
  target: string;
  arguments: string;
}

/** An interrupted model turn, and those of its callees. */
export interface Turn {
  chain: string[];
  before: Level;
  after: Level;
  /** The taint given on resumes, for all who share the context. */
  given: Level;
  calls: (Call & { turn?: Turn })[];
}

/** How the SDK runs a frame. */
export interface Run {
  acting: AnyAgent;
  streaming: boolean;
  /** Whether the provider keeps the history, in which case the SDK allows no hand-off filter. */
  providerKeepsHistory: boolean;
  handoffInputFilter: AnyHandoff["inputFilter"];
  deniedHandOff?: Refusal;
}

export type Refusal = Denied | Unguardable;

const TASK_CHARACTERS = 1000;

/** Text cut to a size for the audit log. */
export const taskLabel = (text: string): string => text.slice(0, TASK_CHARACTERS);

export const isRefusal = (error: unknown): error is Refusal => error instanceof Denied || error instanceof Unguardable;

/** The tool result that tells the model of a denial. */
export function explain(refusal: Refusal): string {
  const [code, reason] = refusal instanceof Denied ? [refusal.code, refusal.reason] : ["unguardable", refusal.message];
  return `Denied by policy (${code}): ${reason}`;
}

/** The result of `ask`, or its denial. */
export function attempt<T>(ask: () => T): T | Denied {
  try {
    return ask();
  } catch (error) {
    if (error instanceof Denied) return error;
    throw error;
  }
}

const keyOf = (call: Call): string => JSON.stringify([call.id, call.kind, call.target, call.arguments]);

/**
 * The guard's sessions behind one run of the SDK: the outermost, or that of an agent called as a
 * tool. Hand-offs grow and shrink its stack. A callee gets a frame of its own, beneath the top.
 */
export class Frame {
  readonly app: App;
  readonly nested: boolean;
  /** Set once the SDK has started the run. */
  run: Run | undefined;
  interrupted = false;
  ended = false;
  /** The kind and target of each tool that the model was last offered. */
  tools = new Map<string, Pick<Call, "kind" | "target">>();
  readonly #recipients: readonly string[];
  readonly #base: Session;
  readonly #receivers: Session[] = [];
  #verdicts = new Map<string, { call: Call; verdict: Frame | Denied | null }>();
  #taintBeforeTurn: Level = Level.RESTRICTED;
  #given: Level = Level.PUBLIC;
  #record: Turn | undefined;
  #failure: Refusal | undefined;
  #silenced: Denied | undefined;

  constructor(app: App, recipients: readonly string[], session: Session, nested: boolean) {
    this.app = app;
    this.nested = nested;
    this.#recipients = recipients;
    this.#base = session;
  }

  get chain(): string[] {
    return [this.#base, ...this.#receivers].map((session) => session.agent);
  }

  get session(): Session {
    return this.#receivers.at(-1) ?? this.#base;
  }

  /** Stops this run if there are problems, in a way that its caller will hear of. */
  refuse(problems: Iterable<string>): void {
    try {
      this.app.refuse(problems);
    } catch (error) {
      if (error instanceof Unguardable) this.#failure = error;
      throw error;
    }
  }

  /** Stops an agent that is about to act under a session that is not its own. */
  expect(agent: AnyAgent): void {
    if (this.app.idOf(agent.name) === this.session.agent) return;
    this.refuse([`agent ${quoted(agent.name)} took over without a guarded hand-off`]);
  }

  /** Judges all the calls of a model turn before any runs, so order cannot matter. */
  plan(calls: Call[]): void {
    this.#settle();
    if (calls.length === 0) return;
    this.#taintBeforeTurn = this.session.taint;
    const tools = calls.filter((call) => call.kind === "tool");
    const verdicts = tools.length > 0 ? this.session.batch(tools.map((call) => this.#request(call))) : [];
    verdicts.forEach((verdict, index) => {
      const call = tools[index] as Call;
      this.#verdicts.set(keyOf(call), { call, verdict });
    });
    for (const call of calls) if (call.kind === "agent") this.#calleeFor(call);
  }

  /** The denial of a tool call, if it may not run. */
  judgeTool(call: Call): Denied | undefined {
    const planned = this.#verdicts.get(keyOf(call));
    const verdict = planned
      ? planned.verdict
      : attempt(() => {
          const { tool, recipients } = this.#request(call);
          this.session.tool(tool, recipients);
        });
    return verdict instanceof Denied ? verdict : undefined;
  }

  /** Runs `work` as the callee. A denial replaces its result, and its error too. */
  async delegate<T>(call: Call, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    const callee = this.#calleeFor(call);
    if (callee instanceof Denied) throw callee;
    // After a timeout the SDK goes on without waiting for the work to stop.
    const end = () => callee.end();
    signal?.addEventListener("abort", end);
    const [outcome] = await Promise.allSettled([current.run(callee, work)]);
    signal?.removeEventListener("abort", end);
    end();
    if (callee.#failure) throw callee.#failure;
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  /** Passes control to `agent`, unless that is denied or `work` fails. */
  async handOff<T>(agent: string, task: string, work: () => Promise<T>): Promise<T> {
    this.#settle();
    const depth = this.#receivers.length;
    const earlier = this.chain.indexOf(agent);
    if (earlier >= 0) {
      // A denied complete still ends the session. Ask first, so that a denial leaves the agent alive to hear it.
      if (earlier < depth) this.session.message(this.#receivers.at(-2) ?? this.#base);
      const result = await work();
      this.#unwind(earlier);
      return result;
    }
    this.follow([agent], task);
    try {
      return await work();
    } catch (error) {
      this.#unwind(depth);
      throw error;
    }
  }

  /** Hands off to each of `agents` in turn. */
  follow(agents: string[], task: string): void {
    for (const agent of agents) this.#receivers.push(this.session.invoke(agent, { task: taskLabel(task) }));
  }

  /** Whether the acting agent may write to the channel. A denial lasts. */
  maySpeak(): boolean {
    this.#silenced ??= attempt(() => this.session.output(this.app.channel, this.#recipients)) || undefined;
    return !this.#silenced;
  }

  /** Throws Denied unless the acting agent may write to the channel. */
  speak(): void {
    if (!this.maySpeak()) throw this.#silenced;
  }

  /** Completes every session of this frame but a root, however the run ended. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    const keepDenial = (step: () => unknown) => {
      const outcome = attempt(step);
      if (outcome instanceof Denied) this.#failure ??= outcome;
    };
    if (this.interrupted) keepDenial(() => (this.#record = this.record()));
    this.#settle();
    while (this.#receivers.length > 0) keepDenial(() => this.#receivers.pop()?.complete());
    if (this.nested) keepDenial(() => this.#base.complete());
  }

  /** What `replay` needs to take up the interrupted turn in another process. */
  record(): Turn {
    const calls = [...this.#verdicts.values()].flatMap(({ call, verdict }): Turn["calls"] => {
      if (!(verdict instanceof Frame)) return [call];
      if (verdict.interrupted) return [{ ...call, turn: verdict.#record ?? verdict.record() }];
      return verdict.ended ? [] : [call];
    });
    return { chain: this.chain, before: this.#taintBeforeTurn, after: this.session.taint, given: this.#given, calls };
  }

  /**
   * Asks again for an interrupted turn, under today's policy and certificates. The calls are judged
   * at the taint under which the model wrote them, as they were the first time. What has been read
   * since is observed before anything runs.
   */
  replay(turn: Turn): void {
    this.follow(turn.chain.slice(1), "resumed");
    this.session.observe(highest(turn.before));
    this.plan(turn.calls.map(({ id, kind, target, arguments: text }) => ({ id, kind, target, arguments: text })));
    for (const call of turn.calls) {
      if (!call.turn) continue;
      const callee = this.#calleeFor(call);
      if (callee instanceof Denied) throw callee;
      callee.interrupted = true;
      callee.replay(call.turn);
    }
    this.session.observe(highest(turn.after));
  }

  /** Reports data that reaches every waiting callee too, as the context does. */
  observeAll(level: Level): void {
    this.#given = highest(this.#given, level);
    this.session.observe(level);
    for (const { verdict } of this.#verdicts.values()) if (verdict instanceof Frame) verdict.observeAll(level);
  }

  #request({ target: tool, arguments: text }: Call): ToolCall {
    let parsed: unknown;
    try {
      parsed = JSON.parse(text || "{}");
    } catch {
      parsed = null;
    }
    const readable = typeof parsed === "object" && parsed !== null && !Array.isArray(parsed);
    // A tool with a laxer parser might find anyone in there. No policy lists this.
    return { tool, recipients: readable ? this.app.guard.recipients(tool, parsed) : ["(unreadable arguments)"] };
  }

  #calleeFor(call: Call): Frame | Denied {
    const known = this.#verdicts.get(keyOf(call))?.verdict;
    if (known) return known;
    const session = attempt(() => this.session.invoke(call.target, { task: taskLabel(call.arguments) }));
    const verdict = session instanceof Denied ? session : new Frame(this.app, this.#recipients, session, true);
    this.#verdicts.set(keyOf(call), { call, verdict });
    return verdict;
  }

  /** Closes the last turn, ending callees that were invoked but never ran. */
  #settle(): void {
    for (const { verdict } of this.#verdicts.values()) if (verdict instanceof Frame) verdict.end();
    this.#verdicts.clear();
  }

  #unwind(keep: number): void {
    while (this.#receivers.length > keep) this.#receivers.pop()?.complete();
  }
}
