import assert from "node:assert/strict";
import { test } from "node:test";

import { handoff, MemorySession, Runner, user } from "@openai/agents";

import { ADA, call, codes, inEitherOrder, rejects, setUp, to } from "./kit.js";

inEitherOrder((order, arrange) =>
  test(`a read in the same turn taints the receiver, ${order}`, async () => {
    const world = await setUp();
    const billing = world.agent("billing", [call("web_search"), "Done"]);
    await world.run(world.agent("triage", [arrange([to("billing"), call("crm_query")])], { handoffs: [billing] }));
    assert.equal(codes(billing).at(-1), "write_down");
    assert.deepEqual(world.ran, ["crm_query"]);
  }),
);

test("a denied hand-off is a tool result and has no effects", async () => {
  const world = await setUp();
  const [intern, session] = [world.agent("intern"), new MemorySession()];
  const route = handoff(intern, {
    onHandoff: () => world.ran.push("onHandoff"),
    inputFilter: () => assert.fail("filtered"),
  });
  const triage = world.agent("triage", [call("crm_query"), to("intern"), "Me"], { handoffs: [route] });
  assert.equal((await world.run(triage, { session })).lastAgent, triage);
  assert.deepEqual(codes(triage), [null, "ceiling"]);
  assert.deepEqual([world.ran, intern.model.calls], [["crm_query"], []]);
  assert.match(JSON.stringify(await session.getItems()), /Denied by policy \(ceiling\)/);
});

test("where the provider keeps the history, hand-offs work and a denied one stops the run", async () => {
  const world = await setUp();
  const billing = world.agent("billing", [to("intern")], { handoffs: [world.agent("intern")] });
  const runner = world.runner(world.agent("triage", [to("billing")], { handoffs: [billing] }), "chat", {
    unlabelled: "RESTRICTED",
  });
  await rejects("ceiling", runner.run("Go", { ...ADA, previousResponseId: "resp_1" }));
  assert.equal(billing.model.calls.length, 1);
});

for (const owner of ["hand-off", "runner"]) {
  test(`the ${owner}'s input filter still applies`, async () => {
    const world = await setUp();
    const filter = (data) => ({ ...data, inputHistory: "Filtered" });
    const billing = world.agent("billing", ["Done"]);
    const route = handoff(billing, owner === "hand-off" ? { inputFilter: filter } : {});
    const runner = new Runner(owner === "runner" ? { handoffInputFilter: filter } : {});
    await world
      .runner(world.agent("triage", [to("billing")], { handoffs: [route] }), "chat", { runner })
      .run("Go", ADA);
    assert.equal(billing.model.lastCall.request.input[0].content, "Filtered");
  });
}

for (const keptIn of ["session", "list"]) {
  test(`triage, billing and back over several user turns, with history in a ${keptIn}`, async () => {
    const world = await setUp({ agents: { triage: { callers: [] }, billing: {}, a: { callers: ["billing"] } } });
    const a = world.agent("a", ["Which one?", call("crm_query"), to("triage")]);
    const billing = world.agent("billing", [to("a"), to("triage")], { handoffs: [a] });
    const triage = world.agent("triage", [to("billing"), "Anything else?", to("billing"), call("web_search"), "Bye"], {
      handoffs: [billing],
    });
    a.handoffs.push(triage);
    billing.handoffs.push(triage);
    const runner = world.runner(triage);
    const session = keptIn === "session" ? new MemorySession() : undefined;
    const seen = [];
    let result;
    for (const text of ["Refund", "The last", "And the other"]) {
      const earlier = result && !session ? { items: result.history, label: runner.label(result) } : { items: [] };
      result = await runner.run([...earlier.items, user(text)], {
        ...ADA,
        session,
        label: earlier.label,
        agent: result?.lastAgent,
      });
      seen.push(`${runner.label(result).chain} ${runner.label(result).taint}`);
    }
    assert.deepEqual(seen, ["triage,billing,a PUBLIC", "triage CONFIDENTIAL", "triage CONFIDENTIAL"]);
    assert.deepEqual(codes(triage).filter(Boolean), ["write_down"]);
  });
}

test("endless back-and-forth ends at the invocation limit", async () => {
  const world = await setUp({ policy: { limits: { invocations: 3 } } });
  const billing = world.agent(
    "billing",
    [1, 2, 3].map(() => to("triage")),
  );
  const triage = world.agent("triage", [...[1, 2, 3, 4].map(() => to("billing")), "I give up"], {
    handoffs: [billing],
  });
  billing.handoffs.push(triage);
  assert.equal((await world.run(triage, { maxTurns: 50 })).finalOutput, "I give up");
  assert.deepEqual(codes(triage), [...Array(6).fill(null), "limit"]);
});

test("a denied hand-off back leaves the history unseen", async () => {
  const world = await setUp();
  const billing = world.agent("billing", [() => (world.guard.revoke("triage"), [to("triage")]), "Stuck"]);
  const triage = world.agent("triage", [to("billing")], { handoffs: [billing] });
  billing.handoffs.push(triage);
  await rejects("cert_revoked", world.run(triage));
  assert.deepEqual(codes(billing), [null, "cert_revoked"]);
  assert.equal(triage.model.calls.length, 1);
});

test("going on with an agent is a checked hand-off", async () => {
  const world = await setUp();
  const intern = world.agent("intern");
  await rejects(
    "ceiling",
    world.run(world.agent("triage", [], { handoffs: [intern] }), { agent: intern, taint: "RESTRICTED" }),
  );
  assert.equal(world.isOpen(), false);
});

test("names map to certificate ids", async () => {
  const world = await setUp();
  const triage = world.agent("Front desk", [to("Billing")], { handoffs: [world.agent("Billing", ["Done"])] });
  const runner = world.runner(triage, "chat", { ids: { "Front desk": "triage", Billing: "billing" } });
  assert.deepEqual(runner.label(await runner.run("Go", ADA)).chain, ["triage", "billing"]);
});
