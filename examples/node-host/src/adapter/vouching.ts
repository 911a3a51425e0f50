import type { GuardCore } from "../core.js";
import { Level } from "../level.js";
import type { Session } from "../session.js";

/** Clears recipients, as far as the policy's `vouching` allows, until the conversation's last overlapping run ends. */
export interface Vouch {
  /** What they may be sent. */
  level: Level;
  /** Addresses, hosts or names that are the user's own. */
  recipients?: readonly string[];
  /** Text that the user typed, never an attachment's or a model's. Its web hosts are cleared for `PUBLIC` only. */
  typed?: string;
  /** Patterns of the compartments that they may be sent. */
  compartments?: readonly string[];
}

export async function vouchFor(guard: GuardCore, root: Session, vouches: readonly Vouch[]): Promise<void> {
  const mentioned = vouches.flatMap((vouch): Vouch[] => {
    if (!vouch.typed) return [];
    const { addresses, hosts } = guard.mentions(vouch.typed);
    return [
      { level: Level.PUBLIC, recipients: hosts },
      { ...vouch, recipients: addresses },
    ];
  });
  // A later vouch replaces an earlier, so what the app names comes after what was typed.
  for (const { recipients, level, compartments } of [...mentioned, ...vouches])
    if (recipients?.length) await root.async.vouch(recipients, level, compartments);
}
