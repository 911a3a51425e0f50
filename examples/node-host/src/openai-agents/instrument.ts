// Puts checks on an agent's tools, hand-offs and model.
//
// Agents are changed in place, because `Agent.asTool` keeps hold of the original. The checks hold
// no state: each asks the current frame, and stands aside if there is none, as for a tool that an
// unguarded agent also uses.
import {
  defineToolInputGuardrail,
  getHandoff,
  type HandoffInputData,
  RunHandoffOutputItem,
  ToolGuardrailFunctionOutputFactory as Verdict,
} from "@openai/agents";

import { quoted } from "./app.js";
import { type Call, current, explain, isRefusal, type Run } from "./frame.js";
import { watched } from "./models.js";
import { type AnyAgent, type AnyFunctionTool, type AnyHandoff, type AnyTool, calleeOf, nameOf } from "./sdk.js";
import { bypasses } from "./survey.js";

const instrumented = new WeakSet<AnyAgent | AnyHandoff>();
const delegations = new WeakSet<AnyFunctionTool["invoke"]>();
/** The tool name that each of our input guardrails asks about. */
const checks = new WeakMap<object, string>();
/** What each of our hand-off functions wraps. */
const transfers = new WeakMap<AnyHandoff["onInvokeHandoff"], AnyHandoff["onInvokeHandoff"]>();

export const isInstrumented = (agent: AnyAgent): boolean => instrumented.has(agent);

/** Guards an agent's own tools and hand-offs. Doing it again changes nothing. */
export function instrument(agent: AnyAgent): void {
  if (!instrumented.has(agent)) watchTools(agent);
  instrumented.add(agent);
  agent.model = watched(agent.model);
  agent.tools.forEach(guardTool);
  agent.handoffs.forEach((item, index) => guardHandOff((agent.handoffs[index] = getHandoff(item))));
}

export function isGuarded(tool: AnyTool): boolean {
  if (tool.type !== "function") return false;
  if (calleeOf(tool)) return delegations.has(tool.invoke);
  return (tool.inputGuardrails ?? []).some((check) => checks.get(check) === nameOf(tool));
}

/** The SDK lists tools before each model turn: those of MCP servers, and any added after start-up. */
function watchTools(agent: AnyAgent): void {
  const list = agent.getAllTools.bind(agent);
  const value: AnyAgent["getAllTools"] = async (...args) => {
    instrument(agent);
    const tools = await list(...args);
    tools.forEach(guardTool);
    const frame = current.getStore();
    if (!frame?.run) return tools;
    frame.expect(agent);
    frame.refuse(bypasses(agent, tools));
    frame.tools.clear();
    for (const tool of tools) {
      if (tool.type !== "function") continue;
      const callee = calleeOf(tool);
      frame.tools.set(
        nameOf(tool),
        callee ? { kind: "agent", target: frame.app.idOf(callee.name) } : { kind: "tool", target: nameOf(tool) },
      );
    }
    return tools;
  };
  Object.defineProperty(agent, "getAllTools", { value, configurable: true, writable: true });
}

function guardTool(tool: AnyTool): void {
  if (tool.type !== "function" || isGuarded(tool)) return;
  const callee = calleeOf(tool);
  if (callee) return guardDelegation(tool, callee);
  const target = nameOf(tool);
  const ours = defineToolInputGuardrail({
    name: "highwater",
    async run({ agent, toolCall }) {
      const frame = current.getStore();
      frame?.expect(agent);
      const denial = frame?.judgeTool({ id: toolCall.callId, kind: "tool", target, arguments: toolCall.arguments });
      return denial ? Verdict.rejectContent(explain(denial), { code: denial.code }) : Verdict.allow();
    },
  });
  checks.set(ours, target);
  // A renamed copy of a guarded tool still has the check for its old name.
  tool.inputGuardrails = [ours, ...(tool.inputGuardrails ?? []).filter((check) => !checks.has(check))];
}

function guardDelegation(tool: AnyFunctionTool, callee: AnyAgent): void {
  const invoke = tool.invoke.bind(tool);
  tool.invoke = async (context, input, details) => {
    const frame = current.getStore();
    const work = () => invoke(context, input, details);
    if (!frame) return work();
    const call: Call = {
      id: details?.toolCall?.callId ?? crypto.randomUUID(),
      kind: "agent",
      target: frame.app.idOf(callee.name),
      arguments: input,
    };
    try {
      return await frame.delegate(call, details?.signal, work);
    } catch (error) {
      if (isRefusal(error)) return explain(error);
      throw error;
    }
  };
  delegations.add(tool.invoke);
}

/** The SDK has no way to decline a hand-off. So a denied one leads back to its sender, and a filter rewrites its result. */
function guardHandOff(route: AnyHandoff): void {
  if (instrumented.has(route)) return;
  instrumented.add(route);
  const invoke = transfers.get(route.onInvokeHandoff) ?? route.onInvokeHandoff;
  route.onInvokeHandoff = async (context, input) => {
    const frame = current.getStore();
    if (!frame?.run) return invoke.call(route, context, input);
    const { name } = route.agent;
    try {
      frame.run.acting = await frame.handOff(frame.app.idOf(name), input, async () => {
        const receiver = await invoke.call(route, context, input);
        if (receiver.name !== name)
          frame.app.refuse([`the hand-off to ${quoted(name)} led to ${quoted(receiver.name)}`]);
        return receiver;
      });
      instrument(frame.run.acting);
    } catch (error) {
      if (!isRefusal(error) || frame.run.providerKeepsHistory) throw error;
      frame.run.deniedHandOff = error;
    }
    return frame.run.acting;
  };
  transfers.set(route.onInvokeHandoff, invoke);

  let theirs = route.inputFilter;
  Object.defineProperty(route, "inputFilter", {
    enumerable: true,
    set: (filter) => (theirs = filter),
    get() {
      const run = current.getStore()?.run;
      if (!run || run.providerKeepsHistory) return theirs;
      const filter = theirs ?? run.handoffInputFilter;
      return (data: HandoffInputData) => (reportDenial(run, data) || !filter ? data : filter(data));
    },
  });
}

function reportDenial(run: Run, data: HandoffInputData): boolean {
  const result = data.newItems.at(-1);
  if (!run.deniedHandOff || !(result instanceof RunHandoffOutputItem)) return false;
  result.rawItem.output = { type: "text", text: explain(run.deniedHandOff) };
  run.deniedHandOff = undefined;
  return true;
}
