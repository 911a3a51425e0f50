import assert from "node:assert/strict";
import { test } from "node:test";

import { publicKey } from "highwater";

import { denial, denied, makeGuard, newKey, NOW, openRoot } from "./helpers.js";

const TASK = Buffer.from("Work out win rates");
const RESULT = Buffer.from("42%");
const NOTHING = new Uint8Array();

/** Agent a on one host and b on another, whose clock is `behind` milliseconds slower. */
async function hosts({ behind = 0, without_receipt, far } = {}) {
  const [here, there] = [newKey(), newKey()];
  const policy = { remote: { a: { hosts: [publicKey(here)] }, b: { hosts: [publicKey(there)], without_receipt } } };
  const clock = { now: NOW, behind };
  const caller = await makeGuard({ policy, hostKey: here, clock: () => clock.now });
  const callee = await makeGuard({ policy, hostKey: there, clock: () => clock.now - clock.behind, ...far });
  clock.now += 1000;
  return { root: openRoot(caller), callee, clock };
}

test("taint crosses to the callee and back", async () => {
  const { root, callee } = await hosts();
  root.tool("crm_query");
  const call = root.send("b", TASK);
  const incoming = await callee.accept("b", call.envelope, TASK);
  denied("write_down", () => incoming.session.output("blog"));
  denied("cycle", () => incoming.session.invoke("a"));
  incoming.session.tool("payroll");
  assert.equal(call.receive(RESULT, incoming.answer(RESULT)), true);
  assert.equal(root.taint, "RESTRICTED");
  call.close();
  incoming.close();
});

test("an observe-only host still protects another host's data", async () => {
  const { root, callee } = await hosts({ far: { observeOnly: true, onWarning() {} } });
  root.tool("crm_query");
  const { session } = await callee.accept("b", root.send("b", TASK).envelope, TASK);
  denied("write_down", () => session.output("blog"));
  denied("write_down", () => session.invoke("c").output("blog"));
});

test("each part of a stream has its receipt, in order", async () => {
  const { root, callee } = await hosts();
  const call = root.send("b", TASK);
  const incoming = await callee.accept("b", call.envelope, TASK);
  const first = incoming.answer(RESULT, { final: false });
  assert.equal(call.receive(RESULT, first, { final: false }), false);
  denied("receipt_invalid", () => call.receive(RESULT, first, { final: false }));
  incoming.session.tool("crm_query");
  assert.equal(call.receive(NOTHING, incoming.answer(NOTHING), { final: false }), true);
  assert.equal(root.taint, "CONFIDENTIAL");
});

test("a stripped, altered, replayed or expired envelope is refused", async () => {
  const { root, callee, clock } = await hosts();
  const [{ envelope }, late] = [root.send("b", TASK), root.send("b", TASK)];
  await assert.rejects(callee.accept("b", undefined, TASK), denial("envelope_missing"));
  await assert.rejects(callee.accept("b", envelope, RESULT), denial("envelope_digest"));
  await callee.accept("b", envelope, TASK);
  await assert.rejects(callee.accept("b", envelope, TASK), denial("envelope_replayed"));
  clock.now += 91_000;
  await assert.rejects(callee.accept("b", late.envelope, TASK), denial("envelope_expired"));
});

test("a refusal's receipt tells the caller its code", async () => {
  const { root, callee } = await hosts();
  callee.revoke("b");
  const call = root.send("b", TASK);
  const { receipt } = await callee.accept("b", call.envelope, TASK).catch((error) => error);
  assert.equal(denied("remote_denied", () => call.receive(NOTHING, receipt)).remoteCode, "cert_revoked");
});

test("a result without a valid receipt is withheld, or counted at the callee's ceiling", async () => {
  const strict = await hosts();
  denied("receipt_missing", () => strict.root.send("b", TASK).receive(RESULT, null));
  const call = strict.root.send("b", TASK);
  const receipt = (await strict.callee.accept("b", call.envelope, TASK)).answer(RESULT);
  denied("receipt_invalid", () => call.receive(TASK, receipt));
  assert.equal(strict.root.taint, "PUBLIC");

  const { root } = await hosts({ without_receipt: "ceiling" });
  root.send("b", TASK).receive(RESULT, undefined);
  assert.equal(root.taint, "RESTRICTED");
});

test("accept waits for an envelope from a clock that is ahead", async () => {
  const { root, callee, clock } = await hosts({ behind: 20 });
  const accepting = callee.accept("b", root.send("b", TASK).envelope, TASK);
  clock.behind = 0;
  assert.equal((await accepting).session.taint, "PUBLIC");
});

test("close ends a call on either side", async () => {
  const { root, callee } = await hosts();
  const call = root.send("b", TASK);
  const incoming = await callee.accept("b", call.envelope, TASK);
  call.close();
  incoming.close();
  denied("unknown_session", () => call.receive(RESULT, null));
  denied("unknown_session", () => incoming.answer(RESULT));
});

test("a guard without a host key says so", async () => {
  const root = openRoot(await makeGuard());
  assert.throws(() => root.send("b", TASK), /option hostKey/);
});
