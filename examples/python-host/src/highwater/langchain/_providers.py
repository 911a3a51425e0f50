"""Who provides each tool, since the policy labels a tool by its name alone."""

from __future__ import annotations

from collections.abc import Iterator

from langchain_core.tools import BaseTool

from ._introspect import variables

# Where the tools of langchain.mcp and langchain-mcp-adapters keep their server.
_CONNECTIONS = ("client", "session", "connection")


class Providers:
    """Binds each name to its first provider: an MCP server, or the application."""

    def __init__(self, known: Providers | None = None) -> None:
        self._first: dict[str, BaseTool] = dict(known._first) if known else {}

    def conflicts(self, tool: BaseTool) -> Iterator[str]:
        first = self._first.setdefault(tool.name, tool)
        if first is not tool and _server(first) != _server(tool):
            yield (
                f"two providers offer a tool named {tool.name!r}, and one label cannot "
                "cover both: rename one, and give each an entry in the policy"
            )


def _server(tool: BaseTool) -> object:
    if not isinstance(tool.args_schema, dict):
        return None
    used = variables(getattr(tool, "coroutine", None))
    return next((used[name] for name in _CONNECTIONS if used.get(name)), None)
