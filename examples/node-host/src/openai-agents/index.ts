// Guards an app built on the OpenAI Agents SDK.
export type { StoredLabel as Label } from "../adapter/stored.js";
export { GuardedRunner, type GuardedRunnerOptions, type GuardedRunOptions, type GuardedStream } from "./runner.js";
