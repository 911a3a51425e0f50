// What the running code works for.
import { AsyncLocalStorage } from "node:async_hooks";

import type { Label } from "../label.js";
import type { Frame } from "./frame.js";

interface Current {
  frame?: Frame;
  /** Inside a tool: the labels that it has given its result. */
  labels?: Label[];
}

/** There is only one, since before Node 24 each slows every promise of the process. */
export const current = new AsyncLocalStorage<Current | undefined>();

export const currentFrame = (): Frame | undefined => current.getStore()?.frame;

export const insideARun = (): boolean => currentFrame()?.ended === false;
