// Guards an app built on the Vercel AI SDK.
export { GuardedAgent, type GuardedAgentOptions, type GuardedCallOptions } from "./agent.js";
