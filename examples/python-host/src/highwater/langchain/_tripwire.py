"""Stops tools and agents that start inside a run without having asked the guard."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, ensure_config

from .. import Guard
from .._adapter.refusal import refuse
from ._badge import is_unguarded_agent
from ._branches import Branches

_TASK = "langgraph_checkpoint_ns"


def task_of(config: RunnableConfig) -> str:
    """Names one execution of a node, as `node:id` under those of its parent graphs."""
    return str(config["metadata"][_TASK])


class Tripwire(BaseCallbackHandler):
    """Callbacks reach every nested graph, even one that no start-up check could find."""

    raise_error = True
    run_inline = True
    ignore_llm = True  # Tokens and ends; `on_chat_model_start` is still called.

    def __init__(self, guard: Guard) -> None:
        self.branches = Branches()
        self._guard = guard
        self._cleared: list[str] = []

    @contextmanager
    def cleared(self, config: RunnableConfig) -> Iterator[None]:
        """Lets the running node, but no graph nested in it, use tools."""
        task = task_of(config)
        self._cleared.append(task)
        try:
            yield
        finally:
            self._cleared.remove(task)

    def on_chain_start(
        self, *_: object, metadata: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        if metadata and _TASK in metadata:
            self.branches.note(metadata[_TASK], metadata)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if (metadata or {}).get(_TASK) not in self._cleared:
            name = serialized.get("name")
            refuse(self._guard, [f"tool {name!r} was called without guard_middleware"])

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: object,
        *,
        metadata: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        metadata = metadata or {}
        nested = "|" in metadata.get(_TASK, "")
        calls_model = metadata.get("langgraph_node") == "model"
        if nested and calls_model and is_unguarded_agent(ensure_config()):
            name = metadata.get("lc_agent_name", "without a name")
            refuse(self._guard, [f"an agent ({name}) ran without guard_middleware"])
