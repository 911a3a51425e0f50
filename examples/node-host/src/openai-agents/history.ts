// Keeps taint with history: labels, and the SDK session that puts one on every item.
import {
  type AgentInputItem,
  isOpenAIResponsesCompactionAwareSession,
  OpenAIConversationsSession,
  RunContext,
  type RunContextAwareSession,
  type RunToolApprovalItem,
  type Session as History,
} from "@openai/agents";

import { highest, type Level, LEVELS } from "../level.js";
import type { Frame, Turn } from "./frame.js";

/** JSON data to store with a run's history or state. */
export interface Label {
  version: 1;
  user: string;
  taint: Level;
  /** The hand-offs from the first agent to the one that was acting. */
  chain: string[];
  /** Of an interrupted run: the calls that wait. Its form is private. */
  turn?: unknown;
}

type Stored = AgentInputItem & { highwater?: Label };

const WRITTEN_BY_THE_APP = ["user", "system", "developer"];

export function labelOf(frame: Frame, user: string): Label {
  return { version: 1, user, taint: frame.session.conversationTaint, chain: frame.chain };
}

export function levelOf(label: Label): Level {
  if (label.version !== 1 || !LEVELS.includes(label.taint))
    throw new TypeError("the label is damaged, or is from a later release of Highwater");
  return label.taint;
}

/** Whether the items hold anything that a model or a tool wrote earlier. */
export function holdsHistory(items: AgentInputItem[]): boolean {
  return items.some((item) => !("role" in item && WRITTEN_BY_THE_APP.includes(item.role as string)));
}

/** Names a set of interruptions. */
export function idsOf(waiting: RunToolApprovalItem[]): string {
  return JSON.stringify(waiting.map(({ rawItem }) => ("callId" in rawItem ? rawItem.callId : "")).sort());
}

/** The turn to replay, provided that `label` was made for a state with just these interruptions. */
export function interruptedTurn(waiting: RunToolApprovalItem[], label: Label | undefined): Turn {
  const turn = label?.turn as (Turn & { waiting: string }) | undefined;
  const holds = ({ calls }: Turn, item: RunToolApprovalItem): boolean =>
    calls.some(
      (call) =>
        (item.rawItem.type === "function_call" &&
          call.id === item.rawItem.callId &&
          call.arguments === item.rawItem.arguments) ||
        (call.turn !== undefined && holds(call.turn, item)),
    );
  // An earlier label of this turn has these calls too, but lacks what was read since.
  if (turn?.waiting === idsOf(waiting) && waiting.every((item) => holds(turn, item))) return turn;
  throw new TypeError("resuming needs the option label, from runner.label(result) of the interrupted run");
}

/** False for sessions whose items are stored or rewritten by the provider. */
export function keepsLabels(history: History): boolean {
  return !(history instanceof OpenAIConversationsSession || isOpenAIResponsesCompactionAwareSession(history));
}

export async function lastLabel(history: History, context: unknown): Promise<Label | undefined> {
  const items: Stored[] = await aware(history).getItems(1, wrap(context));
  return items.at(-1)?.highwater;
}

export async function erase(history: History, context: unknown): Promise<void> {
  await aware(history).clearSession(wrap(context));
}

/**
 * An SDK session in which each item carries the taint under which it was written. One write stores
 * both, so no crash, undo or window of recent items can part them.
 */
export function labelled(history: History, frame: Frame, user: string): RunContextAwareSession {
  const inner = aware(history);
  const withLabels = (items: AgentInputItem[]): Stored[] => {
    const highwater = labelOf(frame, user);
    return items.map((item) => ({ ...item, highwater }));
  };
  const replace = inner.replaceHistoryWithCompaction?.bind(inner);
  return {
    acceptsRunContext: true,
    async getItems(limit, context) {
      const items: Stored[] = await inner.getItems(limit, context);
      const levels = new Set(items.flatMap((item) => (item.highwater ? [levelOf(item.highwater)] : [])));
      if (items.some((item) => !item.highwater)) levels.add(frame.app.levelOfUnlabelled("an item in the session"));
      if (levels.size > 0) frame.session.observe(highest(...levels), { withhold: true });
      return items.map(withoutLabel);
    },
    addItems: async (items, context) => inner.addItems(withLabels(items), context),
    async popItem(context) {
      const item = await inner.popItem(context);
      return item && withoutLabel(item);
    },
    clearSession: (context) => inner.clearSession(context),
    getSessionId: () => inner.getSessionId(),
    replaceHistoryWithCompaction: replace && (async (items, context) => replace(withLabels(items), context)),
    prepareHistoryItemForModelInput: inner.prepareHistoryItemForModelInput?.bind(inner),
    prepareHistoryItemsForPersistenceComparison: inner.prepareHistoryItemsForPersistenceComparison?.bind(inner),
    preserveReasoningItemIdsForPersistence: inner.preserveReasoningItemIdsForPersistence?.bind(inner),
  };
}

function withoutLabel(item: Stored): AgentInputItem {
  const copy = { ...item };
  delete copy.highwater;
  return copy;
}

/** A session that takes no run context ignores the extra argument. */
const aware = (history: History) => history as RunContextAwareSession;

const wrap = (context: unknown) => (context instanceof RunContext ? context : new RunContext(context));
