import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { MemorySession } from "@openai/agents";
import { signCertificate } from "highwater";

import { OWNER_KEY, POLICY, unsigned } from "../helpers.js";
import { ADA, ask, asTool, call, codes, hang, heard, rejects, SECRET, setUp, to } from "./kit.js";

async function drain(stream, events = []) {
  for await (const event of stream) events.push(event);
}

const holdsSecret = (events) => JSON.stringify(events).includes(SECRET);

test("a stream that fits the channel arrives whole", async () => {
  const world = await setUp();
  const runner = world.runner(world.agent("sales", [call("payroll"), SECRET]));
  const [stream, events] = [runner.stream("Go", ADA), []];
  await drain(stream, events);
  assert.ok(holdsSecret(events));
  assert.deepEqual(
    [stream.result.finalOutput, runner.label(stream.result).taint, world.isOpen()],
    [SECRET, "RESTRICTED", false],
  );
});

test("a tainted conversation streams no event at all", async () => {
  const world = await setUp();
  const [session, events] = [new MemorySession(), []];
  const sales = world.agent("sales", [call("payroll"), "Read", SECRET]);
  await world.run(sales, { session });
  await rejects("write_down", drain(world.runner(sales, "blog").stream("Tell", { ...ADA, session }), events));
  assert.deepEqual(events, []);
});

for (const [reader, first] of Object.entries({
  itself: call("payroll"),
  "a callee": ask("analyst"),
  "a receiver": to("analyst"),
})) {
  test(`a run that ${reader} taints midway leaks nothing`, async () => {
    const world = await setUp();
    const analyst = world.agent("analyst", [call("payroll"), SECRET]);
    const sales = world.agent("sales", [first, SECRET], { callees: [analyst], handoffs: [analyst] });
    const [stream, events] = [world.runner(sales, "blog").stream("Go", ADA), []];
    await rejects("write_down", drain(stream, events));
    assert.deepEqual([events.length > 0, holdsSecret(events), world.isOpen()], [true, false, false]);
    assert.throws(() => stream.result, /only after/);
  });
}

for (const channel of ["chat", "blog"]) {
  test(`a callee's own stream is held to the channel ${channel}`, async () => {
    const world = await setUp();
    const [given, listened] = [[], []];
    const tool = asTool(world.agent("analyst", [call("payroll"), SECRET]), {
      onStream: ({ event }) => given.push(event),
    });
    tool.on("*", ({ event }) => listened.push(event));
    const sales = world.agent("sales", [ask("analyst"), "Done"], { tools: [tool] });
    const run = world.runner(sales, channel).run("Go", ADA);
    await (channel === "chat" ? run : rejects("write_down", run));
    assert.deepEqual([holdsSecret(given), holdsSecret(listened)], [channel === "chat", channel === "chat"]);
    assert.deepEqual(heard(sales), [SECRET]);
  });
}

test("a denied streaming tool never starts", async () => {
  const world = await setUp();
  const [intern, events] = [world.agent("intern"), []];
  const tools = [asTool(intern, { onStream: (event) => events.push(event) })];
  const sales = world.agent("sales", [call("payroll"), [ask("intern"), call("web_search")], "Done"], { tools });
  await drain(world.runner(sales).stream("Go", ADA));
  assert.deepEqual(codes(sales), [null, "ceiling", "write_down"]);
  assert.deepEqual([events, intern.model.calls, world.ran], [[], [], ["payroll"]]);
});

test("a slow reader gets nothing from an agent that lacks the channel", async () => {
  const world = await setUp({
    policy: { channels: { ...POLICY.channels, mail: { level: "RESTRICTED", integration: "email" } } },
  });
  const mute = unsigned("mute", { callers: ["triage"] });
  mute.capabilities.integrations = [];
  world.guard.register(await signCertificate(mute, OWNER_KEY));
  const receiver = world.agent("mute", [to("triage")]);
  const triage = world.agent("triage", [to("mute"), "Done"], { handoffs: [receiver] });
  receiver.handoffs.push(triage);
  const events = world.runner(triage, "mail").stream("Go", ADA)[Symbol.asyncIterator]();
  await events.next();
  await sleep(100);
  await rejects("capability", drain(events));
});

test("a stream that is dropped stops and holds no session", async () => {
  const world = await setUp();
  const stream = world.runner(world.agent("sales", [call("web_search"), hang])).stream("Go", ADA);
  const open = [world.isOpen()];
  for await (const event of stream) {
    open.push(Boolean(event) && world.isOpen());
    break;
  }
  assert.deepEqual([...open, world.isOpen()], [false, true, false]);
});
