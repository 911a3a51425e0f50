"""What a compiled agent does not publish, read from the closures that built it."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CellType
from typing import Any

from langchain.agents import create_agent
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.protocol import PregelProtocol

Graph = CompiledStateGraph[Any, Any, Any, Any]


def model_node(graph: Graph) -> Mapping[str, Any] | None:
    """The variables of the graph's model node, if `create_agent` made the graph."""
    function = getattr(getattr(graph.nodes.get("model"), "bound", None), "func", None)
    if getattr(function, "__module__", None) != create_agent.__module__:
        return None
    return variables(function)


def wrappers(handler: Any) -> Iterator[Any]:
    """The hooks composed into a handler, outermost first."""
    if inspect.ismethod(inspect.unwrap(handler)):
        yield handler
    else:
        parts = variables(inspect.unwrap(handler))
        for part in ("outer", "inner"):
            if part in parts:
                yield from wrappers(parts[part])


def middleware_of(hook: Any) -> Any:
    return inspect.unwrap(hook).__self__


def untrace(graph: Graph, tools: ToolNode, kinds: tuple[type, ...]) -> None:
    """Takes LangSmith's wrapper off the hooks of these kinds of middleware.

    Even with tracing off it costs more than the guard's own work. A hook that is not
    found here keeps it, and is only slower.
    """

    def bare(handler: Any) -> Any:
        function = inspect.unwrap(handler)
        if inspect.ismethod(function):
            return function if isinstance(function.__self__, kinds) else handler
        visit(function, "outer", "inner")
        return handler

    def visit(function: Any, *names: str) -> None:
        for name, cell in _cells(function):
            if name in names:
                cell.cell_contents = bare(cell.cell_contents)

    model: Any = graph.nodes["model"].bound
    visit(model.func, "wrap_model_call_handler")
    visit(model.afunc, "awrap_model_call_handler")
    tools._wrap_tool_call = bare(tools._wrap_tool_call)
    tools._awrap_tool_call = bare(tools._awrap_tool_call)


def graphs_in(runnable: object) -> Iterator[object]:
    """The graphs that a node's or tool's function names, alone or in a collection."""
    for attribute in ("func", "afunc", "coroutine"):
        for value in variables(getattr(runnable, attribute, None)).values():
            items = list(value.values()) if isinstance(value, dict) else value
            for item in items if isinstance(items, list | tuple) else [value]:
                if isinstance(item, PregelProtocol):
                    yield item


def variables(function: object) -> Mapping[str, Any]:
    """The closure and global variables that a function uses."""
    if not inspect.isfunction(function):
        return {}
    # inspect.getclosurevars would take `client.graph` for a use of the global `graph`.
    found = {
        step.argval: function.__globals__[step.argval]
        for step in dis.get_instructions(function)
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__
    }
    for name, cell in _cells(function):
        with suppress(ValueError):  # It is not yet assigned.
            found[name] = cell.cell_contents
    return found


def _cells(function: object) -> Iterator[tuple[str, CellType]]:
    if inspect.isfunction(function):
        names = function.__code__.co_freevars
        yield from zip(names, function.__closure__ or (), strict=True)
