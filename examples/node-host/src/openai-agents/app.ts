import { Unguardable } from "../errors.js";
import type { Guard } from "../guard.js";
import { highest, Level } from "../level.js";

/** What all runs of one guarded app have in common. */
export class App {
  readonly guard: Guard;
  readonly channel: string;
  readonly #ids: Map<string, string>;
  readonly #unlabelled: Level | undefined;

  constructor(guard: Guard, channel: string, ids: Record<string, string> = {}, unlabelled?: Level) {
    this.guard = guard;
    this.channel = channel;
    this.#ids = new Map(Object.entries(ids));
    this.#unlabelled = unlabelled === undefined ? undefined : highest(unlabelled);
  }

  /** The certificate id of the SDK agent with this name. */
  idOf(name: string): string {
    return this.#ids.get(name) ?? name;
  }

  /** Throws Unguardable if there are problems. An observe-only guard just warns. */
  refuse(problems: Iterable<string>): void {
    const message = [...problems].join("; ");
    if (message === "") return;
    const { warn } = this.guard["context"].monitor;
    if (this.guard.observeOnly) return warn(`HIGHWATER OBSERVE-ONLY, NOT BLOCKED: cannot guard: ${message}`);
    // Inside a tool the SDK swallows the error, which would leave no trace.
    warn(`Highwater cannot guard: ${message}`);
    throw new Unguardable(message);
  }

  /** The level of history that came with no label. Nothing missing means PUBLIC. */
  levelOfUnlabelled(what: string): Level {
    if (this.#unlabelled) return this.#unlabelled;
    this.refuse([
      `${what} has no stored taint: pass the label of the run that wrote it, or say what such history counts as with the option unlabelled`,
    ]);
    return Level.RESTRICTED;
  }
}

/** A name as messages show it. */
export const quoted = (name: string): string => JSON.stringify(name);
