// Runs that stop for an approval.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { MemorySession, RunState } from "@openai/agents";

import { POLICY } from "../helpers.js";
import * as chain from "./chain.js";
import { ADA, agent, ask, asTool, call, codes, heard, rejects, SECRET, setUp, to } from "./kit.js";

const WAITS = { needsApproval: true };

async function resume(runner, root, result, { approve = true, session } = {}) {
  const state = await RunState.fromString(root, result.state.toString());
  if (approve) for (const item of state.getInterruptions()) state.approve(item);
  return runner.run(state, { ...ADA, session, label: JSON.parse(JSON.stringify(runner.label(result))) });
}

test("taint, depth and results survive in a new process", async () => {
  const world = await setUp();
  const input = await chain.interrupt(world);
  assert.equal(world.isOpen(), false);
  assert.deepEqual(
    JSON.parse(execFileSync(process.execPath, [fileURLToPath(new URL("chain.js", import.meta.url))], { input })),
    {
      ran: ["send_email"],
      d: ["sent", "write_down", "depth"],
      b: ["d's answer", "write_down"],
      output: "b's answer",
      label: { version: 2, user: "ada", taint: "CONFIDENTIAL", label: { level: "CONFIDENTIAL" }, chain: ["a", "b"] },
    },
  );
});

for (const revoked of "abcd") {
  test(`revoking ${revoked} during the wait stops the resume`, async () => {
    const world = await setUp();
    const saved = await chain.interrupt(world);
    world.guard.revoke(revoked);
    await rejects("cert_revoked", chain.resume(world, saved));
    assert.deepEqual([world.ran, world.isOpen()], [["crm_query"], false]);
  });
}

for (const tightened of [false, true]) {
  test(`a waiting call is judged as written, under ${tightened ? "a tighter" : "the same"} policy`, async () => {
    const [world, session] = [await setUp(), new MemorySession()];
    const tools = [world.tool("payroll"), world.tool("web_search", "ok", WAITS)];
    const sales = agent("sales", [[call("payroll"), call("web_search")], call("web_search"), "Done"], { tools });
    const runner = world.runner(sales);
    const result = await runner.run("Go", { ...ADA, session });
    if (tightened) world.guard.configure({ ...POLICY, tools: { payroll: POLICY.tools.payroll } });
    await resume(runner, sales, await resume(runner, sales, result, { session }), { session });
    assert.deepEqual(codes(sales), tightened ? [null, "unknown_tool", "unknown_tool"] : [null, null, "write_down"]);
  });
}

test("a sibling's read does not cost a waiting callee its result", async () => {
  const world = await setUp();
  const intern = agent("intern", [call("web_search"), "Found"], { tools: [world.tool("web_search", "ok", WAITS)] });
  const callees = [world.agent("analyst", [call("payroll"), SECRET]), intern];
  const sales = world.agent("sales", [[ask("analyst"), ask("intern")], call("crm_query"), "Done"], { callees });
  const runner = world.runner(sales);
  await resume(runner, sales, await resume(runner, sales, await runner.run("Go", ADA), { approve: false }));
  assert.deepEqual([...heard(sales).slice(0, 2), codes(sales)[2]], [SECRET, "Found", "write_down"]);
  assert.deepEqual(world.ran, ["payroll", "web_search"]);
});

for (const waiting of ["the callee", "its tool"]) {
  test(`taint given on a resume reaches a callee when ${waiting} waits`, async () => {
    const world = await setUp();
    const tools = [world.tool("crm_query", "ok", WAITS), world.tool("web_search")];
    const first = waiting === "its tool" ? [call("crm_query")] : [];
    const analyst = agent("analyst", [...first, call("web_search"), "Found"], { tools });
    const sales = agent("sales", [ask("analyst"), "Done"], {
      tools: [asTool(analyst, { needsApproval: waiting === "the callee" })],
    });
    const runner = world.runner(sales);
    const result = await runner.run("Go", ADA);
    result.state.approve(result.interruptions[0]);
    await runner.run(result.state, { ...ADA, label: runner.label(result), taint: "RESTRICTED" });
    assert.match(heard(analyst).at(-1), /write_down.*taint RESTRICTED/);
    assert.ok(!world.ran.includes("web_search"));
  });
}

