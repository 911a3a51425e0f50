// What both entry points export.
export type { OpenOptions } from "./core.js";
export type { Certificate, ChainRecord, Check, Policy } from "./documents.js";
export { Denied, Unguardable } from "./errors.js";
export { highest, Level } from "./level.js";
export type { InvokeOptions, Session, ToolCall } from "./session.js";
