"""The observer, the log line and OpenTelemetry."""

import errno

import pytest
from highwater import Decision, Label, ToolCall
from highwater._store.sql import SqlStore
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from .support import denied, start


def test_the_observer_hears_each_decision_and_each_call_of_a_batch(make_guard):
    heard = []
    sales = start(make_guard(observer=heard.append))
    del heard[:-1]
    analyst = sales.invoke("analyst", "secret task")
    analyst.calls([ToolCall("wiki", arguments={"q": "secret"}), ToolCall("missing")])
    assert sales.taint == "PUBLIC"
    assert [(d.op, d.code, d.agent, d.target or d.tool) for d in heard] == [
        ("open", "ok", "sales", None),
        ("invoke", "ok", "sales", "analyst"),
        ("batch", "ok", "analyst", "wiki"),
        ("batch", "unknown_tool", "analyst", "missing"),
    ]
    assert isinstance(heard[-1], Decision)
    assert (heard[-1].conversation, heard[-1].label) == ("c1", Label("INTERNAL"))
    assert "secret" not in repr(heard)


def test_a_failing_observer_changes_no_answer(make_guard, caplog):
    sales = start(make_guard(observer=lambda _: 1 / 0), taint="INTERNAL")
    with denied("write_down"):
        sales.output("blog")
    assert "the observer failed" in caplog.text


def test_each_denial_is_one_line_in_which_names_stay_text(guard, caplog):
    sales = start(guard)
    sales.tool("wiki")
    with denied("unknown_tool"):
        sales.tool('a"\n\x1b\x7f\u202e%s')
    assert caplog.messages == [
        (
            'highwater: denied op=tool code=unknown_tool agent="sales"'
            r' tool="a\"\n\u001b\u007f\u202e%s" conversation="c1"'
        )
    ]


async def test_opentelemetry(make_guard, tmp_path, monkeypatch):
    reader, spans, traces = (
        InMemoryMetricReader(),
        InMemorySpanExporter(),
        TracerProvider(),
    )
    metrics.set_meter_provider(MeterProvider([reader]))
    traces.add_span_processor(SimpleSpanProcessor(spans))
    guard = make_guard(
        {"sales": {"expires_at": "2033-05-18T03:35:00Z"}},
        telemetry=True,
        state_dir=tmp_path / "state",
        audit_dir=tmp_path / "log",
        clock=lambda: 2e9,
    )
    with traces.get_tracer("app").start_as_current_span("turn"):
        sales = await guard.aio.open(
            "sales", user="dana", conversation="c1", task="secret"
        )
        await sales.aio.calls(
            [ToolCall("wiki", arguments={"q": "secret"}), ToolCall("secret")]
        )
    with monkeypatch.context() as patch, denied("store_failed"):
        patch.setattr(SqlStore, "load", lambda *_: 1 / 0)
        sales.output("chat")
    with monkeypatch.context() as patch, denied("audit_failed"):
        patch.setattr("highwater._audit._write", no_room)
        sales.output("chat")

    data = reader.get_metrics_data()
    values = {
        (metric.name, *point.attributes.values()): point.value
        for metric in data.resource_metrics[0].scope_metrics[0].metrics
        for point in metric.data.data_points
    }
    assert values["highwater.decisions", "batch", "unknown_tool"] == 1
    assert values["highwater.decisions", "open", "ok"] == 1
    assert values["highwater.store.failures",] == values["highwater.log.failures",] == 1
    assert values["highwater.sessions.live",] == 1
    assert values["highwater.certificate.time_to_expiry",] == pytest.approx(100)
    (span,) = spans.get_finished_spans()
    assert [event.name for event in span.events] == ["highwater.decision"] * 3
    assert span.events[1].attributes["highwater.tool"] == "wiki"
    assert "secret" not in span.to_json() + data.to_json()


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")
