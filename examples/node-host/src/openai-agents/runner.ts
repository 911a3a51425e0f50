import {
  type NonStreamRunOptions,
  Runner,
  type RunResult,
  RunState,
  type RunStreamEvent,
  type RunToolApprovalItem,
  type Session as History,
  type StreamedRunResult,
} from "@openai/agents";

import { Denied } from "../errors.js";
import type { Guard } from "../guard.js";
import { highest, Level } from "../level.js";
import { App, quoted } from "./app.js";
import { current, Frame, taskLabel } from "./frame.js";
import {
  erase,
  holdsHistory,
  idsOf,
  interruptedTurn,
  keepsLabels,
  type Label,
  labelled,
  labelOf,
  lastLabel,
  levelOf,
} from "./history.js";
import { instrument } from "./instrument.js";
import { install } from "./intercept.js";
import { hold } from "./roots.js";
import type { AnyAgent, Input } from "./sdk.js";
import { problems, reachable } from "./survey.js";

export interface GuardedRunnerOptions {
  /** The policy's channel that answers and streams go to. */
  channel: string;
  /** The certificate id for each agent whose name is not its id. */
  ids?: Record<string, string>;
  /** The level of history that has no stored taint. By default it is refused. */
  unlabelled?: Level;
  /** The SDK's runner, if the app configures one. */
  runner?: Runner;
}

/** The SDK's options for a run, and these. */
export interface GuardedRunOptions extends Omit<NonStreamRunOptions<unknown>, "stream"> {
  /** The authenticated user. */
  user: string;
  conversation: string;
  /** The agent to go on with, such as `result.lastAgent`. */
  agent?: AnyAgent;
  /** `runner.label(result)` of the run that the input or a `RunState` came from. */
  label?: Label;
  /** The level of the new input, if it is above `PUBLIC`. */
  taint?: Level;
  /** Who reads the channel. */
  recipients?: readonly string[];
}

/**
 * The SDK's events, each cleared for the channel. The run starts when they are first read. In place
 * of the first that is denied, the run stops and {@link Denied} is thrown.
 */
export interface GuardedStream<TAgent extends AnyAgent = AnyAgent> extends AsyncIterable<RunStreamEvent> {
  /** The SDK's result, once every event has been read and none was denied. Before that it throws. */
  readonly result: StreamedRunResult<unknown, TAgent>;
}

/** A run whose sessions are open, with the arguments for the SDK. */
interface Opened {
  frame: Frame;
  agent: AnyAgent;
  options: NonStreamRunOptions<unknown>;
  close(): void;
}

const labels = new WeakMap<object, Label>();

/**
 * Runs an agent, and all that it reaches, under a guard. One serves many conversations. The agents
 * are changed in place, and from then on run only through a GuardedRunner.
 */
export class GuardedRunner<TAgent extends AnyAgent = AnyAgent> {
  readonly #app: App;
  readonly #agent: TAgent;
  readonly #runner: Runner;

  /** Throws `Unguardable`, naming every path of the app that cannot be guarded. */
  constructor(guard: Guard, agent: TAgent, options: GuardedRunnerOptions) {
    this.#app = new App(guard, options.channel, options.ids, options.unlabelled);
    this.#agent = agent;
    this.#runner = options.runner ?? new Runner();
    const agents = reachable(agent);
    this.#app.refuse(new Set(problems(this.#app, agents)));
    install();
    agents.forEach(instrument);
  }

