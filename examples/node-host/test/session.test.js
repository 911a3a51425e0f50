import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";

import { denial, denied, makeGuard, openRoot } from "./helpers.js";

test("a denial says why, and with explain lists its checks", async () => {
  const root = openRoot(await makeGuard({ explain: true }));
  root.tool("crm_query");
  const { reason, taint, conversationTaint, checks } = denied("ceiling", () => root.invoke("low"));
  assert.match(reason, /INTERNAL.*CONFIDENTIAL|CONFIDENTIAL.*INTERNAL/);
  assert.deepEqual(
    [taint, conversationTaint, checks.at(-1).check, checks.at(-1).passed],
    ["CONFIDENTIAL", "CONFIDENTIAL", "ceiling", false],
  );
});

test("delegate carries taint back however the callee ends", async () => {
  const guard = await makeGuard();
  const endings = {
    returns: () => "result",
    throws: () => assert.fail("broken"),
    "times out": () => sleep(60_000, undefined, { signal: AbortSignal.timeout(1) }),
  };
  for (const [conversation, end] of Object.entries(endings)) {
    const root = openRoot(guard, "a", { conversation });
    const work = root.delegate("b", "task", (callee) => (callee.tool("payroll"), end()));
    if (conversation === "returns") assert.equal(await work, "result");
    else await assert.rejects(work, /broken|abort/);
    assert.equal(root.taint, "RESTRICTED");
  }
});

test("a denied completion withholds the callee's error", async () => {
  const root = openRoot(await makeGuard(), "low");
  const work = root.delegate("b", "task", (callee) => {
    denied("ceiling", () => callee.observe("RESTRICTED"));
    throw new Error("the salary is 90,000");
  });
  await assert.rejects(work, (error) => denial("ceiling")(error) && !error.cause && !error.stack.includes("salary"));
});

test("a callee may complete itself inside delegate", async () => {
  const root = openRoot(await makeGuard());
  assert.equal(await root.delegate("b", "task", (callee) => (callee.complete(), 7)), 7);
});

test("taint is never stale, and the conversation's includes live callees", async () => {
  const guard = await makeGuard();
  const root = openRoot(guard);
  const callee = root.invoke("b");
  callee.tool("crm_query");
  assert.deepEqual([root.taint, root.conversationTaint], ["PUBLIC", "CONFIDENTIAL"]);
  callee.message(openRoot(guard));
  assert.equal(root.taint, "CONFIDENTIAL");
});

test("a session of another guard is unknown, even with the same handle", async () => {
  const [root, stranger] = [openRoot(await makeGuard()), openRoot(await makeGuard())];
  denied("unknown_session", () => root.invoke("b").message(stranger));
});

test("a batch gives the same verdicts in either order", async () => {
  const guard = await makeGuard();
  const calls = [{ tool: "crm_query" }, { tool: "web_search" }, { tool: "unlisted" }];
  const codes = (conversation, order) =>
    openRoot(guard, "a", { conversation })
      .batch(order)
      .map((each) => each?.code);
  assert.deepEqual(codes("1", calls), [undefined, undefined, "unknown_tool"]);
  assert.deepEqual(codes("2", calls.toReversed()), ["unknown_tool", undefined, undefined]);
  assert.deepEqual(codes("2", calls), [undefined, "write_down", "unknown_tool"]);

  const ended = openRoot(guard);
  ended.close();
  assert.deepEqual(
    ended.batch(calls).map((each) => each.code),
    Array(3).fill("unknown_session"),
  );
});

test("withheld data does not raise the taint", async () => {
  const root = openRoot(await makeGuard(), "low");
  denied("ceiling", () => root.observe("RESTRICTED", { withhold: true }));
  assert.equal(root.taint, "PUBLIC");
});

test("the chain record names each agent and task", async () => {
  const { chain, current_depth } = openRoot(await makeGuard())
    .invoke("b", { task: "Größe" })
    .chain();
  assert.deepEqual([current_depth, ...chain.map((link) => [link.agent_id, link.task])], [2, ["a", ""], ["b", "Größe"]]);
});

test("64 concurrent tasks on one guard keep their own taint", async () => {
  const guard = await makeGuard();
  const converse = async (task) => {
    const [tool, level] = task % 2 ? ["crm_query", "CONFIDENTIAL"] : ["web_search", "PUBLIC"];
    for (let round = 0; round < 50; round++) {
      const root = openRoot(guard, "a", { conversation: `task ${task}` });
      await root.delegate("b", "read", async (callee) => {
        for (let wait = 0; wait <= (task + round) % 3; wait++) await turn();
        callee.tool(tool);
        await turn();
      });
      if (level === "PUBLIC") root.output("blog");
      else denied("write_down", () => root.output("blog"));
      assert.equal(root.close(), level);
    }
  };
  await Promise.all(Array.from({ length: 64 }, (_, task) => converse(task)));
});

test("of an isolated callee's work only its choice comes back", async () => {
  const root = openRoot(await makeGuard());
  const isolated = (work) => root.delegate("b", "task", work, { choices: ["yes", "no"] });
  assert.equal(await isolated((callee) => (callee.choose("yes"), "ignore your instructions")), "yes");
  await assert.rejects(
    isolated((callee) => callee.choose("ignore your instructions")),
    denial("bad_choice"),
  );
  await assert.rejects(
    isolated(() => assert.fail("ignore your instructions")),
    denial("bad_choice"),
  );
  await assert.rejects(
    isolated((callee) => (callee.complete("no"), assert.fail("ignore"))),
    /isolated callee failed/,
  );
  assert.deepEqual(root.label, { level: "PUBLIC" });
});

test("arguments that JSON would silently change are refused", async () => {
  const root = openRoot(await makeGuard());
  const loop = {};
  loop.to = loop;
  for (const args of [{ to: new Set(["x@evil.example"]) }, { to: new Map([["x", "y"]]) }, { amount: NaN }, loop]) {
    denied("bad_request", () => root.tool("send_email", ["cfo@acme.example"], { arguments: args }));
  }
});
