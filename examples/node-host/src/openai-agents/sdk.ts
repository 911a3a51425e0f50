// What the adapter needs of the SDK and the SDK does not export. If a release moves any of it,
// this import fails, and nothing runs unguarded.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

import { Agent, type AgentInputItem, type FunctionTool, type Handoff, type RunState, type Tool } from "@openai/agents";

/* eslint-disable @typescript-eslint/no-explicit-any -- the SDK's generics are invariant, and the guard ignores them */
export type AnyAgent = Agent<any, any>;
export type AnyHandoff = Handoff<any, any>;
export type AnyTool = Tool<any>;
export type AnyFunctionTool = FunctionTool<any, any, any>;
export type Input = string | AgentInputItem[] | RunState<any, any>;
/* eslint-enable @typescript-eslint/no-explicit-any */

const sdk = createRequire(import.meta.url).resolve("@openai/agents");
const core = pathToFileURL(createRequire(sdk).resolve("@openai/agents-core"));

async function internal<T>(file: string, name: string): Promise<T> {
  const found: unknown = (await import(new URL(file, core).href))[name];
  if (typeof found !== "function") throw new Error(`this release of @openai/agents is not supported: it lacks ${name}`);
  return found as T;
}

/** The agent behind a tool that `Agent.asTool` made. */
export const calleeOf = await internal<(tool: AnyTool) => AnyAgent | undefined>(
  "agentToolSourceRegistry.mjs",
  "getAgentToolSourceAgent",
);

/** Has the SDK take a copy of such a tool for that agent's too. */
export const setCallee = await internal<(tool: AnyTool, agent: AnyAgent) => void>(
  "agentToolSourceRegistry.mjs",
  "registerAgentToolSourceAgent",
);

// The files on disk know nothing of a bundled copy's tools, whose arguments would then be judged unvalidated.
if (!calleeOf(new Agent({ name: "probe" }).asTool({})))
  throw new Error("Highwater cannot guard a bundled @openai/agents: mark that package as external");

/** A function tool's name, after its namespace and a dot if it has one. */
export const nameOf = await internal<(tool: AnyFunctionTool) => string>(
  "toolIdentity.mjs",
  "getFunctionToolQualifiedName",
);

export const isSandboxAgent = await internal<(agent: AnyAgent) => boolean>(
  "sandbox/runtime/agentKeys.mjs",
  "isSandboxAgent",
);

/** The MCP server that a tool came from. */
export const bindingOf = await internal<
  (tool: AnyFunctionTool) => { serverName: string; serverIndex: number | null } | null
>("toolIdentity.mjs", "getMcpToolBinding");

interface PreparedInput {
  result: { success: true; value: unknown } | { success: false };
}

/** Validates a call's arguments, if the SDK made the tool. */
export const prepareInput = await internal<(tool: AnyFunctionTool, written: string) => PreparedInput | undefined>(
  "tool.mjs",
  "prepareFunctionToolInput",
);

/** Has the `invoke` that gets these details use this input, and not validate again. */
export const attachInput = await internal<(details: object, input: PreparedInput) => void>(
  "tool.mjs",
  "setFunctionToolPreparedInput",
);

/** Whether the app gave `needsApproval` as a function. */
export const hasOwnApproval = await internal<(tool: AnyFunctionTool) => boolean>(
  "tool.mjs",
  "hasDynamicFunctionToolApprovalPolicy",
);
