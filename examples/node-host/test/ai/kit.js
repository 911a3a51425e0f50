// Real AI SDK agents on scripted models, and tools that record being run.
import { tool, ToolLoopAgent } from "ai";
import { GuardedAgent } from "highwater/ai";
import { z } from "zod";

import { makeGuard } from "../helpers.js";
import { resultsIn, scripted } from "./model.js";

export const GO = { prompt: "Go", user: "ada", conversation: "c1" };
export const MAIL = z.object({ to: z.string(), cc: z.string().optional() });
export const APPROVERS = { policy: { approvers: { "cfo@acme.example": "RESTRICTED" } } };

export const call = (name, args) => ({ id: crypto.randomUUID(), name, args });

/** The results in the last request to each agent's model. */
const results = new WeakMap();
export const heard = (who) => results.get(who).map(([, text]) => /Denied by policy \((\w+)\)/.exec(text)?.[1] ?? text);

/** A turn is text, a call, a list of calls, or a function of the request. */
export function agent(id, turns, tools, settings) {
  const model = scripted((request) => {
    results.set(made, resultsIn(request.prompt));
    const turn = turns.shift();
    if (typeof turn === "function") return turn(request);
    return typeof turn === "string" ? { chunks: [turn] } : { calls: [turn].flat() };
  });
  const made = new ToolLoopAgent({ id, model, tools, onError() {}, ...settings });
  return made;
}

export const asks = (callee) =>
  tool({ inputSchema: z.object({}), execute: async () => (await callee.generate({ prompt: "Help" })).text });

export async function setUp(options) {
  const guard = await makeGuard(options);
  const ran = [];
  const make = (name, inputSchema = z.object({}), more = {}) =>
    tool({ inputSchema, execute: () => (ran.push(name), "ok"), ...more });
  return {
    guard,
    ran,
    make,
    tools: { crm_query: make("crm_query"), web_search: make("web_search"), send_email: make("send_email", MAIL) },
    guarded: (root, more) => new GuardedAgent(guard, root, { channel: "chat", ...more }),
    isOpen: () => guard.conversations().some(({ live }) => live),
  };
}

export async function collect(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}
