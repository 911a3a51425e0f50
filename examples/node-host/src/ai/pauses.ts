// The SDK's requests for approval: finding and answering them, and making one for a subagent that waits.
import type { ModelMessage, StepResult, ToolApprovalResponse, ToolSet } from "ai";

/** Ends a tool whose subagent waits for a person. */
export class Paused extends Error {
  override readonly name = "Paused";
}

/** A request whose call has no result yet. */
export interface OpenRequest {
  approvalId: string;
  callId: string;
  hasResponse: boolean;
}

/** Those of the last model turn, unless the user has spoken since. */
export function openRequests(messages: ModelMessage[]): OpenRequest[] {
  const last = messages.findLastIndex(({ role }) => role !== "tool");
  const turn = messages[last];
  if (turn?.role !== "assistant" || typeof turn.content === "string") return [];
  const after = messages.slice(last + 1).flatMap((message) => (message.role === "tool" ? message.content : []));
  return turn.content
    .filter((part) => part.type === "tool-approval-request")
    .filter(({ toolCallId }) => !after.some((part) => part.type === "tool-result" && part.toolCallId === toolCallId))
    .map(({ approvalId, toolCallId: callId }) => ({
      approvalId,
      callId,
      hasResponse: after.some((part) => part.type === "tool-approval-response" && part.approvalId === approvalId),
    }));
}

/** The messages, with a response to each open request that has none. The SDK cannot go on without. */
export function answered(messages: ModelMessage[], goesOn: (callId: string) => boolean): ModelMessage[] {
  const content = openRequests(messages)
    .filter(({ hasResponse }) => !hasResponse)
    .map(({ approvalId, callId }): ToolApprovalResponse => ({
      type: "tool-approval-response",
      approvalId,
      approved: goesOn(callId),
    }));
  const last = messages.at(-1);
  if (content.length === 0) return messages;
  // The SDK reads responses in the last message only.
  if (last?.role === "tool") return messages.with(-1, { ...last, content: [...last.content, ...content] });
  return [...messages, { role: "tool", content }];
}

type Part = { type: string; error?: unknown; isAutomatic?: boolean };

export const isWaiting = (part: Part): boolean => part.type === "tool-approval-request" && !part.isAutomatic;

export const isPause = (part: Part): part is Part & { toolCallId: string; toolName: string; input: unknown } =>
  part.type === "tool-error" && part.error instanceof Paused;

/** The request that stands for a tool which ended with `Paused`. */
export function requestFor({ toolCallId, toolName, input }: { toolCallId: string; toolName: string; input: unknown }) {
  const toolCall = { type: "tool-call", toolCallId, toolName, input } as const;
  return { type: "tool-approval-request", approvalId: crypto.randomUUID(), toolCall } as const;
}

/**
 * The SDK pauses only before a tool starts. So where a tool ended with `Paused`, this puts a request
 * in place of that error.
 */
export function pauseStep({ content, response }: Pick<StepResult<ToolSet>, "response"> & { content: Part[] }): void {
  content.forEach((part, index) => {
    if (!isPause(part)) return;
    const { toolCallId } = part;
    const { type, approvalId } = (content[index] = requestFor(part));
    for (const [at, message] of response.messages.entries()) {
      if (message.role === "assistant" && typeof message.content !== "string")
        message.content.push({ type, approvalId, toolCallId });
      if (message.role !== "tool") continue;
      message.content = message.content.filter((each) => each.type !== "tool-result" || each.toolCallId !== toolCallId);
      if (message.content.length === 0) response.messages.splice(at, 1);
    }
  });
}
