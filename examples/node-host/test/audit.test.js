import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash, createPublicKey, verify } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Guard } from "highwater";

import { denied, makeGuard, newKey, openRoot, scratch } from "./helpers.js";

const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const segments = (directory) =>
  readdirSync(directory)
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => join(directory, name));
const checkpoint = (directory) => JSON.parse(readFileSync(join(directory, "checkpoint.json"), "utf8"));
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, "utf8")));

/** The records of a log, having checked its hash chain. */
function records(directory) {
  let prev = "0".repeat(64);
  const lines = segments(directory).flatMap((path) => readFileSync(path, "utf8").split("\n").slice(0, -1));
  return lines.map((line, index) => {
    const record = JSON.parse(line);
    assert.deepEqual(
      [record.seq, record.prev, record.hash],
      [index + 1, prev, sha256(line.slice(0, line.lastIndexOf(',"hash":"')))],
    );
    prev = record.hash;
    return record;
  });
}

async function closedLog(t, options) {
  const auditDir = scratch(t);
  const guard = await makeGuard({ auditDir, ...options });
  openRoot(guard).invoke("b", { task: "the merger" }).tool("crm_query");
  guard.close();
  return auditDir;
}

/** Starts a writer in another process, and resolves once it has logged a read. */
async function otherWriter(t, auditDir) {
  const script = `
    import { makeGuard, openRoot } from ${JSON.stringify(new URL("./helpers.js", import.meta.url))};
    openRoot(await makeGuard({ auditDir: process.argv[1] })).tool("payroll");
    console.log("ready");
    process.stdin.resume();`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script, auditDir], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => child.kill());
  await once(child.stdout, "data");
  return () => (child.kill("SIGKILL"), once(child, "exit"));
}

test("each decision is on disk before its answer, in private files", async (t) => {
  const auditDir = join(scratch(t), "new", "log");
  const guard = await makeGuard({ auditDir, auditFsync: true, explain: true });
  const root = openRoot(guard);
  root.tool("crm_query");
  assert.equal(root.taint, "CONFIDENTIAL");
  denied("write_down", () => root.output("blog"));
  denied("bad_request", () => root.observe("SECRET"));

  const [read, leak, nonsense] = records(auditDir).slice(-3);
  assert.deepEqual(
    [read.time, read.conversation, read.agent, read.taint_before, read.taint_after],
    ["2026-06-01T10:00:00.000Z", "c1", "a", "PUBLIC", "CONFIDENTIAL"],
  );
  assert.deepEqual(Object.keys(leak.request), ["op", "now", "session", "channel"]);
  assert.deepEqual([leak.response.code, leak.response.checks, leak.replay], ["write_down", undefined, undefined]);
  assert.deepEqual([nonsense.replay, ...Object.keys(nonsense.request)], [false, "op", "now", "session"]);
  assert.equal(statSync(auditDir).mode & 0o777, 0o700);
  for (const name of readdirSync(auditDir)) assert.equal(statSync(join(auditDir, name)).mode & 0o777, 0o600, name);
  guard.close();
});

test("an idle log gets a checkpoint", async (t) => {
  const auditDir = scratch(t);
  t.mock.timers.enable({ apis: ["setInterval"] });
  const guard = await makeGuard({ auditDir });
  t.mock.timers.tick(1000);
  assert.deepEqual([checkpoint(auditDir).hash, checkpoint(auditDir).closed], [records(auditDir).at(-1).hash, false]);
  guard.close();
});

test("a key kept elsewhere signs the checkpoints, and is needed to go on", async (t) => {
  const auditKey = newKey();
  const auditDir = await closedLog(t, { auditKey });
  const { seq, hash, time, signature } = checkpoint(auditDir);
  const signed = Buffer.from(`highwater-checkpoint-v1\n${seq}\n${hash}\n${time}\ntrue\n`);
  assert.ok(verify(null, signed, createPublicKey(auditKey), Buffer.from(signature.slice("ed25519:".length), "base64")));
  await assert.rejects(Guard.create({ auditDir }), /auditKey/);
  await assert.rejects(Guard.create({ auditDir, auditKey: newKey() }), /another key/);
  assert.ok(!existsSync(join(auditDir, "checkpoint.key")));
  (await Guard.create({ auditDir, auditKey })).close();
});

