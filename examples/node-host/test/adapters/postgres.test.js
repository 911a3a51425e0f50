// The adapters on a store that must be awaited, where requests overlap the guard's own work.
import assert from "node:assert/strict";
import { test } from "node:test";

import { RunState } from "@openai/agents";
import { GuardedRunner } from "highwater/openai-agents";

import * as ai from "../ai/kit.js";
import { skipWithout } from "../helpers.js";
import * as openai from "../openai-agents/kit.js";
import { POSTGRES, startPostgres } from "../postgres.js";

const MAIL = { to: "x@outside.example" };
const approve = (pending) => pending.map(({ ticket }) => ({ by: "cfo@acme.example", ticket }));

test("on PostgreSQL", { skip: skipWithout(POSTGRES, "PostgreSQL is not installed") }, async (t) => {
  const server = await startPostgres("-c fsync=off");
  t.after(server.remove);
  const store = await server.newUrl();
  async function worker(t, kit, options = ai.APPROVERS) {
    const world = await kit.setUp({ ...options, store });
    t.after(() => world.guard.async.close());
    return world;
  }

  await t.test("AI SDK: a client may hang up at any part, and the store serves the next request", async (t) => {
    const world = await worker(t, ai, {});
    const read = [];
    for (let parts = 0; parts < 16; parts++) {
      const who = { ...ai.GO, conversation: `hang-up-${parts}` };
      const b = ai.agent("b", [ai.call("crm_query"), "Found"], world.tools);
      const a = ai.agent("a", [ai.call("ask"), () => ({ chunks: Array(20).fill("word ") })], { ask: ai.asks(b) });
      const client = new AbortController();
      const result = await world.guarded(a, { delegates: { ask: b } }).stream({ ...who, abortSignal: client.signal });
      const types = [];
      for await (const { type } of result.stream) if (types.push(type) > parts) client.abort();
      assert.equal(types.at(-1), "abort");

      const hasRead = world.ran.splice(0).includes("crm_query");
      const next = ai.agent("a", [ai.call("web_search"), "Done"], world.tools);
      assert.equal((await world.guarded(next).generate(who)).text, "Done");
      if (hasRead) assert.deepEqual(ai.heard(next), ["write_down"]);
      read.push(hasRead);
    }
    assert.deepEqual([read[0], read.at(-1)], [false, true]);
  });

  await t.test("AI SDK: workers that resume together run an approved call once", async (t) => {
    const who = { user: "ada", conversation: "ai-race" };
    const worlds = [await worker(t, ai), await worker(t, ai), await worker(t, ai)];
    const app = (world, turn) => world.guarded(ai.agent("a", [turn], world.tools));
    const first = app(worlds[0], ai.call("send_email", MAIL));
    const result = await first.generate({ ...who, prompt: "Go", taint: "CONFIDENTIAL" });
    const messages = [{ role: "user", content: "Go" }, ...result.responseMessages];
    const resume = { ...who, messages, label: first.label(result), approvals: approve(first.pending(result)) };
    await Promise.all(worlds.map((world) => app(world, "Done").generate(structuredClone(resume))));
    assert.deepEqual(
      worlds.flatMap(({ ran }) => ran),
      ["send_email"],
    );
  });

  await t.test("OpenAI Agents: workers that resume together run an approved call once", async (t) => {
    const who = { user: "ada", conversation: "openai-race" };
    const worlds = [await worker(t, openai), await worker(t, openai), await worker(t, openai)];
    function app(world, turn) {
      const agent = openai.agent("a", [turn], { tools: [world.tool("send_email")] });
      return { agent, runner: new GuardedRunner(world.guard, agent, { channel: "chat" }) };
    }
    const { runner: first } = app(worlds[0], openai.call("send_email", MAIL));
    const result = await first.run("Go", { ...who, taint: "CONFIDENTIAL" });
    const resume = { ...who, label: first.label(result), approvals: approve(first.pending(result)) };
    await Promise.all(
      worlds.map(async (world) => {
        const { agent, runner } = app(world, "Done");
        await runner.run(await RunState.fromString(agent, result.state.toString()), resume);
      }),
    );
    assert.deepEqual(
      worlds.flatMap(({ ran }) => ran),
      ["send_email"],
    );
  });
});
