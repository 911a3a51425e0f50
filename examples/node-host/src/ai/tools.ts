// A tool as one call of an agent has it: validated once, judged, and run under the guard.
import { types } from "node:util";

import { jsonSchema, type Schema } from "ai";

import { parsed, readArguments } from "../adapter/arguments.js";
import type { Frame } from "../adapter/frame.js";
import { APP, type Provider } from "../adapter/providers.js";
import { explain, isRefusal, quoted } from "../adapter/refusal.js";
import { finalResult } from "../adapter/results.js";
import type { Call } from "../adapter/turn.js";
import type { AnyTool } from "./sdk.js";
import { runDelegate } from "./subagents.js";
import { schemaOf } from "./survey.js";

type Validation = Awaited<ReturnType<NonNullable<Schema["validate"]>>>;
type Options = Parameters<NonNullable<AnyTool["execute"]>>[1];
/** Takes a preliminary result. */
type Show = (value: unknown) => void;

interface Prepared {
  call: Call;
  problems: string[];
}

export interface ToolSetting {
  name: string;
  provider: Provider;
  /** The certificate id of the subagent that it runs. */
  callee?: string;
  /** The app's `experimental_refineToolInput`. */
  refine?: (input: unknown) => unknown;
}

export class GuardedTool {
  readonly copy: AnyTool;
  readonly #frame: Frame;
  readonly #original: AnyTool;
  readonly #setting: ToolSetting;
  readonly #schema: Schema;
  /** This turn's validations that the SDK has yet to ask for, by the JSON of what was written. */
  readonly #ahead = new Map<string, Validation[]>();
  readonly #prepared = new Map<string, Prepared & { given: string }>(); // by the call's id

  constructor(frame: Frame, original: AnyTool, setting: ToolSetting) {
    this.#frame = frame;
    this.#original = original;
    this.#setting = setting;
    const schema = (this.#schema = schemaOf(original));
    const validate = (value: unknown) => this.#ahead.get(JSON.stringify(value))?.shift() ?? this.#validate(value);
    // The SDK must know at once whether there will be preliminary results.
    const execute = types.isGeneratorFunction(original.execute)
      ? (input: unknown, options: Options) => withPreliminary((show) => this.#execute(input, options, show))
      : (input: unknown, options: Options) => this.#execute(input, options);
    const inputSchema = jsonSchema(() => schema.jsonSchema, { validate });
    this.copy = { ...original, inputSchema, execute: original.execute && execute } as AnyTool;
  }

  /** Validates a call before the SDK does, so that its turn can be judged whole. Gives nothing if it is invalid. */
  async foresee(id: string, written: string): Promise<Call | undefined> {
    this.#prepared.delete(id); // a model may use an id again, under a policy that was reloaded
    const value = parsed(written);
    if (value === undefined) return undefined;
    const key = JSON.stringify(value);
    const validation = await this.#validate(value);
    this.#ahead.set(key, [...(this.#ahead.get(key) ?? []), validation]);
    if (!validation.success) return undefined;
    const { call, problems } = await this.prepare(id, validation.value);
    return problems.length === 0 ? call : undefined;
  }

  /** The call that would give the tool this input. A hook may change the input between one stage and the next. */
  async prepare(id: string, input: unknown): Promise<Prepared> {
    const { name, provider, callee } = this.#setting;
    const given = readArguments(name, [], true, input).text;
    const { guard, providers } = this.#frame.app;
    if (callee !== undefined) {
      // Start-up refuses such an entry, but a reload can add one.
      const problems = guard.hasTool(name)
        ? [`the policy lists ${quoted(name)}, which is in the option delegates`]
        : [];
      return { call: { id, kind: "agent", target: callee, arguments: given }, problems };
    }
    const known = this.#prepared.get(id);
    if (known?.given === given) return known;

    const target = providers.entry(provider, name);
    const paths = guard.argumentPaths(target);
    const { text, problems } = readArguments(target, paths, await this.#schema.jsonSchema, input, provider !== APP);
    problems.push(...providers.claim(provider, target));
    const prepared = { call: { id, kind: "tool", target, arguments: text } as const, problems, given };
    this.#prepared.set(id, prepared);
    return prepared;
  }

  async #validate(value: unknown): Promise<Validation> {
    try {
      const result = (await this.#schema.validate?.(value)) ?? { success: true, value };
      const { refine } = this.#setting;
      return result.success && refine ? { success: true, value: await refine(result.value) } : result;
    } catch (error) {
      return { success: false, error: error as Error };
    }
  }

  async #execute(input: unknown, options: Options, show?: Show): Promise<unknown> {
    const frame = this.#frame;
    const work = async (mayShow: () => boolean | Promise<boolean>): Promise<unknown> => {
      let result = this.#original.execute!(input, options);
      if (typeof result?.[Symbol.asyncIterator] !== "function") return result;
      for await (result of result) if (show && (await mayShow())) show(result);
      return finalResult(result);
    };
    try {
      const { call, problems } = await this.prepare(options.toolCallId, input);
      frame.app.refuse(problems);
      return await (call.kind === "agent"
        ? runDelegate(frame, call, options.abortSignal, work)
        : frame.runTool(call, work));
    } catch (error) {
      throw isRefusal(error) ? new Error(explain(error), { cause: error }) : error;
    }
  }
}

/** What `work` shows, and then its result. The SDK takes the last value for the final one. */
async function* withPreliminary(work: (show: Show) => Promise<unknown>): AsyncGenerator<unknown> {
  const values = new ReadableStream({
    start(controller) {
      const shown: unknown[] = [];
      work((value) => controller.enqueue((shown[0] = value)))
        .then((result) => {
          if (!shown.includes(result)) controller.enqueue(result);
          controller.close();
        })
        .catch((error) => controller.error(error));
    },
  });
  yield* values;
}