test("segments rotate with snapshots, and task digests keep the text out of both", async (t) => {
  const auditDir = await closedLog(t, { auditSegmentBytes: 1, auditTaskDigests: true });
  const rotations = records(auditDir).filter((record) => record.snapshot);
  assert.ok(rotations.length > 0);
  for (const { snapshot } of rotations)
    assert.equal(sha256(readFileSync(join(auditDir, snapshot.file))), snapshot.sha256);
  assert.equal(
    records(auditDir).find((record) => record.target === "b").request.task,
    `sha256:${sha256("the merger")}`,
  );
  for (const name of readdirSync(auditDir)) assert.ok(!readFileSync(join(auditDir, name)).includes("merger"), name);
});

test("reopening continues the hash chain with a blank module", async (t) => {
  const auditDir = await closedLog(t);
  const guard = await Guard.create({ auditDir });
  denied("unknown_agent", () => openRoot(guard));
  guard.close();
  assert.deepEqual(
    records(auditDir)
      .filter(({ type }) => type === "start")
      .map(({ snapshot }) => snapshot),
    [undefined, undefined],
  );
});

test("a second writer is refused until the first is killed, however long the path", async (t) => {
  const auditDir = join(scratch(t), process.platform === "linux" ? "x".repeat(200) : "x");
  const kill = await otherWriter(t, auditDir);
  await assert.rejects(Guard.create({ auditDir }), /another guard is writing/);
  await kill();
  appendFileSync(segments(auditDir).at(-1), '{"v":1,"seq":9,"type":"deci');
  const guard = await Guard.create({ auditDir });
  await assert.rejects(Guard.create({ auditDir }), /another guard is writing/);
  guard.close();
  assert.equal(records(auditDir).at(-2).taint_after, "RESTRICTED");
  assert.deepEqual(
    readdirSync(auditDir).filter((name) => name.startsWith("lock")),
    [],
  );
});

test("a segment that a crash left without its start is dropped", async (t) => {
  const auditDir = scratch(t);
  await (
    await otherWriter(t, auditDir)
  )();
  const next = records(auditDir).length + 1;
  writeFileSync(join(auditDir, `audit-${String(next).padStart(16, "0")}.jsonl`), '{"v":1,"se');
  (await Guard.create({ auditDir })).close();
  assert.equal(records(auditDir).length, next);
});

test("of writers that start together, at most one gets the directory", async (t) => {
  const auditDir = scratch(t);
  const guards = await Promise.all(
    [0, 0, 1, 2].map((wait) =>
      sleep(wait)
        .then(() => Guard.create({ auditDir }))
        .catch(() => null),
    ),
  );
  assert.ok(guards.filter(Boolean).length <= 1);
  for (const guard of guards) guard?.close();
  (await Guard.create({ auditDir })).close();
});

const DAMAGE = {
  "an edit": [
    (segment) => edit(segment, (text) => text.replace("the merger", "the mergex")),
    /does not match its hash/,
  ],
  "a removed record": [(segment) => edit(segment, (text) => text.replace(/\n.*/, "")), /line 2: it does not follow/],
  "a cut tail": [(segment) => edit(segment, (text) => text.replace(/.*\n$/, "")), /does not hold record/],
  "a torn record before the checkpoint": [
    (segment) => edit(segment, (text) => text.slice(0, -1)),
    /does not hold record/,
  ],
  "bytes after the close": [(segment) => appendFileSync(segment, "{"), /after it was closed/],
  "a removed segment": [(segment) => rmSync(segment), /does not hold record/],
  "a removed checkpoint": [(segment) => rmSync(join(segment, "../checkpoint.json")), /checkpoint\.json is missing/],
  "an edited checkpoint": [
    (segment) => edit(join(segment, "../checkpoint.json"), (text) => text.replace("true", "false")),
    /signature is wrong/,
  ],
  "another host's log": [
    (segment) =>
      edit(segment, (text) => {
        const body = text.slice(0, text.indexOf(',"hash":"')).replace('"host":"node"', '"host":"go"');
        return `${body},"hash":"${sha256(body)}"}\n`;
      }),
    /belongs to the go host/,
  ],
};

