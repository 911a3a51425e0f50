import type { Run } from "../adapter/run.js";
import type { StoredLabel } from "../adapter/stored.js";

/** The label of all that has left a run so far. */
export class Labels {
  latest: StoredLabel;
  readonly #run: Run;
  readonly #onLabel: ((label: StoredLabel) => unknown) | undefined;
  #told: string | undefined;

  constructor(run: Run, onLabel: ((label: StoredLabel) => unknown) | undefined) {
    this.#run = run;
    this.#onLabel = onLabel;
    this.latest = run.label();
  }

  /** Before something leaves. `waiting` has the ids of the calls at which the run has paused. */
  async update(waiting: string[]): Promise<void> {
    const run = this.#run;
    const pending = waiting.flatMap((id) => run.frame.pending(id));
    this.latest = waiting.length > 0 ? run.pausedLabel(pending, { waiting }) : run.label();
    const text = this.#onLabel && JSON.stringify(this.latest);
    if (text === this.#told) return;
    await this.#onLabel?.(structuredClone(this.latest));
    this.#told = text;
  }
}
