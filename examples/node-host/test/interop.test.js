// What this host writes, the highwater command reads, and the other way round.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Guard, publicKey } from "highwater";

import { buildCli, NEEDS_GO } from "./cli.js";
import { certificate, denied, makeGuard, newKey, openRoot, scratch } from "./helpers.js";
import { traps } from "./traps.js";

test("with the highwater command", { skip: NEEDS_GO }, async (t) => {
  const highwater = buildCli(t);
  await certificate("a"); // so that the signer's instance is not the newest

  await t.test("verify and replay accept a log with rotation, traps, remote calls and reopening", async (t) => {
    const trap = traps(t);
    const auditDir = scratch(t);
    const hostKey = newKey();
    const hosts = [publicKey(hostKey)];
    const policy = { remote: { a: { hosts }, c: { hosts } } };
    let now = Date.parse("2026-06-01T10:00:00Z");

    for (const options of [{ auditSegmentBytes: 2000 }, { auditTaskDigests: true, explain: true }]) {
      const guard = await makeGuard({ auditDir, hostKey, policy, clock: () => ++now, ...options });
      const root = openRoot(guard);
      const callee = root.invoke("b", { task: 'a "quoted"\n\u2028 <task> 😀\ud800' });
      callee.batch([
        { tool: "crm_query" },
        { tool: "send_email", recipients: ["x@evil.example"] },
        { tool: "unlisted" },
      ]);
      trap.next();
      denied("guard_failed", () => callee.complete());
      denied("write_down", () => root.output("blog"));
      denied("bad_request", () => root.tool("\ud800"));
      denied("limit", () => root.tool("x".repeat(2000)));
      denied("limit", () => root.tool("x".repeat(9 << 20)));
      const bytes = Buffer.from("payload");
      const call = root.send("c", bytes);
      call.receive(bytes, (await guard.accept("c", call.envelope, bytes)).answer(bytes));
      guard.revoke("c");
      root.reset("user").close();
      highwater("audit", "verify", auditDir);
      guard.close();
    }
    const check = () => ["verify", "replay"].forEach((command) => highwater("audit", command, auditDir));
    check();

    const [oldest, ...rest] = readdirSync(auditDir).filter((name) => name.endsWith(".jsonl"));
    rmSync(join(auditDir, oldest));
    check();

    const newest = join(auditDir, rest.at(-1));
    writeFileSync(newest, readFileSync(newest, "utf8").replace("write_down", "ok"));
    assert.throws(check, /audit verify/);
  });

  await t.test("two hosts' logs show one chain, and hold no private key", async (t) => {
    const [keys, logs] = [newKey, () => scratch(t)].map((make) => [make(), make()]);
    const policy = { remote: { a: { hosts: [publicKey(keys[0])] }, b: { hosts: [publicKey(keys[1])] } } };
    let now = Date.parse("2026-06-01T10:00:00Z");
    const host = (i) => makeGuard({ auditDir: logs[i], hostKey: keys[i], policy, clock: () => ++now });
    const [near, far] = [await host(0), await host(1)];
    const root = openRoot(near);
    root.tool("crm_query");
    const bytes = Buffer.from("payload");
    const call = root.send("b", bytes);
    const incoming = await far.accept("b", call.envelope, bytes);
    denied("write_down", () => incoming.session.output("blog"));
    call.receive(bytes, incoming.answer(bytes));
    for (const guard of [near, far]) guard.close();

    for (const [i, log] of logs.entries()) {
      for (const command of ["verify", "replay"]) highwater("audit", command, log);
      const seed = Buffer.from(keys[i].export({ format: "jwk" }).d, "base64url");
      for (const name of readdirSync(log))
        for (const spelling of [seed, seed.toString("hex"), seed.toString("base64")])
          assert.ok(!readFileSync(join(log, name)).includes(spelling), name);
    }
    const row = JSON.parse(highwater("audit", "query", ...logs, "--denied", "--json"));
    assert.deepEqual([row.user, row.chain, row.code], ["user", ["a", "b"], "write_down"]);
  });

  await t.test("the starter project loads", async (t) => {
    const project = join(scratch(t), "project");
    highwater("init", project);
    const guard = await Guard.load(project);
    for (const name of readdirSync(join(project, "agents")))
      assert.ok(guard.hasAgent(name.replace(/\.\w+$/, "")), name);
  });

  await t.test("a key from keygen is read", (t) => {
    const path = join(scratch(t), "owner.key");
    const printed = highwater("keygen", path);
    assert.ok(printed.includes(publicKey(readFileSync(path))), printed);
  });
});
