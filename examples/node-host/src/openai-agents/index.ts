// Guards an app built on the OpenAI Agents SDK.
export type { Label } from "./history.js";
export { GuardedRunner, type GuardedRunnerOptions, type GuardedRunOptions, type GuardedStream } from "./runner.js";
