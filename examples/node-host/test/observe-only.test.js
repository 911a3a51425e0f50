import assert from "node:assert/strict";
import { test } from "node:test";

import { denied, makeGuard, newKey, openRoot } from "./helpers.js";

async function observing() {
  const warnings = [];
  const guard = await makeGuard({
    observeOnly: true,
    hostKey: newKey(),
    onWarning: (message) => warnings.push(message),
  });
  assert.match(warnings.shift(), /OBSERVE-ONLY MODE AND BLOCKS NOTHING/);
  return { guard, codes: () => warnings.map((warning) => /NOT BLOCKED: (\w+)/.exec(warning)[1]) };
}

test("denied steps warn, go ahead and still taint", async () => {
  const { guard, codes } = await observing();
  const root = openRoot(guard, "low");
  root.tool("crm_query");
  assert.equal(root.taint, "CONFIDENTIAL");
  root.output("blog");
  assert.deepEqual(root.batch([{ tool: "payroll" }]), [null]);
  assert.equal(root.taint, "RESTRICTED");
  assert.deepEqual(codes(), ["ceiling", "write_down", "ceiling"]);
});

test("nothing is withheld, so it taints", async () => {
  const root = openRoot((await observing()).guard, "low");
  root.observe("RESTRICTED", { withhold: true });
  assert.equal(root.taint, "RESTRICTED");
});

test("a denied message taints its receiver", async () => {
  const { guard, codes } = await observing();
  const root = openRoot(guard);
  const [reader, sibling] = [root.invoke("b"), root.invoke("c")];
  reader.tool("crm_query");
  reader.message(sibling);
  assert.deepEqual([sibling.taint, ...codes()], ["CONFIDENTIAL", "not_allowed"]);
});

test("what a denied callee reads, at any depth, reaches its caller", async () => {
  const { guard, codes } = await observing();
  const root = openRoot(guard);
  await root.delegate("stranger", "task", (callee) => callee.delegate("b", "task", (inner) => inner.tool("payroll")));
  assert.equal(root.taint, "RESTRICTED");
  assert.deepEqual(codes(), Array(5).fill("unknown_agent")); // two calls, the tool and two returns
});

test("a denied root keeps its own taint", async () => {
  const root = openRoot((await observing()).guard, "stranger", { taint: "INTERNAL" });
  assert.equal(root.taint, "INTERNAL");
  root.invoke("b").batch([{ tool: "crm_query" }]);
  assert.equal(root.close(), "CONFIDENTIAL");
});

test("a denied callee has none of the root's powers", async () => {
  const root = openRoot((await observing()).guard);
  const callee = root.invoke("stranger");
  callee.tool("payroll");
  denied("unknown_agent", () => callee.send("b", new Uint8Array()));
  denied("reset_forbidden", () => callee.reset("user"));
  denied("not_allowed", () => callee.close());
  assert.equal(root.conversationTaint, "RESTRICTED");
});

test("reset, remote calls and the guard's own failures are never waved through", async () => {
  const { guard } = await observing();
  const root = openRoot(guard);
  const stranger = root.invoke("stranger");
  denied("reset_forbidden", () => root.reset("other"));
  denied("unknown_host", () => root.send("b", new Uint8Array()));
  guard.close();
  for (const session of [root, stranger]) denied("guard_failed", () => session.output("blog"));
  denied("guard_failed", () => openRoot(guard));
});
