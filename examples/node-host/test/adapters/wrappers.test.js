import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";

import { Unguardable } from "highwater";
import { GuardedApp, labelled } from "highwater/adapters";

import { denial, makeGuard, POLICY } from "../helpers.js";

const ADA = { user: "ada", conversation: "c1" };
const MAIL = { schema: { properties: { to: {}, cc: {} } } };
const setUp = async (options, app) => new GuardedApp(await makeGuard(options), "a", { channel: "chat", ...app });

test("an approval lets one equal call through, in a later run", async () => {
  const app = await setUp({ policy: { approvers: { "cfo@acme.example": "RESTRICTED" } } });
  const send = app.tool("send_email", () => "sent", MAIL);
  const mail = (to) => send({ to }).then((result) => result.split(":")[0]);
  const { label, pending } = await app.run({ ...ADA, taint: "CONFIDENTIAL" }, () => mail("x@outside.example"));
  const approvals = [{ by: "cfo@acme.example", ticket: pending[0].ticket }];
  const { answer } = await app.run({ ...ADA, label, approvals }, () =>
    Promise.all(["y", "x", "x"].map((name) => mail(`${name}@outside.example`))),
  );
  assert.deepEqual(answer, ["Denied by policy (write_down)", "sent", "Denied by policy (write_down)"]);
});

test("mistakes in the set-up are named", async () => {
  const app = await setUp();
  app.tool("crm_query", () => "one");
  assert.throws(() => app.tool("crm_query", () => "other"), /two functions/);
  assert.throws(() => app.tool("send_email", () => "sent"), /give the option schema/);
  assert.throws(() => app.delegation("stranger", () => ""), /no certificate/);
  await assert.rejects(
    app.run({ ...ADA, scopes: [] }, () => ""),
    /unknown options: scopes/,
  );
  await assert.rejects(setUp({}, { subagents: { b: { tool: ["payroll"] } } }), /lists tools and choices/);
});

test("paths are found through references, alternatives and lists", async () => {
  const send_email = { ...POLICY.tools.send_email, recipient_args: ["mails.to"] };
  const app = await setUp({ policy: { tools: { send_email } } });
  const schema = (mail) => ({
    properties: { mails: { anyOf: [{ type: "null" }, { type: "array", items: { $ref: "#/$defs/mail" } }] } },
    $defs: { mail },
  });
  const work = () => "sent";
  assert.throws(() => app.tool("send_email", work, { schema: schema({ properties: { rcpt: {} } }) }), /"mails.to"/);
  const send = app.tool("send_email", work, {
    schema: schema({ properties: { to: { default: "x@outside.example" } } }),
  });
  const { answer } = await app.run({ ...ADA, taint: "CONFIDENTIAL" }, () =>
    send({ mails: [{ to: "cfo@acme.example" }, {}] }),
  );
  assert.match(answer, /write_down.*x@outside\.example/);
});

test("a function does not run outside a run, or after it", async () => {
  const app = await setUp();
  const read = app.tool("crm_query", assert.fail);
  await assert.rejects(read(), Unguardable);
  const { answer } = await app.run(ADA, () => [new Promise(setImmediate).then(read)]);
  await assert.rejects(answer[0], Unguardable);
});

test("a stream that would act after its function returns ends the run", async () => {
  const app = await setUp();
  const ask = app.delegation("b", async function* () {});
  await assert.rejects(
    app.run(ADA, () => ask().catch(() => "swallowed")),
    /returned a stream/,
  );
});

test("a failed run leaves its label, and a failed tool counts as the policy says", async () => {
  const crm_query = { ...POLICY.tools.crm_query, labels_results: true };
  const app = await setUp({ policy: { tools: { crm_query } } }, { channel: "blog" });
  const read = app.tool("crm_query", () => Promise.reject(new Error(labelled("Globex", "PUBLIC"))));
  let handle;
  await assert.rejects(
    app.run(ADA, (run) => ((handle = run), read())),
    denial("write_down"),
  );
  assert.equal(handle.label.taint, "CONFIDENTIAL");
});

test("a label that a delegation gives its answer counts", async () => {
  const app = await setUp();
  const ask = app.delegation("b", () => labelled("Figures", "RESTRICTED"));
  assert.equal((await app.run(ADA, () => ask())).label.taint, "RESTRICTED");
});

