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
        return { ...result, stream: result.stream.pipeThrough(holdingCalls(watcher)) };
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

/** Keeps back a stream's calls until the model has written them all. Those of a stream that was cut never run. */
function holdingCalls(watcher: Watcher): TransformStream<ModelPart, ModelPart> {
  const calls: ModelCall[] = [];
  return new TransformStream({
    async transform(part, controller) {
      refuseHosted(watcher.frame, part);
      if (part.type === "tool-call") return void calls.push(part);
      if (part.type === "finish") {
        await watcher.plan(calls);
        for (const call of calls.splice(0)) controller.enqueue(call);
      }
      controller.enqueue(part);
    },
  });
}
