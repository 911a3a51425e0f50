"""Tools that run at the model's provider, where the guard cannot judge them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from .._adapter.refusal import AT_THE_PROVIDER


def hosted_tools(
    agent: str, model: object, tools: Iterable[object], settings: Mapping[str, object]
) -> Iterator[str]:
    """Describes each tool that would run, and any history that is kept, at the model's provider."""
    for tool in tools:
        if isinstance(tool, Mapping):
            name = tool.get("name") or tool.get("type") or next(iter(tool), "")
            yield f"agent {agent!r} has the provider-hosted tool {name!r}"
    unbound = getattr(model, "bound", model)
    places = (
        settings,
        getattr(model, "kwargs", None),
        getattr(unbound, "__dict__", None),
        getattr(unbound, "model_kwargs", None),
    )
    found = [place for place in places if isinstance(place, Mapping)]
    bodies = [place.get("extra_body") for place in found]
    found += [body for body in bodies if isinstance(body, Mapping)]
    for name in AT_THE_PROVIDER:
        if any(place.get(name) not in (None, []) for place in found):
            yield f"the model of agent {agent!r} sets {name!r}, for provider-hosted tools or history"
    for fallback in getattr(unbound, "fallbacks", ()):
        yield from hosted_tools(agent, fallback, (), {})
