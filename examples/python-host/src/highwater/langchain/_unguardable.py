"""Paths that the guard cannot cover."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping

from .._errors import Unguardable
from .._guard import Guard

# Model settings with which a provider runs tools itself.
_HOSTED_SETTINGS = ("tools", "mcp_servers", "web_search_options", "search_parameters")


def refuse(guard: Guard, *problems: str) -> None:
    """Raises Unguardable if there is a problem, or logs it in observe-only mode."""
    if problems and not guard.observe_only:
        raise Unguardable("\n".join(problems))
    for problem in problems:
        logging.getLogger("highwater").warning(
            "HIGHWATER OBSERVE-ONLY, NOT ENFORCED: unguardable: %s", problem
        )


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
