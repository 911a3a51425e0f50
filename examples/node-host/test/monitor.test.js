import assert from "node:assert/strict";
import { test } from "node:test";

import { context, metrics, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";

import { fullDisk } from "./disk.js";
import { certificate, denied, makeGuard, NOW, openRoot, scratch } from "./helpers.js";
import { worker } from "./store-cases.js";

test("the observer is told of each decision, and of no task or argument", async () => {
  const seen = [];
  const root = openRoot(await makeGuard({ observer: (decision) => seen.push(decision) }));
  seen.length = 0;
  root.invoke("b", { task: "secret" }).batch([{ tool: "crm_query", arguments: { q: "secret" } }, { tool: "missing" }]);
  assert.deepEqual(
    seen.map(({ op, code, conversation, agent, target, tool }) => [op, code, conversation, agent, target ?? tool]),
    [
      ["invoke", "ok", "c1", "a", "b"],
      ["batch", "ok", "c1", "b", "crm_query"],
      ["batch", "unknown_tool", "c1", "b", "missing"],
    ],
  );
  assert.doesNotMatch(JSON.stringify(seen), /secret/);
});

test("an observer or a logger that fails changes no verdict", async () => {
  const warnings = [];
  for (const observer of [() => assert.fail("broken"), async () => assert.fail("broken")]) {
    const root = openRoot(await makeGuard({ observer, onWarning: (line) => warnings.push(line) }));
    root.tool("crm_query");
    denied("write_down", () => root.output("blog"));
  }
  assert.match(warnings[0], /the observer failed: "broken"/);
  const root = openRoot(await makeGuard({ onWarning: () => assert.fail("broken") }));
  denied("unknown_tool", () => root.tool("missing"));
});

test("each denial is one line, whatever a model calls its tool", async (t) => {
  const { mock } = t.mock.method(console, "warn", () => {});
  const root = openRoot(await makeGuard({ onWarning: undefined }));
  root.tool("web_search");
  denied("unknown_tool", () => root.tool('x"\n\x1b[2J\u202e'));
  denied("unknown_agent", () => root.invoke("y".repeat(300)));
  assert.deepEqual(
    mock.calls.map((call) => call.arguments[0]),
    [
      String.raw`highwater: denied op=tool code=unknown_tool agent="a" tool="x\"\n\u001b[2J\u202e" conversation="c1"`,
      `highwater: denied op=invoke code=unknown_agent agent="a" target="${"y".repeat(200)}" conversation="c1"`,
    ],
  );
});

/** Registers the SDK, and returns the functions that read what it has exported. */
function openTelemetry(t) {
  const [points, spans] = [new InMemoryMetricExporter(1), new InMemorySpanExporter()];
  const meters = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter: points })] });
  metrics.setGlobalMeterProvider(meters);
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  t.after(() => ([metrics, trace, context].forEach((api) => api.disable()), meters.shutdown()));
  return {
    events: () => spans.getFinishedSpans().flatMap((span) => span.events),
    async values() {
      await meters.forceFlush();
      const exported = points.getMetrics().at(-1).scopeMetrics[0].metrics;
      const entries = exported.flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }) => [[descriptor.name, ...Object.values(attributes)].join(" "), value]),
      );
      return Object.fromEntries(entries);
    },
  };
}

test("OpenTelemetry gets counts, gauges and an event on the current span", async (t) => {
  const { events, values } = openTelemetry(t);
  const root = openRoot(await worker(t, { telemetry: true, agents: { a: {}, b: {} } }));
  await trace.getTracer("app").startActiveSpan("turn", async (span) => {
    const callee = await root.async.invoke("b", { task: "secret" });
    callee.tool("crm_query", [], { arguments: { q: "secret" } });
    denied("write_down", () => callee.tool("send_email", ["secret@evil.example"]));
    denied("unknown_tool", () => callee.tool("secret"));
    span.end();
  });
  assert.deepEqual(await values(), {
    "highwater.decisions configure ok": 1,
    "highwater.decisions register ok": 2,
    "highwater.decisions open ok": 1,
    "highwater.decisions invoke ok": 1,
    "highwater.decisions tool ok": 1,
    "highwater.decisions tool write_down": 1,
    "highwater.decisions tool unknown_tool": 1,
    "highwater.sessions.live": 2,
    "highwater.certificate.time_to_expiry": (Date.parse((await certificate("a")).expires_at) - NOW) / 1000,
  });
  assert.deepEqual(
    events().map(({ name, attributes }) => `${name} ${attributes["highwater.code"]}`),
    ["ok", "ok", "write_down", "unknown_tool"].map((code) => `highwater.decision ${code}`),
  );
  assert.doesNotMatch(JSON.stringify(events()), /secret/);
});

test("OpenTelemetry gets no name that the guard does not know", async (t) => {
  const { events } = openTelemetry(t);
  const guard = await worker(t, { telemetry: true, observeOnly: true });
  trace.getTracer("app").startActiveSpan("turn", (span) => {
    openRoot(guard).invoke("secret agent").output("secret channel");
    span.end();
  });
  assert.equal(events().length, 3);
  assert.doesNotMatch(JSON.stringify(events()), /secret/);
});

test("OpenTelemetry counts failures of the store and of the log", async (t) => {
  const { values } = openTelemetry(t);
  const store = { synchronous: true, load: () => assert.fail("away") };
  const guard = await makeGuard({ telemetry: true, store, auditDir: scratch(t) });
  denied("store_failed", () => openRoot(guard));
  const free = fullDisk(t);
  denied("audit_failed", () => guard.revoke("b"));
  free();
  const counted = await values();
  guard.close();
  assert.deepEqual([counted["highwater.store.failures"], counted["highwater.log.failures"]], [1, 1]);
});
