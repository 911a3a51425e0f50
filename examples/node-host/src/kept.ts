// Listing and forgetting conversations, live or kept.
import type { Context } from "./context.js";
import { allowed } from "./errors.js";
import type { Label } from "./label.js";
import type { Steps } from "./steps.js";

/** A conversation that a guard holds or keeps. */
export interface ListedConversation {
  conversation: string;
  user: string;
  label: Label;
  /** It has sessions in this process. */
  live: boolean;
}

/** @internal */
export function* listConversations({ engine, gate }: Context): Steps<ListedConversation[]> {
  const rows = gate.keeper
    ? yield* gate.keeper.use((store) => store.list())
    : gate.conversations.keptIds().map((conversation) => ({ conversation, ...gate.conversations.kept(conversation)! }));
  const listed = new Map<string, ListedConversation>();
  for (const { conversation, user, label } of rows)
    listed.set(conversation, { conversation, user, label, live: false });
  for (const { conversation, user, label } of allowed(engine.ask({ op: "conversations" })).conversations ?? []) {
    if (!user) continue; // a call from another host
    const kept = listed.get(conversation)?.label;
    const whole = kept ? allowed(engine.ask({ op: "join", labels: [kept, label] })).label! : label;
    listed.set(conversation, { conversation, user, label: whole, live: true });
  }
  return [...listed.values()];
}

/** @internal */
export function* forgetConversation({ gate }: Context, id: string): Steps<void> {
  if (typeof id !== "string" || !id.isWellFormed()) throw new TypeError("a conversation's id must be well-formed text");
  if (gate.keeper) yield* gate.keeper.use((store) => store.forget(id));
  const held = gate.conversations.get(id);
  if (held) {
    held.pending = undefined;
    if (held.live) allowed(gate.conversations.close(held));
    else gate.conversations.ended(held);
  }
  gate.conversations.release(id);
}