for (const [tool, outcome] of Object.entries({ web_search: "shown", crm_query: "write_down" })) {
  test(`a caller's chunk counts the ${tool} of a callee that is still at work`, async () => {
    const app = await setUp({}, { channel: "blog" });
    const chunks = new EventEmitter();
    const read = app.tool(tool, () => "Figures");
    const ask = app.delegation("b", async () => {
      chunks.emit("chunk", await read());
      await once(chunks, "judged");
    });
    let verdict;
    const running = app.run(ADA, async (run) => {
      const [arrived, asked] = [once(chunks, "chunk"), ask()];
      await arrived;
      verdict = await run.output().then(
        () => "shown",
        ({ code }) => code,
      );
      chunks.emit("judged");
      await asked;
    });
    await Promise.allSettled([running]);
    assert.equal(verdict, outcome);
  });
}

test("what a labelling tool passes on has its `returns`", async () => {
  const crm_query = { ...POLICY.tools.crm_query, labels_results: true };
  const app = await setUp({ policy: { tools: { ...POLICY.tools, crm_query } } }, { channel: "blog" });
  const search = app.tool("web_search", () => "found");
  const summarize = app.delegation("b", () => search());
  const heard = [];
  const read = app.tool("crm_query", async (_, then) => {
    heard.push(await then());
    return labelled("Figures", "PUBLIC");
  });
  for (const passOn of [() => summarize(), (run) => run.output()]) {
    const running = app.run(ADA, (run) => read({}, () => passOn(run)));
    await assert.rejects(running, denial("write_down"));
  }
  assert.match(heard.join("\n"), /^Denied by policy \(write_down\).*$/);
});

test("a chunk is not judged as another run's", async () => {
  const app = await setUp({}, { channel: "blog" });
  const chunks = new EventEmitter();
  const relay = app.run({ user: "bob", conversation: "c2" }, async () => (await once(chunks, "run"))[0].output());
  const refused = assert.rejects(relay, /inside another run/);
  await new Promise(setImmediate);
  const first = app.run({ ...ADA, taint: "CONFIDENTIAL" }, (run) => (chunks.emit("run", run), refused));
  await Promise.all([refused, assert.rejects(first, denial("write_down"))]);
});

test("a delegation keeps its limits in another app's run", async () => {
  const guard = await makeGuard();
  const withTools = (tools) => new GuardedApp(guard, "a", { channel: "chat", subagents: tools && { b: { tools } } });
  const ask = withTools(["web_search"]).delegation("b", () => "Found");
  for (const other of [withTools(), withTools(["crm_query"])])
    await assert.rejects(
      other.run(ADA, () => ask()),
      /other limits/,
    );
  assert.equal((await withTools(["web_search"]).run(ADA, () => ask())).answer, "Found");
});

test("a delegation is judged by the entry of its name", async () => {
  const app = await setUp();
  const send_email = () => "Sent";
  assert.throws(() => app.delegation("b", send_email), /give the option schema/);
  assert.throws(() => app.delegation("b", send_email, { name: "send_mail" }), /not in the policy/);
  const asks = [
    app.delegation("b", send_email, MAIL),
    app.delegation("b", () => "Sent", { name: "send_email", ...MAIL }),
  ];
  for (const ask of asks) {
    const { answer } = await app.run({ ...ADA, taint: "CONFIDENTIAL" }, async () => [
      await ask({ to: "cfo@acme.example" }),
      await ask({ to: "x@outside.example" }),
    ]);
    assert.match(answer.join(), /^Sent,Denied by policy \(write_down\)/);
  }
});

test("a denial that ends a run is checked for the channel, since its reason quotes the model", async () => {
  const guard = await makeGuard();
  const own = guard.open("a", { user: "ada", conversation: "c2", label: { level: "CONFIDENTIAL" } });
  const work = () => own.tool("send_email", ["globex-2.4m@outside.example"]);
  for (const [channel, isShown] of Object.entries({ chat: true, blog: false })) {
    const running = new GuardedApp(guard, "a", { channel }).run({ ...ADA, taint: "CONFIDENTIAL" }, work);
    await assert.rejects(running, (error) => denial("write_down")(error) && /globex/.test(error.message) === isShown);
  }
});
