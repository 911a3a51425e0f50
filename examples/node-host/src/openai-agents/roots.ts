// Closes a conversation when its last run ends, so a server holds only work in progress.
import type { Guard } from "../guard.js";
import type { Session } from "../session.js";
import { attempt } from "./frame.js";

/** How many runs share each root, and its newest session, which a reset replaces. */
const held = new WeakMap<Guard, Map<string, { runs: number; newest: Session }>>();

/** Keeps `root` open until the function that this returns is called. */
export function hold(guard: Guard, root: Session, user: string, conversation: string): () => void {
  const roots = held.get(guard) ?? new Map<string, { runs: number; newest: Session }>();
  held.set(guard, roots);
  const key = JSON.stringify([root.agent, user, conversation]);
  const entry = roots.get(key) ?? { runs: 0, newest: root };
  roots.set(key, entry);
  entry.runs++;
  entry.newest = root;
  return () => {
    if (--entry.runs > 0) return;
    roots.delete(key);
    attempt(() => entry.newest.close()); // the app may have closed or reset it already
  };
}
