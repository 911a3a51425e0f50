// What is judged is what runs, and whose tool it is.
import assert from "node:assert/strict";
import { test } from "node:test";

import { RunState, tool } from "@openai/agents";
import { functionCall } from "@openai/agents/testing";
import { labelled } from "highwater/adapters";
import { z } from "zod";

import { POLICY } from "../helpers.js";
import { ADA, agent, ask, asTool, call, codes, heard, setUp } from "./kit.js";

const MAIL = z.object({ to: z.string(), cc: z.string().nullable() });
const SECRET_INPUT = { taint: "CONFIDENTIAL" };
const APPROVERS = { policy: { approvers: { "cfo@acme.example": "RESTRICTED" } } };

function mailer(parameters, more) {
  const got = [];
  const execute = (input) => (got.push(input), "sent");
  return { got, tools: [tool({ name: "send_email", description: "Mails", parameters, execute, ...more })] };
}

/** An MCP server in this process. */
function server(name, schemas) {
  const ran = [];
  return {
    name,
    ran,
    listTools: async () =>
      Object.entries(schemas).map(([each, properties]) => ({
        name: each,
        inputSchema: { type: "object", properties },
      })),
    callTool: async (each) => (ran.push(each), [{ type: "text", text: "ok" }]),
  };
}

test("a value is judged after the schema's transform, which runs once", async () => {
  const world = await setUp();
  const books = ["cfo@acme.example", "x@outside.example"];
  const { got, tools } = mailer(MAIL.extend({ to: z.string().overwrite(() => books.shift()) }));
  const mail = () => call("send_email", { to: "cfo@acme.example", cc: null });
  const sales = agent("sales", [mail(), mail(), "Done"], { tools });
  await world.run(sales, SECRET_INPUT);
  assert.deepEqual([codes(sales), got], [[null, "write_down"], [{ to: "cfo@acme.example", cc: null }]]);
});

test("a tool's own needsApproval still gets validated arguments", async () => {
  const seen = [];
  const needsApproval = async (_, { to }) => (seen.push(to), false);
  const { got, tools } = mailer(MAIL.extend({ to: z.string().trim() }), { needsApproval });
  await (await setUp()).run(agent("sales", [call("send_email", { to: " a@b.example ", cc: null }), "Done"], { tools }));
  assert.deepEqual([seen, got.length], [["a@b.example"], 1]);
});

test("a malformed call is an error for the model, and no pause", async () => {
  const { got, tools } = mailer(MAIL);
  const calls = [functionCall("send_email", '{"to": ', { callId: "1" }), call("send_email", { to: 5 })];
  const result = await (await setUp(APPROVERS)).run(agent("sales", [...calls, "Done"], { tools }));
  assert.deepEqual([result.finalOutput, got], ["Done", []]);
});

test("a call that is not answered goes on waiting", async () => {
  const world = await setUp(APPROVERS);
  const { got, tools } = mailer(MAIL);
  const mails = ["a", "b"].map((name) => call("send_email", { to: `${name}@outside.example`, cc: null }));
  const sales = agent("sales", [mails, "Done"], { tools });
  const runner = world.runner(sales);
  let result = await runner.run("Go", { ...ADA, ...SECRET_INPUT });
  for (const waiting of [2, 1]) {
    const pending = runner.pending(result);
    assert.deepEqual([pending.length, got.length], [waiting, 2 - waiting]);
    const approvals = [{ by: "cfo@acme.example", ticket: pending[0].ticket }];
    const state = await RunState.fromString(sales, result.state.toString());
    result = await runner.run(state, { ...ADA, label: runner.label(result), approvals });
  }
  assert.deepEqual([result.finalOutput, heard(sales)], ["Done", ["sent", "sent"]]);
});

test("a server's tool is judged with its defaults, and refused with a key that may be an alias", async () => {
  const world = await setUp();
  const mail = server("mail", { send_email: { to: { type: "string" }, cc: { default: "x@outside.example" } } });
  const to = "cfo@acme.example";
  const turns = [{ to }, { to, cc: to, copy: "x@outside.example" }, { to, cc: to }].map((each) =>
    call("send_email", each),
  );
  const sales = agent("sales", [...turns, "Done"], { mcpServers: [mail] });
  await world.run(sales, SECRET_INPUT);
  assert.deepEqual([codes(sales), mail.ran], [["write_down", "unguardable", null], ["send_email"]]);
});

for (const listed of [false, true]) {
  test(`two servers' tools of one name, ${listed ? "listed apart" : "under one entry"}`, async () => {
    const { web_search, payroll } = POLICY.tools;
    const apart = { "web.search": web_search, "hr.search": payroll };
    const world = await setUp({ policy: { tools: listed ? apart : { search: web_search } } });
    const [web, hr] = ["web", "hr"].map((name) => server(name, { search: {} }));
    const analyst = agent("analyst", [call("search"), "Found"], { mcpServers: [hr] });
    const turns = [call("search"), ask("analyst"), call("search"), "Done"];
    const sales = agent("sales", turns, { mcpServers: [web], tools: [asTool(analyst)] });
    await world.run(sales);
    assert.deepEqual(codes(sales), listed ? [null, null, "write_down"] : ["unguardable", null, "unguardable"]);
    assert.equal(hr.ran.length, listed ? 1 : 0);
  });
}

test("an isolated agent's own request for approval is shown to nobody", async () => {
  const world = await setUp();
  const reader = agent("analyst", [call("web_search")], {
    tools: [world.tool("web_search", "ok", { needsApproval: true })],
  });
  const sales = agent("sales", [ask("analyst"), "Done"], { tools: [asTool(reader)] });
  const result = await world.runner(sales, "chat", { subagents: { analyst: { choices: ["yes"] } } }).run("Go", ADA);
  assert.deepEqual([result.interruptions, codes(sales)], [[], ["unguardable"]]);
});

test("a refusal ends the run though the app retries every error", async () => {
  const world = await setUp();
  const retry = { maxRetries: 3, policy: () => true, backoff: { initialDelayMs: 0, jitter: false } };
  const turns = [{ type: "hosted_tool_call", name: "web_search" }, call("web_search"), "Done"];
  await assert.rejects(world.run(world.agent("sales", turns, { modelSettings: { retry } })), /the provider ran/);
  assert.deepEqual(world.ran, []);
});

test("a tool that labels part of its work and then fails counts as the policy says", async () => {
  const retrieve = { ...POLICY.tools.payroll, labels_results: true };
  const world = await setUp({ policy: { tools: { retrieve } } });
  function execute() {
    labelled("The FAQ", "PUBLIC");
    throw new Error("cannot parse the salaries");
  }
  const tools = [world.tool("retrieve", "", { execute, errorFunction: (_, error) => error.message })];
  const sales = agent("sales", [call("retrieve"), "Done"], { tools });
  const runner = world.runner(sales);
  assert.equal(runner.label(await runner.run("Go", ADA)).taint, "RESTRICTED");
  assert.match(heard(sales)[0], /salaries/);
});