  /** Like the SDK's `run`. Throws {@link Denied} if the run may not start, or its output may not go to the channel. */
  async run(input: Input, options: GuardedRunOptions): Promise<RunResult<unknown, TAgent>> {
    if ("stream" in options && options.stream) throw new TypeError("for a streamed run, call stream instead of run");
    const run = await this.#open(input, options);
    try {
      const result = await current.run(run.frame, () => this.#runner.run(run.agent, input, run.options));
      return release(run.frame, options.user, result) as RunResult<unknown, TAgent>;
    } catch (error) {
      throw cleared(run.frame, error);
    } finally {
      run.close();
    }
  }

  /** Like the SDK's `run` with `stream: true`. */
  stream(input: Input, options: GuardedRunOptions): GuardedStream<TAgent> {
    let finished: StreamedRunResult<unknown, TAgent> | undefined;
    const events = this.#events(input, options, (result) => (finished = result));
    return {
      [Symbol.asyncIterator]: () => events,
      get result() {
        if (!finished) throw new Error("a stream has a result only after all its events were read");
        return finished;
      },
    };
  }

  /** JSON data to store with the result's history or state, and pass back as the option `label`. */
  label(result: RunResult<unknown, TAgent> | StreamedRunResult<unknown, TAgent>): Label {
    const label = labels.get(result);
    if (!label) throw new TypeError("this result did not come from a GuardedRunner");
    return structuredClone(label);
  }

  /**
   * Ends the conversation's runs and erases `session`. Call it for the user, never for a model.
   * With `session: null`, the caller must drop the history and label that it keeps.
   */
  async reset(options: {
    user: string;
    conversation: string;
    session: History | null;
    context?: unknown;
  }): Promise<void> {
    const { user, conversation, session, context } = options;
    if (session === undefined) throw new TypeError("reset needs the session to erase, or session: null");
    if (insideARun()) throw new Error("only the user resets: reset cannot be called from a run");
    const { guard } = this.#app;
    const agent = this.#app.idOf(this.#agent.name);
    const owner = (session && (await lastLabel(session, context))?.user) ?? user;
    // Opened as the history's owner, so that the guard itself refuses anyone else.
    const root = guard[owner === user ? "reset" : "open"](agent, { user: owner, conversation });
    const close = hold(guard, root, owner, conversation);
    try {
      if (owner !== user) root.reset(user);
      if (session) await erase(session, context);
    } finally {
      close();
    }
  }

  async *#events(
    input: Input,
    options: GuardedRunOptions,
    finish: (result: StreamedRunResult<unknown, TAgent>) => void,
  ): AsyncGenerator<RunStreamEvent> {
    const run = await this.#open(input, options);
    try {
      const result = await current.run(run.frame, () =>
        this.#runner.run(run.agent, input, { ...run.options, stream: true }),
      );
      try {
        for await (const event of result) {
          run.frame.speak();
          yield event;
        }
      } finally {
        // Leaving the loop early cancels the run, which still needs its sessions to store its history.
        await Promise.allSettled([result.completed]);
      }
      await result.completed;
      finish(release(run.frame, options.user, result) as StreamedRunResult<unknown, TAgent>);
    } catch (error) {
      throw cleared(run.frame, error);
    } finally {
      run.close();
    }
  }

  /** Opens the sessions that a run starts with. */
  async #open(input: Input, given: GuardedRunOptions): Promise<Opened> {
    const { user, conversation, agent = this.#agent, label, taint = Level.PUBLIC, recipients = [], ...options } = given;
    const app = this.#app;
    if (insideARun()) app.refuse([`agent ${quoted(this.#agent.name)} was run from inside another; use asTool`]);
    if (options.conversationId) {
      app.refuse([
        "a provider's conversation also keeps what a failed run read, which no label covers: use previousResponseId, not conversationId",
      ]);
    }
    let history = options.session;
    let stored = taint;
    if (history && !keepsLabels(history)) {
      app.refuse([`a ${history.constructor.name} cannot store taint with its items`]);
      // Only an observe-only guard gets here. It leaves that session as it is.
      stored = highest(stored, app.levelOfUnlabelled("its history"));
      history = undefined;
    }
    const known = [label, history && (await lastLabel(history, options.context))].filter((each) => !!each);
    stored = highest(stored, ...known.map(levelOf));
    const turn = input instanceof RunState ? interruptedTurn(input.getInterruptions(), label) : undefined;
    if (
      !label &&
      (options.previousResponseId || options.conversationId || (Array.isArray(input) && holdsHistory(input)))
    ) {
      stored = highest(stored, app.levelOfUnlabelled("the history in this input"));
    }
    const root = app.guard.open(app.idOf(this.#agent.name), {
      user,
      conversation,
      task: typeof input === "string" ? taskLabel(input) : undefined,
      taint: turn ? highest(turn.before) : stored,
      storedUser: known.find((each) => each.user !== user)?.user,
    });
    const letGo = hold(app.guard, root, user, conversation);
    const frame = new Frame(app, recipients, root, false);
    const close = () => {
      frame.end();
      letGo();
    };
    try {
      if (turn) {
        frame.replay(turn);
        frame.session.observe(stored);
        frame.observeAll(highest(taint, turn.given));
      } else {
        frame.follow(route(root.agent, app.idOf(agent.name), known), "continued");
      }
    } catch (error) {
      close();
      throw error;
    }
    return {
      frame,
      agent,
      close,
      options: { ...options, session: history ? labelled(history, frame, user) : options.session },
    };
  }
}

/** Clears a result for the channel, interrupted or not, and labels it. */
function release<T extends { interruptions: RunToolApprovalItem[] }>(frame: Frame, user: string, result: T): T {
  frame.speak();
  const label = labelOf(frame, user);
  if (result.interruptions.length > 0) label.turn = { ...frame.record(), waiting: idsOf(result.interruptions) };
  labels.set(result, label);
  return result;
}

/** An error can quote what was read, and servers show errors to their users. So it is output too. */
function cleared(frame: Frame, error: unknown): unknown {
  try {
    if (!(error instanceof Denied)) frame.speak();
    return error;
  } catch (denial) {
    return denial;
  }
}

function insideARun(): boolean {
  return current.getStore()?.ended === false;
}

/** The hand-offs that lead from `root` to `agent`: as they were stored, or else just one. */
function route(root: string, agent: string, known: Label[]): string[] {
  const chain = [[root], ...known.map((label) => label.chain)].find((each) => each[0] === root && each.includes(agent));
  return chain ? chain.slice(1, chain.indexOf(agent) + 1) : [agent];
}