test("taint given on one resume reaches a callee that starts on the next", async () => {
  const world = await setUp();
  const analyst = world.agent("analyst", [call("web_search"), "Found"]);
  const tools = [world.tool("crm_query", "ok", WAITS), asTool(analyst, WAITS)];
  const sales = agent("sales", [[call("crm_query"), ask("analyst")], "Done"], { tools });
  const runner = world.runner(sales);
  const first = await runner.run("Go", ADA);
  first.state.approve(first.interruptions.find((item) => item.name === "crm_query"));
  await resume(
    runner,
    sales,
    await runner.run(first.state, { ...ADA, label: runner.label(first), taint: "RESTRICTED" }),
  );
  assert.match(heard(analyst).at(-1), /write_down.*taint RESTRICTED/);
});

for (const receiver of ["intern", "billing"]) {
  test(`a callee and a hand-off to ${receiver} that wait are still guarded`, async () => {
    const [world, session] = [await setUp(), new MemorySession()];
    const tools = [asTool(world.agent("analyst", [call("payroll"), SECRET]), WAITS)];
    const next = world.agent(receiver, [call("web_search"), "Done"]);
    const sales = agent("sales", [[ask("analyst"), to(receiver)], "Done"], { tools, handoffs: [next] });
    const runner = world.runner(sales);
    await resume(runner, sales, await runner.run("Go", { ...ADA, session }), { session });
    if (receiver === "intern") assert.deepEqual(codes(sales), [null, "ceiling"]);
    else assert.deepEqual(codes(next), [null, null, "write_down"]);
    const stored = await session.getItems();
    assert.equal(
      stored.filter((item) => item.output?.text === SECRET && item.highwater.taint === "RESTRICTED").length,
      1,
    );
  });
}

test("a stream resumes with a streaming callee", async () => {
  const world = await setUp();
  const analyst = agent("analyst", [call("payroll"), "Read"], { tools: [world.tool("payroll", SECRET, WAITS)] });
  const sales = world.agent("sales", [ask("analyst"), call("web_search"), "Done"], {
    tools: [asTool(analyst, { onStream() {} })],
  });
  const runner = world.runner(sales);
  const first = runner.stream("Go", ADA);
  for await (const event of first) assert.ok(event.type);
  first.result.state.approve(first.result.interruptions[0]);
  for await (const event of runner.stream(first.result.state, { ...ADA, label: runner.label(first.result) }))
    assert.ok(event.type);
  assert.deepEqual([heard(sales)[0], codes(sales)[1]], ["Read", "write_down"]);
});

test("a state needs its own label", async () => {
  const world = await setUp();
  const runner = world.runner(
    agent("sales", [call("payroll"), call("payroll")], { tools: [world.tool("payroll", "", WAITS)] }),
  );
  const [one, two] = [await runner.run("One", ADA), await runner.run("Two", ADA)];
  for (const label of [undefined, runner.label(one)])
    await assert.rejects(runner.run(two.state, { ...ADA, label }), /needs the option label/);
});

test("a label from before a partial approval is refused", async () => {
  const world = await setUp();
  const tools = [asTool(world.agent("analyst", [call("payroll"), SECRET]), WAITS), world.tool("web_search", "", WAITS)];
  const sales = agent("sales", [[ask("analyst"), call("web_search")], SECRET], { tools });
  const runner = world.runner(sales);
  const first = await runner.run("Go", ADA);
  const label = runner.label(first);
  first.state.approve(first.interruptions.find((item) => item.name === "analyst"));
  const second = await runner.run(first.state, { ...ADA, label });
  await assert.rejects(runner.run(second.state, { ...ADA, label }), /needs the option label/);
  assert.equal(runner.label(await resume(runner, sales, second)).taint, "RESTRICTED");
});

test("a request for approval is output", async () => {
  const world = await setUp();
  const tools = [world.tool("crm_query"), world.tool("send_email", "sent", WAITS)];
  const sales = agent("sales", [call("crm_query"), call("send_email", { body: SECRET })], { tools });
  await rejects("write_down", world.runner(sales, "blog").run("Go", ADA));
});
