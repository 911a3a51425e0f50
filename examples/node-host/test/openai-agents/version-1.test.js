// What release 247d12c stored: a session, and two paused runs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { MemorySession, RunState } from "@openai/agents";

import { POLICY } from "../helpers.js";
import * as chain from "./chain.js";
import { ADA, agent, call, codes, rejects, setUp } from "./kit.js";

const STORED = JSON.parse(readFileSync(new URL("../testdata/openai-agents-v1.json", import.meta.url), "utf8"));
const session = () => new MemorySession({ initialItems: STORED.items });

test("a session opens whole, at its level, for its user only", async () => {
  const world = await setUp();
  const sales = world.agent("sales", [call("web_search"), "Done"]);
  const runner = world.runner(sales);
  const result = await runner.run("Go", { ...ADA, session: session() });
  assert.deepEqual([codes(sales), runner.label(result).label], [[null, "write_down"], { level: "CONFIDENTIAL" }]);
  await rejects("conversation_conflict", runner.run("Go", { ...ADA, user: "eve", session: session() }));
});

test("under a policy that uses trust, it is untrusted", async () => {
  const crm_query = { ...POLICY.tools.crm_query, needs_trust: true };
  const world = await setUp({ policy: { tools: { ...POLICY.tools, crm_query }, unlabelled: { shared: true } } });
  const sales = world.agent("sales", [call("crm_query"), "Done"]);
  await world.run(sales, { session: session() });
  assert.deepEqual(codes(sales), [null, "untrusted"]);
});

test("a run that paused beneath a subagent and two hand-offs goes on", async () => {
  const { ran, d, output } = await chain.resume(await setUp(), JSON.stringify(STORED.chain));
  assert.deepEqual([ran, d, output], [["send_email"], ["sent", "write_down", "depth"], "b's answer"]);
});

test("a waiting call is still judged without its sibling's read", async () => {
  const world = await setUp();
  const tools = [world.tool("crm_query"), world.tool("send_email", "sent", { needsApproval: true })];
  const sales = agent("sales", ["Done"], { tools });
  const runner = world.runner(sales);
  const state = await RunState.fromString(sales, STORED.turn.state);
  state.approve(state.getInterruptions()[0]);
  const result = await runner.run(state, { ...ADA, label: STORED.turn.label });
  assert.deepEqual([world.ran, runner.label(result).taint], [["send_email"], "CONFIDENTIAL"]);
});
