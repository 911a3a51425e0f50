// Finds the paths of an app that cannot be guarded.
import { Agent, type ModelSettings } from "@openai/agents";

import { type App, quoted } from "./app.js";
import { type AnyAgent, type AnyTool, calleeOf, isSandboxAgent, nameOf } from "./sdk.js";

const PASSED_THROUGH = ["tools", "web_search_options", "prompt", "conversation", "previous_response_id"];

/** `root` and every agent that its tools and hand-offs lead to. */
export function reachable(root: AnyAgent): Set<AnyAgent> {
  const found = new Set([root]);
  for (const agent of found) {
    // The agent tools of a second copy of the SDK would pass for function tools.
    if (!(agent instanceof Agent))
      throw new TypeError(
        "an agent is from another copy of @openai/agents: install it once, and load it with import, not require",
      );
    for (const item of agent.handoffs) found.add("agent" in item ? item.agent : item);
    for (const callee of agent.tools.map(calleeOf)) if (callee) found.add(callee);
  }
  return found;
}

/** Everything that would get past the guard, or that it would deny every time. */
export function* problems(app: App, agents: Iterable<AnyAgent>): Generator<string> {
  if (!app.guard.hasChannel(app.channel)) yield `channel ${quoted(app.channel)} is not in the policy`;
  for (const agent of agents) {
    const id = app.idOf(agent.name);
    if (!app.guard.hasAgent(id)) yield `agent ${quoted(agent.name)} has no certificate (id ${quoted(id)})`;
    yield* bypasses(agent, agent.tools);
    for (const tool of agent.tools) {
      if (tool.type !== "function" || calleeOf(tool) || app.guard.hasTool(nameOf(tool))) continue;
      yield `tool ${quoted(nameOf(tool))} of agent ${quoted(agent.name)} is not in the policy`;
    }
  }
}

/** The ways in which `agent` could act without the guard being asked. */
export function* bypasses(agent: AnyAgent, tools: AnyTool[]): Generator<string> {
  const owner = `agent ${quoted(agent.name)}`;
  for (const tool of tools) {
    if (tool.type !== "function")
      yield `${owner} has the hosted or built-in tool ${quoted(tool.name)}; use a function tool`;
  }
  if (isSandboxAgent(agent)) yield `${owner} is a sandbox agent, whose capabilities run unguarded`;
  if (agent.prompt) yield `${owner} has a stored prompt, which can bring hosted tools; use instructions`;
  yield* settingsBypasses(owner, agent.modelSettings);
}

/** Tools and history that `settings` would pass straight to the provider. */
export function settingsBypasses(owner: string, settings: ModelSettings | undefined): string[] {
  const data = settings?.providerData;
  return PASSED_THROUGH.filter((key) =>
    [data, data?.extra_body, data?.extraBody].some((extra) => extra?.[key] !== undefined),
  ).map((key) => `${owner} passes ${quoted(key)} to the provider in its model settings`);
}
