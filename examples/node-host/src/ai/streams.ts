// What the guard does to a stream's parts, before the app's own transforms and callbacks see them.
import type { StreamTextTransform, TextStreamPart, ToolSet } from "ai";

import type { Run } from "../adapter/run.js";
import type { Labels } from "./labels.js";
import { isPause, isWaiting, requestFor } from "./pauses.js";

export type Part = TextStreamPart<ToolSet>;

/** A stream that ends on any other part was one attempt of several. */
const LAST_PARTS = ["finish", "error", "abort"];

const orRequest = (part: Part): Part => (isPause(part) ? requestFor(part) : part);

/** For a subagent's stream, which only its tool reads. */
export const pausing = () =>
  new TransformStream<Part, Part>({ transform: (part, out) => out.enqueue(orRequest(part)) });

/** A reader that gives up tells the SDK's stream nothing, so only this ends its run. */
const abandoned = new FinalizationRegistry<Run>((run) => void run.close());

/** Stands between a streamed run and its reader, and closes the run however the stream ends. */
export class Gate {
  readonly #run: Run;
  readonly #labels: Labels;
  readonly #theirs: AbortSignal | undefined;
  readonly #stop = new AbortController();
  readonly #waiting: string[] = [];

  constructor(run: Run, labels: Labels, signal: AbortSignal | undefined) {
    this.#run = run;
    this.#labels = labels;
    this.#theirs = signal;
    abandoned.register(this, run);
    if (signal?.aborted) this.#abort();
    else signal?.addEventListener("abort", this.#abort);
  }

  /** Stops the model and the tools. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Whether the part leaves or is dropped. Rejects if it is denied. */
  async pass(part: Part): Promise<boolean> {
    if (part.type === "start") return true; // it says nothing
    try {
      if (!this.signal.aborted) await this.#run.frame.speak(true);
      if (part.type === "tool-approval-request" && isWaiting(part)) this.#waiting.push(part.toolCall.toolCallId);
      if (!this.signal.aborted) await this.#labels.update(part.type === "finish" ? this.#waiting : []);
    } catch (error) {
      if (!this.signal.aborted) throw error;
    }
    return !this.signal.aborted || part.type === "abort";
  }

  /** Ends the run, and gives what to throw in place of the error. */
  async fail(error: unknown): Promise<unknown> {
    if (!this.signal.aborted) this.#stop.abort(await this.#run.cleared(error));
    await this.end();
    return this.signal.reason;
  }

  end(): Promise<void> {
    this.#theirs?.removeEventListener("abort", this.#abort);
    return this.#run.close();
  }

  readonly #abort = (): void => {
    this.#stop.abort(this.#theirs?.reason);
    void this.end();
  };
}

/** The gate, and behind it the app's transforms. One that stops the stream cuts off its last part. */
export function behind(gate: Gate, theirs: StreamTextTransform<ToolSet>[]): StreamTextTransform<ToolSet>[] {
  let isStopped = false;
  const noting: typeof theirs = theirs.map((transform) => (options) => {
    const stopStream = (): void => {
      isStopped = true;
      options.stopStream();
    };
    return transform({ ...options, stopStream });
  });
  return [() => gated(gate, () => isStopped), ...noting];
}

/** A TransformStream would pass on an error from upstream unseen, and errors can quote what was read. */
function gated(gate: Gate, isStopped: () => boolean): TransformStream<Part, Part> {
  const { readable, writable } = new TransformStream<Part, Part>();
  const reader = readable.getReader();
  let last = "";
  const source: UnderlyingDefaultSource<Part> = {
    async pull(controller) {
      try {
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          const part = orRequest(next.value);
          last = part.type;
          if (await gate.pass(part)) return controller.enqueue(part);
        }
        if (LAST_PARTS.includes(last) || isStopped()) await gate.end();
        controller.close();
      } catch (error) {
        throw await gate.fail(error);
      }
    },
    async cancel(reason) {
      await gate.fail(reason);
    },
  };
  return { writable, readable: new ReadableStream(source, { highWaterMark: 0 }) };
}
