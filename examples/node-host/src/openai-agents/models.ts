// Shows the guard each model turn as a whole, for which the SDK has no hook.
import type { Model, ModelProvider, ModelRequest, ModelResponse, StreamEvent } from "@openai/agents";

import { quoted } from "./app.js";
import { type Call, current, type Frame } from "./frame.js";
import { settingsBypasses } from "./survey.js";

const LOCAL_OUTPUT = ["message", "reasoning", "function_call", "compaction"];

const watching = new WeakSet<Model | ModelProvider>();

/** The same model, with its turns judged inside a guarded run. A name is left to its provider. */
export function watched<T extends string | Model | undefined>(model: T): T {
  if (typeof model !== "object" || watching.has(model)) return model;
  const target: Model = model;
  const overrides: Model = {
    async getResponse(request) {
      const frame = beforeTurn(request);
      const response = await target.getResponse(request);
      if (frame) judge(frame, response.output);
      return response;
    },
    async *getStreamedResponse(request): AsyncGenerator<StreamEvent> {
      const frame = beforeTurn(request);
      for await (const event of target.getStreamedResponse(request)) {
        if (frame && event.type === "response_done") judge(frame, event.response.output);
        yield event;
      }
    },
  };
  const proxy = new Proxy(target, {
    get(_, key) {
      if (Object.hasOwn(overrides, key)) return Reflect.get(overrides, key);
      const value: unknown = Reflect.get(target, key);
      // Methods that use private fields need the real object.
      return typeof value === "function" && key !== "constructor" ? value.bind(target) : value;
    },
  });
  watching.add(proxy);
  return proxy as T;
}

export function watchedProvider(provider: ModelProvider): ModelProvider {
  if (watching.has(provider)) return provider;
  const wrapper: ModelProvider = { getModel: async (name) => watched(await provider.getModel(name)) };
  watching.add(wrapper);
  return wrapper;
}

function beforeTurn(request: ModelRequest): Frame | undefined {
  const frame = current.getStore();
  frame?.refuse(settingsBypasses("the run", request.modelSettings));
  // Events wait in a queue, and another agent may be acting when they are read.
  if (frame?.run?.streaming) frame.maySpeak();
  return frame;
}

function judge(frame: Frame, output: ModelResponse["output"]): void {
  const hosted = output.flatMap(({ type = "message" }) => (LOCAL_OUTPUT.includes(type) ? [] : [type]));
  frame.refuse(hosted.map((type) => `the provider ran ${quoted(type)} for agent ${quoted(frame.session.agent)}`));
  frame.plan(
    output.flatMap((item): Call[] => {
      if (item.type !== "function_call") return [];
      // A deferred tool is called in a namespace of its own name.
      const bare = !item.namespace || item.namespace === item.name;
      const tool = frame.tools.get(bare ? item.name : `${item.namespace}.${item.name}`);
      return tool ? [{ id: item.callId, ...tool, arguments: item.arguments }] : [];
    }),
  );
}
