"""Finding, before any run, the paths of a graph that the guard would not cover.

A compiled agent does not publish its model, hosted tools or middleware, so they are
read from the closures that `create_agent` builds. An agent that is not built as
expected is reported, never assumed to be safe.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.protocol import PregelProtocol

from .._guard import Guard
from ._agent import Agent
from ._middleware import Graph, HighwaterInner, HighwaterOuter, agent_of
from ._unguardable import hosted_tools


class Survey:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._visited: set[int] = set()

    def certificate(self, agent: str) -> Iterator[str]:
        if not self._guard.has_agent(agent):
            yield f"agent {agent!r} has no certificate"

    def graph(self, graph: object, where: str) -> Iterator[str]:
        if id(graph) in self._visited:
            return
        self._visited.add(id(graph))
        if not isinstance(graph, CompiledStateGraph):
            yield f"{where} is a {type(graph).__name__}, not a local compiled StateGraph"
        elif agent := agent_of(graph):
            yield from self._agent(graph, agent)
        elif "default_tools" in _model_node(graph):
            yield f"{where} is an agent ({graph.name}) without guard_middleware"
        else:
            yield from self._nodes(graph)

    def _nodes(self, graph: Graph) -> Iterator[str]:
        for name, node in graph.nodes.items():
            if node.cache_policy or graph.cache_policy:
                yield f"node {name!r} is cached, so its result could change threads"
            if isinstance(node.bound, ToolNode):
                tools = ", ".join(node.bound.tools_by_name)
                yield f"node {name!r} runs tools ({tools}) outside a guarded agent"
            for nested in _nested(node):
                yield from self.graph(nested, f"node {name!r}")

    def _agent(self, graph: Graph, agent: Agent) -> Iterator[str]:
        yield from self.certificate(agent.id)
        built = _model_node(graph)
        tool_node = getattr(graph.nodes.get("tools"), "bound", None)
        if "default_tools" not in built or not isinstance(tool_node, ToolNode):
            yield f"agent {agent.id!r} comes from an unsupported version of LangChain"
            return
        yield from hosted_tools(
            agent.id, built.get("model"), built["default_tools"], {}
        )
        yield from _order(agent, built.get("wrap_model_call_handler"))
        yield from _order(agent, getattr(tool_node, "_wrap_tool_call", None))
        for name, tool in tool_node.tools_by_name.items():
            where = f"tool {name!r} of agent {agent.id!r}"
            if name in agent.subagents:
                graphs = [*agent.subagents[name], *_graphs_in(tool)]
                for subagent in graphs:
                    yield from self.graph(subagent, f"the subagent of {where}")
                invokes = graphs and all(_has_agent(each) for each in graphs)
                if not invokes and not self._guard.has_tool(name):
                    yield f"{where} runs no guarded agent, so the policy must list it"
            elif any(_graphs_in(tool)):
                yield f"{where} refers to a graph, but is not listed in `subagents`"
            elif name not in agent.handoffs and not self._guard.has_tool(name):
                yield f"{where} is not in the policy, `subagents` or `handoffs`"
        for name in {*agent.subagents, *agent.handoffs} - {*tool_node.tools_by_name}:
            yield f"agent {agent.id!r} lists {name!r}, but has no such tool"
        for receiver in agent.handoffs.values():
            yield from self.certificate(receiver)


def _has_agent(graph: object, above: tuple[object, ...] = ()) -> bool:
    if not isinstance(graph, CompiledStateGraph) or graph in above:
        return False
    nested = (each for node in graph.nodes.values() for each in _nested(node))
    return bool(agent_of(graph)) or any(_has_agent(g, (*above, graph)) for g in nested)


def _nested(node: Any) -> list[object]:
    return [*node.subgraphs, *_graphs_in(node.bound)]


def _order(agent: Agent, handler: object) -> Iterator[str]:
    """Names the middleware that wraps a call outside the guard's pair."""
    chain = list(_wrappers(handler))
    kinds = [type(middleware) for middleware in chain]
    if HighwaterOuter not in kinds or HighwaterInner not in kinds:
        yield f"agent {agent.id!r} lacks part of the list from guard_middleware"
        return
    before = chain[: kinds.index(HighwaterOuter)]
    after = chain[kinds.index(HighwaterInner) + 1 :]
    # A reviewer's edit may come first: that middleware neither runs tools nor has data.
    for stray in [m for m in before if type(m) is not HumanInTheLoopMiddleware] + after:
        yield (
            f"middleware {stray.name!r} of agent {agent.id!r} could bypass the guard: "
            "pass it to guard_middleware"
        )


def _wrappers(handler: Any) -> Iterator[Any]:
    """The middleware composed into a handler, outermost first."""
    handler = inspect.unwrap(handler)
    if inspect.ismethod(handler):
        yield handler.__self__
    else:
        parts = _variables(handler)
        for part in ("outer", "inner"):
            if part in parts:
                yield from _wrappers(parts[part])


def _model_node(graph: Graph) -> Mapping[str, Any]:
    bound = getattr(graph.nodes.get("model"), "bound", None)
    return _variables(getattr(bound, "func", None))


def _graphs_in(runnable: object) -> Iterator[object]:
    """The graphs that a node's or tool's function names, alone or in a collection."""
    for attribute in ("func", "afunc", "coroutine"):
        for value in _variables(getattr(runnable, attribute, None)).values():
            items = list(value.values()) if isinstance(value, dict) else value
            for item in items if isinstance(items, list | tuple) else [value]:
                if isinstance(item, PregelProtocol):
                    yield item


def _variables(function: object) -> Mapping[str, Any]:
    """The closure and global variables that a function uses."""
    if inspect.isfunction(function):
        with suppress(ValueError):  # One is not yet assigned.
            used = inspect.getclosurevars(function)
            return {**used.globals, **used.nonlocals}
    return {}
