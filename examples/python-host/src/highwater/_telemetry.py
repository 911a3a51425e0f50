"""OpenTelemetry, through the app's providers. No task, argument or reason goes there."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._errors import LoadError
from ._monitor import Decision

try:
    from opentelemetry import metrics, trace
    from opentelemetry.metrics import CallbackOptions, Observation
except ImportError as error:
    raise LoadError("telemetry needs the extra highwater[otel]") from error

if TYPE_CHECKING:
    from ._guard import Guard

# The SDK keeps only the first callback of a gauge, so that one serves every guard.
_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


def _sessions(_: CallbackOptions) -> Iterator[Observation]:
    versions = [guard._core.ask({"op": "version"}) for guard in list(_guards)]
    yield Observation(sum(version.get("sessions", 0) for version in versions))


def _time_to_expiry(_: CallbackOptions) -> Iterator[Observation]:
    left = []
    for guard in list(_guards):
        if guard._closing.is_set():
            continue
        expiries = [guard._project and guard._project.first_expiry]
        for agent in guard._registered.copy():
            expiries.append(
                guard._core.ask({"op": "lookup", "agent": agent}).get("expires_at")
            )
        left += [at / 1000 - guard._core.clock() for at in expiries if at]
    if left:
        yield Observation(min(left))


_meter = metrics.get_meter("highwater")
_decisions = _meter.create_counter(
    "highwater.decisions", description="Decisions, by operation and code"
)
_failures = {
    "store_failed": _meter.create_counter(
        "highwater.store.failures", description="Requests denied for the store"
    ),
    "audit_failed": _meter.create_counter(
        "highwater.log.failures", description="Requests denied for the audit log"
    ),
}
_meter.create_observable_gauge(
    "highwater.sessions.live", [_sessions], description="Live sessions"
)
_meter.create_observable_gauge(
    "highwater.certificate.time_to_expiry",
    [_time_to_expiry],
    unit="s",
    description="Time until the first certificate expires",
)


def report(guard: Guard) -> None:
    core = guard._core

    def observe(decision: Decision) -> None:
        attributes: dict[str, str | bool] = {
            "highwater.op": decision.op,
            "highwater.code": decision.code,
        }
        _decisions.add(1, dict(attributes))
        if decision.code in _failures:
            _failures[decision.code].add(1)
        span = trace.get_current_span()
        if not span.is_recording():
            return
        if decision.waived:
            attributes["highwater.waived"] = True
        for kind in ("agent", "tool", "channel"):
            # A name that the guard does not know may be a model's text.
            name = getattr(decision, kind)
            if name and core.ask({"op": "lookup", kind: name})["allow"]:
                attributes[f"highwater.{kind}"] = name
        span.add_event("highwater.decision", attributes)

    guard._gate.monitor.observers.append(observe)
    _guards.add(guard)
