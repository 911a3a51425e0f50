// Sees every SDK run start, which is the only way to reach an agent called as a tool: `Agent.asTool`
// starts its run with a runner, history and stream handlers that nothing outside it can see. Runs
// that involve no guarded agent pass through untouched.
import {
  type NonStreamRunOptions,
  Runner,
  type RunResult,
  RunState,
  StreamedRunResult,
  type StreamRunOptions,
} from "@openai/agents";

import { Unguardable } from "../errors.js";
import { quoted } from "./app.js";
import { current, type Frame } from "./frame.js";
import { instrument, isGuarded, isInstrumented } from "./instrument.js";
import { watched, watchedProvider } from "./models.js";
import type { AnyAgent, Input } from "./sdk.js";

type Options = NonStreamRunOptions | StreamRunOptions;
type Stream = StreamedRunResult<unknown, AnyAgent>;
type Start = (
  this: Runner,
  agent: AnyAgent,
  input: Input,
  options?: Options,
) => Promise<RunResult<unknown, AnyAgent> | Stream>;

const HISTORY_OPTIONS = ["session", "conversationId", "previousResponseId"] as const;

const watchedRunners = new WeakSet<Runner>();
let installed = false;

export function install(): void {
  if (installed) return;
  installed = true;
  const start = Runner.prototype.run as Start;
  const intercepted: Start = async function (agent, input, options) {
    const frame = claim(this, agent, input, options ?? {});
    const work = () => start.call(this, agent, input, options);
    if (!frame) return current.getStore() ? current.run(undefined, work) : work();
    const result = await work();
    if (!(result instanceof StreamedRunResult)) frame.interrupted = result.interruptions.length > 0;
    else if (frame.nested) clearEvents(frame, result);
    return result;
  };
  Runner.prototype.run = intercepted as Runner["run"];
}

/** The frame that was waiting for this run, or nothing for a run that needs no guard. */
function claim(runner: Runner, agent: AnyAgent, input: Input, options: Options): Frame | undefined {
  const frame = current.getStore();
  const name = quoted(agent.name);
  if (!frame) {
    if (isInstrumented(agent)) throw new Unguardable(`agent ${name} is guarded: run it with its GuardedRunner`);
    return undefined;
  }
  if (frame.run || frame.ended) {
    // Started by a tool, hook or guardrail. With no way to act, it is only a model call.
    if (isInstrumented(agent) || [agent.tools, agent.handoffs, agent.mcpServers].some((list) => list.length > 0)) {
      frame.app.refuse([`agent ${name} was run from inside another; give it with asTool`]);
    }
    return undefined;
  }
  const state = input instanceof RunState ? input : undefined;
  frame.interrupted = false;
  frame.run = {
    acting: state?._currentAgent ?? agent,
    streaming: options.stream === true,
    providerKeepsHistory: Boolean(
      options.conversationId ?? options.previousResponseId ?? state?._conversationId ?? state?._previousResponseId,
    ),
    handoffInputFilter: runner.config.handoffInputFilter,
  };
  if (frame.nested) {
    const own = HISTORY_OPTIONS.filter((option) => options[option] !== undefined);
    frame.refuse(own.map((option) => `agent ${name} is a tool with its own ${option}, which stores no taint`));
  }
  frame.expect(frame.run.acting);
  instrument(agent);
  watch(runner);
  return frame;
}

function watch(runner: Runner): void {
  runner.config.model = watched(runner.config.model);
  runner.config.modelProvider = watchedProvider(runner.config.modelProvider);
  if (watchedRunners.has(runner)) return;
  watchedRunners.add(runner);
  runner.on("agent_tool_start", (_context, agent, tool) => {
    if (!isGuarded(tool))
      current.getStore()?.refuse([`tool ${quoted(tool.name)} of agent ${quoted(agent.name)} has no guard on it`]);
  });
}

/** Filters a callee's events for `onStream`. Once one is denied, the callee works on in silence. */
function clearEvents(frame: Frame, result: Stream): void {
  const events = { [Symbol.asyncIterator]: result[Symbol.asyncIterator].bind(result) };
  result[Symbol.asyncIterator] = async function* () {
    for await (const event of events) if (frame.maySpeak()) yield event;
    frame.interrupted = result.interruptions.length > 0;
  };
}
