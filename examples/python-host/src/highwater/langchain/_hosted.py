"""Tools that run at the model's provider, where the guard cannot judge them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import Runnable

from .._adapter.refusal import AT_THE_PROVIDER

_WRAPPED = ("bound", "runnable", "default")
# The last is where `init_chat_model` keeps those of a model that a run may configure.
_NESTED = ("kwargs", "model_kwargs", "extra_body", "_default_config")


def hosted_tools(
    agent: str, model: object, tools: Iterable[object], settings: Mapping[str, object]
) -> Iterator[str]:
    """Describes each tool that would run, and any history that is kept, at the model's provider."""
    for tool in tools:
        if isinstance(tool, Mapping):
            name = tool.get("name") or tool.get("type") or next(iter(tool), "")
            yield f"agent {agent!r} has the provider-hosted tool {name!r}"
    places = [*_settings_in(settings), *_settings_of(model)]
    for name in AT_THE_PROVIDER:
        if any(place.get(name) not in (None, []) for place in places):
            yield f"the model of agent {agent!r} sets {name!r}, for provider-hosted tools or history"


def _settings_of(model: object) -> Iterator[Mapping[str, Any]]:
    """Those of a model, and of each that it binds, retries or falls back to."""
    fields = getattr(model, "__dict__", {})
    yield from _settings_in(fields)
    for inner in (*map(fields.get, _WRAPPED), *fields.get("fallbacks", ())):
        if isinstance(inner, Runnable):
            yield from _settings_of(inner)


def _settings_in(place: object) -> Iterator[Mapping[str, Any]]:
    if isinstance(place, Mapping):
        yield place
        for name in _NESTED:
            if name in place:
                yield from _settings_in(place[name])
