import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Guard, highest } from "highwater";

import { denied, makeGuard, NOW, openRoot, POLICY, REPOSITORY, scratch } from "./helpers.js";

const WASM = join(REPOSITORY, "host/highwater.wasm");
const pinOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

test("a new guard denies everything", async () => {
  const guard = await Guard.create();
  denied("unknown_agent", () => openRoot(guard));
});

test("a module file loads only with its pin", async (t) => {
  const module = join(scratch(t), "other.wasm");
  const bytes = Buffer.concat([readFileSync(WASM), Buffer.from([0, 2, 1, 0x78])]); // an empty custom section
  writeFileSync(module, bytes);
  await assert.rejects(Guard.create({ module }), /SHA-256 is [0-9a-f]{64}, but the pin is/);
  await assert.rejects(Guard.create({ moduleSha256: pinOf(bytes) }), /but the pin is/);
  assert.equal(openRoot(await makeGuard({ module, moduleSha256: pinOf(bytes).toUpperCase() })).taint, "PUBLIC");
});

test("a module with another ABI is refused", async (t) => {
  const sized = (bytes) => [bytes.length, ...bytes];
  const name = (text) => sized(Buffer.from(text));
  const response = [
    0x83,
    0xa5,
    ...Buffer.from("allow"),
    0xc3,
    0xa4,
    ...Buffer.from("code"),
    0xa2,
    ...Buffer.from("ok"),
    0xa3,
    ...Buffer.from("abi"),
    2,
  ];
  // hw_buffer returns 60, and hw_call the frame at 8.
  const bytes = Buffer.from([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...[1, ...sized([2, 0x60, 0, 0, 0x60, 1, 0x7f, 1, 0x7f])],
    ...[3, ...sized([3, 0, 1, 1])],
    ...[5, ...sized([1, 0, 1])],
    ...[
      7,
      ...sized([
        4,
        ...name("memory"),
        2,
        0,
        ...name("_initialize"),
        0,
        0,
        ...name("hw_buffer"),
        0,
        1,
        ...name("hw_call"),
        0,
        2,
      ]),
    ],
    ...[10, ...sized([3, ...sized([0, 0x0b]), ...sized([0, 0x41, 60, 0x0b]), ...sized([0, 0x41, 8, 0x0b])])],
    ...[11, ...sized([1, 0, 0x41, 8, 0x0b, ...sized([response.length, 0, 0, 0, ...response])])],
  ]);
  const module = join(scratch(t), "abi2.wasm");
  writeFileSync(module, bytes);
  await assert.rejects(Guard.create({ module, moduleSha256: pinOf(bytes) }), /speaks ABI 2/);
});

test("a misspelt or mistyped option is an error", async () => {
  await assert.rejects(Guard.create({ auditdir: "log" }), /unknown option auditdir/);
  await assert.rejects(Guard.create({ observeOnly: "false" }), /observeOnly must be of type boolean/);
});

test("a closed guard denies", async () => {
  const guard = await makeGuard();
  const root = openRoot(guard);
  guard.close();
  assert.equal(denied("guard_failed", () => root.output("blog")).taint, "RESTRICTED");
});

test("revocation and expiry take effect mid-chain", async () => {
  let now = NOW;
  const guard = await makeGuard({ clock: () => now });
  const root = openRoot(guard);
  const callee = root.invoke("b");
  guard.revoke("b");
  denied("cert_revoked", () => callee.tool("web_search"));
  now = Date.parse("2027-01-15T00:00:00Z") + 0.5;
  denied("cert_expired", () => root.tool("web_search"));
});

test("stored taint is restored, for its own user only", async () => {
  const guard = await makeGuard();
  const first = openRoot(guard);
  first.tool("crm_query");
  const taint = first.close();
  denied("conversation_conflict", () => openRoot(guard, "a", { taint, storedUser: "other" }));
  denied("write_down", () => openRoot(guard, "a", { taint, storedUser: "user" }).output("blog"));
});

test("the user can reset a conversation that is too tainted to open", async () => {
  const guard = await makeGuard();
  const root = openRoot(guard, "low");
  denied("ceiling", () => root.observe("RESTRICTED"));
  denied("ceiling", () => openRoot(guard, "low"));
  denied("conversation_conflict", () => guard.reset("low", { user: "other", conversation: "c1" }));
  assert.equal(guard.reset("low", { user: "user", conversation: "c1" }).taint, "PUBLIC");
  denied("unknown_session", () => root.taint);
});

test("look-ups follow only what the module accepted", async () => {
  const guard = await makeGuard();
  denied("bad_request", () => guard.configure({ tools: { other: { accepts: "SECRET" } } }));
  assert.deepEqual(
    ["crm_query", "other", "constructor"].map((name) => guard.hasTool(name)),
    [true, false, false],
  );
  assert.deepEqual(
    [guard.hasChannel("blog"), guard.hasChannel("x"), guard.hasAgent("a"), guard.hasAgent("x")],
    [true, false, true, false],
  );
  guard.configure({ owners: POLICY.owners });
  assert.equal(guard.hasTool("crm_query"), false);
});

test("recipients come from the arguments that the policy names", async () => {
  const guard = await makeGuard();
  const of = (args) => guard.recipients("send_email", args);
  assert.deepEqual(of({ TO: "a@x.example, b@x.example", cc: ["c", null, "", ["d"]], body: "e" }), [
    "a@x.example, b@x.example",
    "c",
    "d",
  ]);
  assert.deepEqual(of({ to: { address: "a" }, cc: 7 }), ["{}", "7"]);
  assert.deepEqual(of({ to: null, cc: "" }), []);
  assert.deepEqual(of(["cfo@acme.example"]), ['["cfo@acme.example"]']);
  assert.deepEqual(guard.recipients("web_search", { to: "a" }), []);
});

test("what JSON and UTF-8 cannot say is a bad request", async () => {
  const guard = await makeGuard();
  const loop = {};
  loop.tools = loop;
  for (const policy of [
    { tools: new Map() },
    loop,
    { limits: { invocations: 1n } },
    { recipients: { "\ud800": "PUBLIC" } },
  ]) {
    denied("bad_request", () => guard.configure(policy));
  }
  for (const length of [1, 100])
    denied("bad_request", () => openRoot(guard, "a", { user: `${"u".repeat(length)}\ud800` }));
  denied("bad_request", () => openRoot(guard).tool("send_email", "cfo@acme.example"));
  assert.equal(
    openRoot(guard)
      .invoke("b", { task: "cut 😀".slice(0, -1) })
      .chain().chain[1].task,
    "cut \ufffd",
  );
});

test("input past a limit is refused, and the guard goes on", async () => {
  const root = openRoot(await makeGuard());
  const huge = "x".repeat(9 << 20);
  denied("limit", () => root.invoke(huge));
  denied("limit", () => root.tool("web_search", [], { arguments: { huge } }));
  const verdicts = root.batch([{ tool: "web_search", arguments: { huge } }, { tool: "web_search" }]);
  assert.deepEqual([verdicts[0].code, verdicts[1]], ["limit", null]);
  root.tool("crm_query");
  assert.equal(root.taint, "CONFIDENTIAL");
});

test("highest orders levels and refuses anything else", () => {
  assert.equal(highest("INTERNAL", "CONFIDENTIAL", "PUBLIC"), "CONFIDENTIAL");
  assert.equal(highest(), "PUBLIC");
  assert.throws(() => highest("PUBLIC", undefined), TypeError);
});
