// Shares a conversation's root between runs, and closes it when the last one ends.
import type { GuardCore } from "../core.js";
import type { Session } from "../session.js";
import { refusalOf } from "./refusal.js";

export interface Held {
  root: Session;
  release(): Promise<void>;
}

/** How many runs share each root, and its newest session, which a reset replaces. */
const shared = new WeakMap<GuardCore, Map<string, { runs: number; newest?: Session }>>();

/** Keeps the root that `open` gives until `release`. The guard takes a conversation's closes and opens in order. */
export async function hold(
  guard: GuardCore,
  names: [agent: string, user: string, conversation: string],
  open: () => Promise<Session>,
): Promise<Held> {
  const roots = shared.get(guard) ?? new Map<string, { runs: number; newest?: Session }>();
  const key = JSON.stringify(names);
  const entry = roots.get(key) ?? { runs: 0 };
  shared.set(guard, roots.set(key, entry));
  entry.runs++;
  const release = async (): Promise<void> => {
    if (--entry.runs > 0) return;
    roots.delete(key);
    await entry.newest?.async.close().catch(refusalOf); // the app may have closed or reset it already
  };
  try {
    return { root: (entry.newest = await open()), release };
  } catch (error) {
    await release();
    throw error;
  }
}
