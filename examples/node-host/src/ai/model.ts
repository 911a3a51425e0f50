// Shows the guard each model turn as a whole, before the SDK acts on any of it.
import { gateway, type LanguageModel, wrapLanguageModel } from "ai";

import type { Frame } from "../adapter/frame.js";
import { AT_THE_PROVIDER, EARLIER_RESPONSE, passedThrough } from "../adapter/passed-through.js";
import { quoted } from "../adapter/refusal.js";
import type { ModelCall, ModelContent, ModelPart, ModelRequest } from "./sdk.js";

export interface Watcher {
  frame: Frame;
  /** Whether the run was given the label of its history. */
  hasLabel: boolean;
  plan(calls: ModelCall[]): Promise<void>;
}

export function watched(model: LanguageModel, watcher: Watcher): LanguageModel {
  return wrapLanguageModel({
    model: typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model,
    middleware: {
      async wrapGenerate({ doGenerate, params }) {
        await beforeTurn(watcher, params);
        const result = await doGenerate();
        for (const part of result.content) refuseHosted(watcher.frame, part);
        await watcher.plan(result.content.filter((part) => part.type === "tool-call"));
        return result;
      },
      async wrapStream({ doStream, params }) {
        await beforeTurn(watcher, params);
        const result = await doStream();
        return { ...result, stream: holdingCalls(result.stream, watcher) };
      },
    },
  });
}

async function beforeTurn({ frame, hasLabel }: Watcher, { providerOptions = {} }: ModelRequest): Promise<void> {
  frame.check();
  const given = (fields: string[]) => Object.values(providerOptions).flatMap((each) => passedThrough(each, fields));
  const refused = given(frame.caller ? [...AT_THE_PROVIDER, ...EARLIER_RESPONSE] : AT_THE_PROVIDER);
  frame.refuse(refused.map((key) => `agent ${quoted(frame.session.agent)} passes ${quoted(key)} to the provider`));
  if (!hasLabel && given(EARLIER_RESPONSE).length > 0)
    await frame.session.async.observe(frame.join([frame.app.unlabelledHistory("the provider's earlier response")]));
}

function refuseHosted(frame: Frame, part: ModelContent | ModelPart): void {
  const isHosted = ["tool-result", "tool-approval-request", "source"].includes(part.type);
  if (isHosted || ("providerExecuted" in part && part.providerExecuted))
    frame.abort([`the provider ran a tool or a search for agent ${quoted(frame.session.agent)}`]);
}

/**
 * Keeps back a stream's calls until the model has written them all. Those of a stream that was cut
 * never run. Piping through a TransformStream would cost more than judging the turn.
 */
function holdingCalls(stream: ReadableStream<ModelPart>, watcher: Watcher): ReadableStream<ModelPart> {
  const reader = stream.getReader();
  const calls: ModelCall[] = [];
  const source: UnderlyingDefaultSource<ModelPart> = {
    async pull(controller) {
      try {
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          const part = next.value;
          refuseHosted(watcher.frame, part);
          if (part.type === "finish") {
            await watcher.plan(calls);
            for (const call of calls.splice(0)) controller.enqueue(call);
          }
          if (part.type !== "tool-call") return controller.enqueue(part);
          calls.push(part);
        }
        controller.close();
      } catch (error) {
        reader.cancel(error).catch(() => {}); // it may be the model's own stream that failed
        throw error;
      }
    },
    cancel: (reason) => reader.cancel(reason),
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}
