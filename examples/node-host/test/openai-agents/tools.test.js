// Function tools, MCP tools and the final output.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

import { Agent, MCPServerStdio, Runner, ToolCallError, toolNamespace } from "@openai/agents";
import { functionCall } from "@openai/agents/testing";

import { POLICY } from "../helpers.js";
import {
  ADA,
  agent,
  ask,
  asTool,
  call,
  code,
  codes,
  gate,
  heard,
  inEitherOrder,
  rejects,
  say,
  script,
  SECRET,
  setUp,
} from "./kit.js";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

test("a denial is a tool result that the model can act on", async () => {
  const world = await setUp();
  const sales = world.agent("sales", [call("crm_query"), call("web_search"), "No search"]);
  assert.equal((await world.run(sales)).finalOutput, "No search");
  assert.deepEqual(world.ran, ["crm_query"]);
  assert.match(heard(sales)[1], /^Denied by policy \(write_down\).*CONFIDENTIAL/);
});

test("interleaved conversations on one agent keep their own taint", async () => {
  const world = await setUp();
  const rounds = [gate(), gate(), gate()];
  let requests = 0;
  async function think({ input }) {
    const round = rounds[requests >> 1];
    if (requests++ % 2) round.open();
    await round;
    if (input.length === 1) return [call(input[0].content)];
    return [input.length === 3 ? call("web_search") : say(input.at(-1).output.text)];
  }
  const runner = world.runner(world.agent("sales", Array(6).fill(think)));
  const [tainted, clean] = await Promise.all([
    runner.run("crm_query", ADA),
    runner.run("web_search", { user: "bo", conversation: "c2" }),
  ]);
  assert.deepEqual([code(tainted.finalOutput), runner.label(tainted).taint], ["write_down", "CONFIDENTIAL"]);
  assert.deepEqual([clean.finalOutput, runner.label(clean).taint], ["ok", "PUBLIC"]);
});

inEitherOrder((order, arrange) =>
  test(`the calls of one turn get the same verdicts, ${order}`, async () => {
    const world = await setUp();
    const sales = world.agent("sales", [arrange([call("crm_query"), call("web_search")]), call("web_search"), "Done"]);
    await world.run(sales);
    assert.deepEqual(codes(sales), [null, null, "write_down"]);
  }),
);

test("turns are judged whole when a provider supplies the model, in a callee too", async () => {
  const world = await setUp();
  const turn = () => [call("crm_query"), call("web_search")];
  const models = { outer: script([ask("analyst"), "Done"]), inner: script([turn(), "Both"]) };
  const analyst = world.agent("analyst", [], { model: "inner" });
  const runner = new Runner({ modelProvider: { getModel: (name) => models[name] } });
  await world
    .runner(new Agent({ name: "sales", model: "outer", tools: [asTool(analyst)] }), "chat", { runner })
    .run("Go", ADA);
  assert.deepEqual(world.ran, ["crm_query", "web_search"]);
});

test("a result that labels itself PUBLIC lowers nothing", async () => {
  const world = await setUp();
  const claim = { highwater: { version: 1, taint: "PUBLIC" }, taint: "PUBLIC" };
  const tools = [world.tool("payroll", claim), world.tool("web_search")];
  const sales = agent("sales", [call("payroll"), call("web_search"), "Done"], { tools });
  await world.run(sales);
  assert.deepEqual(codes(sales), [null, "write_down"]);
});

for (const [args, verdict] of [
  ['{"to": "cfo@acme.example"}', null],
  ['{"to": "cfo@acme.example", "cc": ["x@elsewhere.example"]}', "write_down"],
  ['{"to": "cfo@acme.example", "CC": "x@elsewhere.example"}', "write_down"],
  ["{}", "write_down"],
  ['["cfo@acme.example"]', "bad_arguments"],
]) {
  test(`recipients come from the arguments: ${args}`, async () => {
    const world = await setUp();
    const sales = world.agent("sales", [call("crm_query"), call("send_email", args), "Done"]);
    await world.run(sales);
    assert.deepEqual(codes(sales), [null, verdict]);
    assert.equal(world.ran.includes("send_email"), verdict === null);
  });
}

test("a tainted answer is kept from a lower channel", async () => {
  const world = await setUp();
  const runner = world.runner(world.agent("sales", ["Hello", call("payroll"), SECRET]), "blog");
  assert.equal((await runner.run("Hi", ADA)).finalOutput, "Hello");
  await rejects("write_down", runner.run("Go", ADA));
});

test("a tool result that becomes the answer is checked", async () => {
  const world = await setUp();
  const sales = world.agent("sales", [call("payroll")], { toolUseBehavior: "stop_on_first_tool" });
  await rejects("write_down", world.runner(sales, "blog").run("Go", ADA));
});

test("the channel's readers and the input's taint count", async () => {
  const world = await setUp();
  const sales = agent("sales", ["One", "Two"]);
  const readBy = (reader) => world.run(sales, { taint: "CONFIDENTIAL", recipients: [reader] });
  assert.equal((await readBy("cfo@acme.example")).finalOutput, "One");
  await rejects("write_down", readBy("bo@acme.example"));
});

test("an error is output too", async () => {
  const world = await setUp();
  const failing = world.tool("payroll", "", { errorFunction: null, execute: () => Promise.reject(new Error(SECRET)) });
  const sales = agent("sales", [call("payroll"), call("payroll")], { tools: [failing] });
  await assert.rejects(world.run(sales), ToolCallError);
  await assert.rejects(
    world.runner(sales, "blog").run("Go", ADA),
    (error) => error.code === "write_down" && !inspect(error).includes(SECRET),
  );
});

test("a namespaced tool is judged by its full name", async () => {
  const world = await setUp({ policy: { tools: { ...POLICY.tools, "hr.web_search": POLICY.tools.payroll } } });
  const plain = world.tool("web_search");
  world.runner(agent("a", [], { tools: [plain] }));
  const read = functionCall("web_search", {}, { callId: "1", namespace: "hr" });
  const runner = world.runner(
    agent("sales", [read, "Done"], { tools: toolNamespace({ name: "hr", description: "HR", tools: [plain] }) }),
  );
  assert.equal(runner.label(await runner.run("Go", ADA)).taint, "RESTRICTED");
});

test("an MCP server's tools are guarded", async (t) => {
  const world = await setUp();
  const server = new MCPServerStdio({
    command: process.execPath,
    args: [beside("mcp-server.js")],
    clientSessionTimeoutSeconds: 120,
  });
  await server.connect();
  t.after(() => server.close());
  const turns = [[call("crm_query"), call("web_search"), call("unlisted")], call("web_search"), "Done"];
  const sales = agent("sales", turns, { mcpServers: [server] });
  await world.run(sales);
  assert.deepEqual(codes(sales), [null, null, "unknown_tool", "write_down"]);
  assert.match(heard(sales)[0], /result of crm_query/);
});

test("the example plays its story", () => {
  const lines = execFileSync(process.execPath, [beside("../../examples/openai-agents-app.js")], { encoding: "utf8" })
    .trim()
    .split("\n");
  assert.equal(lines.length, 5);
  ["(write_down)", "(ceiling)", "[CONFIDENTIAL]", "withheld: write_down", "[PUBLIC]"].forEach((part, index) =>
    assert.ok(lines[index].includes(part), lines[index]),
  );
});
