"""Finds graphs that an agent's middleware runs, which no session stands for."""

from __future__ import annotations

from langchain_core.runnables import RunnableConfig

from ._tripwire import task_of

_HOOKS = (".before_agent", ".before_model", ".after_model", ".after_agent")


class Nesting:
    """Knows the nodes of one scope's agents. A tool's body is in a scope of its own."""

    def __init__(self) -> None:
        self._nodes: set[tuple[str, ...]] = set()

    def add(self, config: RunnableConfig) -> None:
        self._nodes.add(_path(config))

    def is_in_middleware(self, config: RunnableConfig) -> bool:
        # A run can resume at a hook, with nothing added yet, so those go by name.
        path = _path(config)
        return any(
            path[:end] in self._nodes or path[end - 1].endswith(_HOOKS)
            for end in range(1, len(path))
        )


def _path(config: RunnableConfig) -> tuple[str, ...]:
    """Without ids and counters, which a graph with `checkpointer=True` drops."""
    parts = task_of(config).split("|")
    return tuple(part.partition(":")[0] for part in parts if not part.isdigit())
