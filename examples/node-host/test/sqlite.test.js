import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import Sqlite from "better-sqlite3";
import { Guard, publicKey } from "highwater";

import { denied, makeGuard, newKey, NOW, openRoot, scratch } from "./helpers.js";
import { STORE_CASES, worker } from "./store-cases.js";

for (const [name, check] of Object.entries(STORE_CASES)) test(name, (t) => check(t, { stateDir: scratch(t) }));

function change(stateDir, statement) {
  new Sqlite(join(stateDir, "labels.db")).exec(statement).close();
}

test("the state directory is private", async (t) => {
  const stateDir = join(scratch(t), "state");
  await worker(t, { stateDir });
  const modes = [stateDir, join(stateDir, "labels.db")].map((path) => statSync(path).mode & 0o777);
  assert.deepEqual(modes, [0o700, 0o600]);
});

test("a later schema, or a file that is no database, is refused", async (t) => {
  const stateDir = scratch(t);
  (await Guard.create({ stateDir })).close();
  change(stateDir, "UPDATE highwater_schema SET version = 2");
  await assert.rejects(Guard.create({ stateDir }), /schema has version 2/);
  writeFileSync(join(stateDir, "labels.db"), "x".repeat(4096));
  await assert.rejects(Guard.create({ stateDir }), /state directory .*not a database/);
});

test("a damaged label denies only its own conversation", async (t) => {
  const stateDir = scratch(t);
  const guard = await worker(t, { stateDir });
  openRoot(guard).close();
  change(stateDir, "UPDATE highwater_conversations SET label = '{}'");
  denied("store_failed", () => openRoot(guard));
  assert.equal(openRoot(guard, "a", { conversation: "c2" }).taint, "PUBLIC");
});

test("a start with a clock that is a day fast leaves no trace", async (t) => {
  const hostKey = newKey();
  const hosts = [publicKey(hostKey)];
  const [stateDir, payload] = [scratch(t), Buffer.from("task")];
  for (let now of [NOW + 86_400_000, NOW]) {
    const settings = { hostKey, policy: { remote: { a: { hosts }, b: { hosts } } }, clock: () => ++now };
    const guard = await makeGuard({ stateDir, ...settings });
    const { envelope } = openRoot(await makeGuard(settings)).send("b", payload);
    assert.equal((await guard.accept("b", envelope, payload)).session.agent, "b");
    guard.close();
  }
});
