// OpenTelemetry, through the providers that the app has registered. No task, argument or reason goes there.
import type * as Api from "@opentelemetry/api";

import type { Context } from "./context.js";
import { importOptional } from "./optional.js";

/** Returns the function that stops it. `firstExpiry` gives the time at which a certificate next expires. */
export async function startTelemetry(context: Context, firstExpiry: () => number): Promise<() => void> {
  const { metrics, trace } = await importOptional<typeof Api>("@opentelemetry/api", "telemetry");
  const { engine, monitor } = context;
  const meter = metrics.getMeter("highwater");

  const decisions = meter.createCounter("highwater.decisions", { description: "Decisions, by operation and code" });
  const storeFailures = meter.createCounter("highwater.store.failures", {
    description: "Requests denied for the store",
  });
  const logFailures = meter.createCounter("highwater.log.failures", {
    description: "Requests denied for the audit log",
  });
  // A name that the guard does not know may be a model's text.
  const known = (kind: string, name: string | undefined): Api.Attributes =>
    name && engine.ask({ op: "lookup", [kind]: name }).allow ? { [`highwater.${kind}`]: name } : {};
  monitor.observers.push(({ op, code, waived, agent, tool, channel }) => {
    const attributes = { "highwater.op": op, "highwater.code": code };
    decisions.add(1, attributes);
    if (code === "store_failed") storeFailures.add(1);
    if (code === "audit_failed") logFailures.add(1);
    trace.getActiveSpan()?.addEvent("highwater.decision", {
      ...attributes,
      ...(waived && { "highwater.waived": true }),
      ...known("agent", agent),
      ...known("tool", tool),
      ...known("channel", channel),
    });
  });

  const sessions = meter.createObservableGauge("highwater.sessions.live", { description: "Live sessions" });
  const expiry = meter.createObservableGauge("highwater.certificate.time_to_expiry", {
    description: "Time until the first certificate expires",
    unit: "s",
  });
  const observe = (result: Api.BatchObservableResult): void => {
    const version = engine.ask({ op: "version" });
    if (version.allow) result.observe(sessions, version.sessions ?? 0);
    const left = firstExpiry() - engine.clock();
    if (Number.isFinite(left)) result.observe(expiry, left / 1000);
  };
  meter.addBatchObservableCallback(observe, [sessions, expiry]);
  return () => meter.removeBatchObservableCallback(observe, [sessions, expiry]);
}
