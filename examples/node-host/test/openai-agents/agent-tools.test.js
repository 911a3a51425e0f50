// Agents called as tools.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { ADA, ask, asTool, call, codes, gate, hang, heard, inEitherOrder, say, SECRET, setUp, to } from "./kit.js";

test("a callee starts with its caller's taint", async () => {
  const world = await setUp();
  const analyst = world.agent("analyst", [call("web_search"), "No search"]);
  const sales = world.agent("sales", [call("crm_query"), ask("analyst"), "Done"], { callees: [analyst] });
  await world.run(sales);
  assert.deepEqual(codes(analyst), ["write_down"]);
  assert.equal(heard(sales)[1], "No search");
});

for (const ending of ["answers", "throws", "times out", "is cancelled"]) {
  test(`a callee that reads and then ${ending} taints its caller`, async () => {
    const world = await setUp();
    const cancel = new AbortController();
    const lastTurn = {
      answers: SECRET,
      throws: new Error(SECRET),
      "times out": () => gate(), // deaf to its signal, so the callee never returns
      "is cancelled": (request) => Promise.all([hang(request), cancel.abort()]),
    }[ending];
    const tool = asTool(world.agent("analyst", [call("payroll"), lastTurn]), { runOptions: { signal: cancel.signal } });
    if (ending === "times out") tool.timeoutMs = 1500;
    const sales = world.agent("sales", [ask("analyst"), call("web_search"), "Done"], { tools: [tool] });
    const runner = world.runner(sales);
    assert.equal(runner.label(await runner.run("Go", ADA)).taint, "RESTRICTED");
    assert.deepEqual(world.ran, ["payroll"]);
    assert.deepEqual(codes(sales), [null, "write_down"]);
  });
}

test("cancelling the whole run taints the root", async () => {
  const world = await setUp();
  const [cancel, cancelled] = [new AbortController(), gate()];
  const analyst = world.agent("analyst", [call("payroll"), (request) => Promise.all([hang(request), cancel.abort()])]);
  const firstTurn = ({ input }) =>
    input[0].content === "Wait" ? cancelled.then(() => [call("web_search")]) : [ask("analyst")];
  const sales = world.agent("sales", [firstTurn, firstTurn, "Done"], { callees: [analyst] });
  const other = world.runner(sales).run("Wait", ADA);
  await assert.rejects(world.run(sales, { signal: cancel.signal }), { name: "AbortError" });
  cancelled.open();
  await other;
  assert.deepEqual(codes(sales), ["write_down"]);
});

for (const first of ["a", "b"]) {
  test(`the caller keeps the higher taint when ${first} finishes first`, async () => {
    const world = await setUp();
    const finished = gate();
    async function answer(name) {
      if (name !== first) await finished.then(() => sleep(50));
      finished.open();
      return [say(name)];
    }
    const callees = [
      world.agent("a", [call("payroll"), () => answer("a")]),
      world.agent("b", [call("crm_query"), () => answer("b")]),
    ];
    const sales = world.agent("sales", [[ask("a"), ask("b")], call("crm_query"), "Done"], { callees });
    await world.run(sales);
    assert.deepEqual(heard(sales).slice(0, 2), ["a", "b"]);
    assert.match(heard(sales)[2], /write_down.*RESTRICTED/);
  });
}

inEitherOrder((order, arrange) => {
  test(`callees run one by one get the same verdicts, ${order}`, async () => {
    const world = await setUp();
    const callees = [world.agent("a", [call("payroll"), "Read"]), world.agent("intern", ["Hello"])];
    const sales = world.agent("sales", [arrange([ask("a"), ask("intern")]), "Done"], { callees });
    await world.run(sales, { toolExecution: { maxFunctionToolConcurrency: 1 } });
    assert.deepEqual(arrange(heard(sales)), ["Read", "Hello"]);
  });

  test(`a turn's reads come before its invocations, ${order}`, async () => {
    const world = await setUp();
    const intern = world.agent("intern");
    const sales = world.agent("sales", [arrange([ask("intern"), call("crm_query")]), "Done"], { callees: [intern] });
    await world.run(sales);
    assert.deepEqual(arrange(codes(sales)), ["ceiling", null]);
    assert.equal(intern.model.calls.length, 0);
  });
});

test("depth and cycles are caught in middle agents", async () => {
  const world = await setUp();
  const d = world.agent("d", [[ask("e"), ask("a")], to("b"), "d"], { callees: [world.agent("e")] });
  const c = world.agent("c", [ask("d"), "c"], { callees: [d] });
  const b = world.agent("b", [ask("c"), "b"], { callees: [c] });
  const a = world.agent("a", [ask("b"), "a"], { callees: [b] });
  d.tools.push(asTool(a));
  d.handoffs.push(b);
  await world.run(a);
  assert.deepEqual(codes(d), ["depth", "cycle", "cycle"]);
});

for (const revoked of ["analyst", "billing"]) {
  for (const throws of [false, true]) {
    test(`revoking ${revoked} withholds the callee's ${throws ? "error" : "result"}`, async () => {
      const world = await setUp();
      function answer() {
        world.guard.revoke(revoked);
        if (throws) throw new Error(SECRET);
        return [say(SECRET)];
      }
      const analyst = world.agent("analyst", [to("billing")], { handoffs: [world.agent("billing", [answer])] });
      const sales = world.agent("sales", [ask("analyst"), "Done"], { callees: [analyst] });
      await world.run(sales);
      assert.deepEqual(codes(sales), ["cert_revoked"]);
      assert.ok(!heard(sales)[0].includes(SECRET));
    });
  }
}

test("text past the task limit is cut for the label only", async () => {
  const world = await setUp();
  const text = "x" + "\u{1f600}".repeat(70_000);
  const analyst = world.agent("analyst", ["Got it"]);
  await world
    .runner(world.agent("sales", [call("analyst", { input: text }), "Done"], { callees: [analyst] }))
    .run(text, ADA);
  assert.equal(analyst.model.lastCall.request.input[0].content, text);
});
