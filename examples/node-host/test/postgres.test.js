import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Guard } from "highwater";
import pg from "pg";

import { denial, denied, openRoot, skipWithout } from "./helpers.js";
import { freePort, POSTGRES, startPostgres } from "./postgres.js";
import { play, SCENARIOS } from "./scenarios.js";
import { customer, SCOPE, STORE_CASES, worker } from "./store-cases.js";

test("a store that cannot be reached stops the start, and its password is not shown", async () => {
  const store = `postgres://app:hunter2@127.0.0.1:${await freePort()}/app`;
  await assert.rejects(
    Guard.create({ store }),
    ({ message }) => /ECONNREFUSED/.test(message) && !/hunter2/.test(message),
  );
  await assert.rejects(Guard.create({ store: "labels.db" }), /must begin with postgres:/);
});

test("on PostgreSQL", { skip: skipWithout(POSTGRES, "PostgreSQL is not installed") }, async (t) => {
  const server = await startPostgres("-c fsync=off");
  t.after(server.remove);

  for (const [name, check] of Object.entries(STORE_CASES)) {
    await t.test(name, async (t) => check(t, { store: await server.newUrl() }));
  }

  for (const scenario of SCENARIOS.filter(({ steps }) => steps.some((step) => step.state))) {
    const urls = {};
    const storeFor = async (name) => ({ store: (urls[name] ??= await server.newUrl()) });
    await t.test(scenario.name, (t) => play(t, scenario, { awaited: true, storeFor }));
  }

  await t.test("a decision that changes no label makes one round trip, and a rise two", async (t) => {
    const root = await openRoot((await worker(t, { store: await server.newUrl() })).async);
    await root.async.tool("crm_query");
    const { mock } = t.mock.method(pg.Client.prototype, "query");
    await root.async.tool("crm_query");
    await root.async.output("chat");
    await assert.rejects(root.async.output("blog"), denial("write_down"));
    await (await root.async.invoke("b")).async.complete();
    assert.equal(mock.callCount(), 5);
    await root.async.tool("payroll");
    assert.equal(mock.callCount(), 7);
  });

  await t.test("a call that is not awaited is denied, and says what to use", async (t) => {
    const guard = await worker(t, { store: await server.newUrl() });
    assert.match(denied("store_failed", () => openRoot(guard)).reason, /guard\.async/);
    const root = await openRoot(guard.async);
    denied("store_failed", () => root.output("chat"));
    await root.delegate("b", "task", (callee) => callee.async.tool("payroll"));
    assert.equal(root.taint, "RESTRICTED");
  });

  await t.test("a rise is not answered until it is stored, and other conversations go on meanwhile", async (t) => {
    const store = await server.newUrl();
    const guard = await worker(t, { store });
    const [held, free] = await Promise.all(["c1", "c2"].map((id) => openRoot(guard.async, "a", { conversation: id })));
    const rival = new pg.Client(store);
    await rival.connect();
    await rival.query("BEGIN; SELECT FROM highwater_conversations WHERE id = 'c1' FOR UPDATE");
    const read = held.async.tool("payroll").then(() => "answered");
    await free.async.tool("payroll");
    assert.equal(await Promise.race([read, sleep(50, "waiting")]), "waiting");
    await rival.end();
    assert.equal(await read, "answered");
  });

  await t.test("while the server is away decisions are denied, and when it is back no rise is lost", async (t) => {
    const store = await server.newUrl();
    const guard = await worker(t, { store });
    const root = await openRoot(guard.async, "a", SCOPE);
    await root.async.observe(customer("before"));
    await server.crash();
    try {
      await assert.rejects(root.async.output("chat"), denial("store_failed"));
      await assert.rejects(root.async.observe(customer("during")), denial("store_failed"));
      await assert.rejects(openRoot(guard.async, "a", { conversation: "c2" }), denial("store_failed"));
    } finally {
      await server.start();
    }
    await root.async.observe("PUBLIC");
    const { label } = await openRoot((await worker(t, { store })).async, "a", SCOPE);
    assert.deepEqual(label.compartments, ["customer:before", "customer:during"]);
  });
});
