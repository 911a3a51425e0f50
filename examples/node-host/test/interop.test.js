// What this host writes, the highwater command reads, and the other way round.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Guard, publicKey } from "highwater";

import { buildCli, NEEDS_GO } from "./cli.js";
import { fullDisk } from "./disk.js";
import { certificate, denied, keyOf, makeGuard, newKey, openRoot, REPOSITORY, scratch, writeFiles } from "./helpers.js";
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

  await t.test("after a full disk is freed the log goes on, with all that was answered", async (t) => {
    for (const auditSegmentBytes of [1, 1 << 20]) {
      const auditDir = scratch(t);
      const guard = await makeGuard({ auditDir, auditSegmentBytes });
      const root = openRoot(guard);
      const free = fullDisk(t);
      denied("audit_failed", () => root.tool("payroll"));
      denied("audit_failed", () => root.observe("INTERNAL"));
      denied("audit_failed", () => root.reset("user"));
      free();
      assert.equal(denied("write_down", () => root.output("blog")).taint, "INTERNAL");
      guard.close();
      for (const command of ["verify", "replay"]) highwater("audit", command, auditDir);
    }
  });

  await t.test("a log of version 1 goes on, and replays with arguments, approvals and streams", async (t) => {
    const auditDir = scratch(t);
    cpSync(new URL("testdata/log-v1", import.meta.url), auditDir, { recursive: true });
    const policy = { approvers: { boss: "RESTRICTED" } };
    const guard = await makeGuard({ auditDir, auditKey: keyOf("04".repeat(32)), policy });
    const root = openRoot(guard);
    for (let chunk = 0; chunk < 3; chunk++) root.output("chat", [], { stream: true });
    root.tool("crm_query");
    const call = { arguments: { to: "x@evil.example", body: "Figures" } };
    const { ticket } = denied("write_down", () => root.tool("send_email", [], call));
    const approved = { ...call, approved: { by: "boss", ticket } };
    root.tool("send_email", [], approved);
    denied("write_down", () => root.tool("send_email", [], approved));
    guard.close();
    for (const command of ["verify", "replay"]) highwater("audit", command, auditDir);
    assert.match(highwater("audit", "query", auditDir, "--denied", "--json"), /"blog"/);
  });

  await t.test("the manual's example prints what it says", (t) => {
    const cwd = scratch(t);
    highwater("init", join(cwd, "project"));
    const manual = readFileSync(join(REPOSITORY, "docs/node.md"), "utf8");
    const [, code, printed] = /```js\n([^]*?)```\s+```text\n([^]*?)```/.exec(manual);
    writeFiles(cwd, { "app.mjs": code.replace('"highwater"', JSON.stringify(import.meta.resolve("highwater"))) });
    assert.equal(execFileSync(process.execPath, ["app.mjs"], { cwd, encoding: "utf8", stdio: "pipe" }), printed);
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
