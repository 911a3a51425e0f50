// What both entry points export.
export type { Approval } from "./approvals.js";
export type { ToolCall, ToolOptions } from "./calls.js";
export type { OpenOptions } from "./core.js";
export type { Certificate, ChainRecord, Check, Policy } from "./documents.js";
export { Denied, Unguardable } from "./errors.js";
export type { ListedConversation } from "./kept.js";
export type { Label } from "./label.js";
export { highest, Level } from "./level.js";
export type { Decision } from "./monitor.js";
export type { InvokeOptions, OutputOptions, Session } from "./session.js";