for (const [name, [damage, message]] of Object.entries(DAMAGE)) {
  test(`reopening refuses ${name}`, async (t) => {
    const auditDir = await closedLog(t);
    damage(segments(auditDir).at(-1));
    await assert.rejects(Guard.create({ auditDir }), message);
  });
}

test("once a record cannot be written, everything is denied", async (t) => {
  const auditDir = scratch(t);
  const guard = await makeGuard({ auditDir, auditSegmentBytes: 1, observeOnly: true, onWarning() {} });
  const root = openRoot(guard);
  rmSync(auditDir, { recursive: true });
  denied("audit_failed", () => {
    for (let round = 0; round < 100; round++) root.output("blog");
  });
  mkdirSync(auditDir);
  denied("audit_failed", () => root.output("blog"));
  assert.throws(() => guard.close(), /the audit log/);
  assert.deepEqual(readdirSync(auditDir), []);
});

test("workers take folders of their own beneath a parent, and take over a dead one's", async (t) => {
  const auditParent = scratch(t);
  const kill = await otherWriter(t, join(auditParent, "node-1"));
  const second = await Guard.create({ auditParent });
  await kill();
  const heir = await Guard.create({ auditParent });
  for (const guard of [second, heir]) guard.close();
  assert.deepEqual(readdirSync(auditParent), ["node-1", "node-2"]);
  assert.equal(records(join(auditParent, "node-1")).at(-2).taint_after, "RESTRICTED");
});

test("every chunk of a stream is judged, but only the first allow and changes are logged", async (t) => {
  const auditDir = scratch(t);
  const guard = await makeGuard({ auditDir });
  const root = openRoot(guard);
  const callee = root.invoke("b");
  const before = records(auditDir).length;
  const chunk = (word) => {
    callee.message(root, { stream: true });
    root.output("team", [], { stream: true, message: `word ${word}` });
  };
  for (let word = 0; word < 250; word++) chunk(word);
  callee.tool("crm_query");
  denied("write_down", () => chunk(250));
  assert.deepEqual(
    records(auditDir)
      .slice(before)
      .map(({ request, response }) => `${request.op} ${response.code}`),
    ["message ok", "output ok", "tool ok", "message ok", "output write_down"],
  );
  guard.close();
});

test("the log keeps the arguments that the policy read, and a digest of the whole", async (t) => {
  const auditDir = scratch(t);
  const guard = await makeGuard({ auditDir });
  const root = openRoot(guard);
  const call = { tool: "send_email", arguments: { to: "cfo@acme.example", body: "the merger" }, callId: "call-1" };
  root.tool(call.tool, [], call);
  root.batch([call]);
  const [single, batch] = records(auditDir).slice(-2);
  for (const { arguments: kept, digest, call_id } of [single.request, batch.request.calls[0]]) {
    assert.deepEqual(
      [kept, digest, call_id],
      ['{"to":"cfo@acme.example"}', sha256(JSON.stringify(call.arguments)), "call-1"],
    );
  }
  denied("unknown_tool", () => root.tool("missing", [], call));
  denied("bad_arguments", () => root.tool(call.tool, [], { arguments: '{"body": "the merger' }));
  root.close();
  denied("unknown_session", () => root.tool(call.tool, [], call));
  root.batch([call]);
  guard.close();
  assert.doesNotMatch(JSON.stringify(records(auditDir)), /merger/);
});
