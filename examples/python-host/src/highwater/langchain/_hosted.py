"""Tools that run at the model's provider, where the guard cannot judge them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

# Model settings with which a provider runs tools itself.
_HOSTED_SETTINGS = ("tools", "mcp_servers", "web_search_options", "search_parameters")


def hosted_tools(
    agent: str, model: object, tools: Iterable[object], settings: Mapping[str, object]
) -> Iterator[str]:
    """Describes each tool that would run at the model's provider."""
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
        getattr(unbound, "extra_body", None),
    )
    found = [place for place in places if isinstance(place, Mapping)]
    for name in _HOSTED_SETTINGS:
        if any(place.get(name) not in (None, []) for place in found):
            yield f"the model of agent {agent!r} sets {name!r}, for provider-hosted tools"
