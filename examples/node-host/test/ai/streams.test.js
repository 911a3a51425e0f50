import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { inspect } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

import { APICallError, tool } from "ai";
import { labelled } from "highwater/adapters";
import { z } from "zod";

import { denial } from "../helpers.js";
import { agent, call, collect, GO, heard, setUp } from "./kit.js";

const SECRET = "salary-914000";
const LONG = () => ({ chunks: Array(200).fill("word ") });
const outputs = (parts) => parts.filter(({ type }) => type === "tool-result").map(({ output }) => output);

test("a denial fails the text stream and the result, and no callback sees the data", async () => {
  const world = await setUp();
  const seen = [];
  const tools = { payroll: world.make("payroll", undefined, { execute: () => SECRET }) };
  const note = (event) => void seen.push(event);
  const a = agent("a", [call("payroll"), SECRET], tools, {
    onStepEnd: note,
    onEnd: note,
    onAbort: note,
    onError: note,
  });
  const result = await world.guarded(a, { channel: "blog" }).stream(GO);
  await assert.rejects(collect(result.textStream), denial("write_down"));
  await assert.rejects(result.text, denial("write_down"));
  assert.deepEqual([inspect(seen, { depth: 9 }).includes(SECRET), world.isOpen()], [false, false]);
});

test("an error that breaks the model's stream is output too", async () => {
  const world = await setUp();
  const a = agent("a", []);
  a.settings.model.doStream = async () => ({
    stream: new ReadableStream({ pull: (out) => out.error(new Error(SECRET)) }),
  });
  const result = await world.guarded(a, { channel: "blog" }).stream({ ...GO, taint: "RESTRICTED" });
  await assert.rejects(collect(result.stream), denial("write_down"));
  assert.equal(world.isOpen(), false);
});

test("each label is stored before the data that it covers leaves", async () => {
  const world = await setUp();
  const events = [];
  const onLabel = async ({ taint }) => (await tick(), events.push(taint));
  const result = await world.guarded(agent("a", [call("crm_query"), "Done"], world.tools)).stream({ ...GO, onLabel });
  for await (const { type } of result.stream) if (type === "tool-result") events.push(type);
  assert.deepEqual(events.slice(-2), ["CONFIDENTIAL", "tool-result"]);
  assert.equal(new Set(events).size, events.length);
});

test("if a label cannot be stored, nothing leaves", async () => {
  const world = await setUp();
  const result = await world
    .guarded(agent("a", ["Hi"]))
    .stream({ ...GO, onLabel: () => Promise.reject(new Error("away")) });
  await assert.rejects(result.textStream.getReader().read(), /away/);
  assert.equal(world.isOpen(), false);
});

test("a client that hangs up ends the run, and the next one works", async () => {
  const world = await setUp();
  const guarded = world.guarded(agent("a", [call("crm_query"), LONG, "Again"], world.tools));
  const client = new AbortController();
  const result = await guarded.stream({ ...GO, abortSignal: client.signal });
  const types = [];
  for await (const { type } of result.stream) if (types.push(type) && type === "text-delta") client.abort();
  assert.deepEqual([types.at(-1), guarded.label(result).taint, world.isOpen()], ["abort", "CONFIDENTIAL", false]);
  assert.equal((await guarded.generate(GO)).text, "Again");
});

test("a stream that is dropped with no signal is closed once it is collected", async () => {
  const world = await setUp();
  const guarded = world.guarded(agent("a", [LONG]));
  await guarded.stream(GO).then((result) => result.textStream.getReader().read());
  assert.equal(world.isOpen(), true);
  setFlagsFromString("--expose-gc");
  for (let tries = 0; tries < 50 && world.isOpen(); tries++) await tick(runInNewContext("gc")());
  assert.equal(world.isOpen(), false);
});

test("a stream that the SDK retries stays guarded to its end", async () => {
  const world = await setUp();
  const a = agent("a", [call("crm_query"), call("web_search"), "Done"], world.tools, { streamRetries: 1 });
  const { model } = a.settings;
  const { doStream } = model;
  model.doStream = async () => {
    model.doStream = doStream;
    const error = new APICallError({
      message: "cut",
      url: "",
      requestBodyValues: {},
      isRetryable: true,
      responseHeaders: { "retry-after-ms": "0" },
    });
    return {
      stream: ReadableStream.from([
        { type: "text-start", id: "t" },
        { type: "text-delta", id: "t", delta: "Hm" },
        { type: "error", error },
      ]),
    };
  };
  assert.equal(await (await world.guarded(a).stream(GO)).text, "Done");
  assert.deepEqual([heard(a), world.isOpen()], [["ok", "write_down"], false]);
});

test("a preliminary result is shown only while the label covers it", async () => {
  const world = await setUp();
  async function* execute() {
    yield "searching";
    yield labelled(SECRET, "RESTRICTED");
    yield "done";
  }
  const guarded = world.guarded(
    agent("a", [call("web_search"), "Done"], { web_search: world.make("", undefined, { execute }) }),
  );
  const result = await guarded.stream(GO);
  assert.deepEqual(outputs(await collect(result.stream)), ["searching", "done", "done"]);
  assert.equal(guarded.label(result).taint, "RESTRICTED");
});

for (const [how, options, expected] of [
  ["reach a channel that may have them", {}, ["starting", "yes", "yes", "yes"]],
  ["stop at its own label", { channel: "team" }, ["starting"]],
  ["never leave an isolated one", { subagents: { b: { choices: ["yes"] } } }, ["yes", "yes"]],
]) {
  test(`a subagent's preliminary results ${how}`, async () => {
    const world = await setUp();
    const b = agent("b", [call("crm_query"), "yes"], world.tools);
    async function* execute() {
      yield "starting";
      const result = await b.stream({ prompt: "Help" });
      yield* result.textStream;
      yield result.text;
    }
    const a = agent("a", [call("ask"), "Done"], { ask: tool({ inputSchema: z.object({}), execute }) });
    const { stream } = await world.guarded(a, { delegates: { ask: b }, ...options }).stream(GO);
    const parts = [];
    const code = await stream
      .pipeTo(new WritableStream({ write: (part) => void parts.push(part) }))
      .catch((error) => error.code);
    assert.deepEqual([outputs(parts), code], [expected, options.channel && "write_down"]);
  });
}

test("a transform that stops the stream ends the run", async () => {
  const world = await setUp();
  const long = () => ({ chunks: Array(100).fill("more") });
  const experimental_transform = ({ stopStream }) =>
    new TransformStream({
      transform(part, out) {
        if (part.type === "text-start") stopStream();
        if (part.type !== "text-delta") out.enqueue(part);
      },
    });
  const result = await world.guarded(agent("a", [long])).stream({ ...GO, experimental_transform });
  const types = (await collect(result.stream)).map(({ type }) => type);
  assert.deepEqual([types, world.isOpen()], [["start", "start-step", "text-start"], false]);
});
