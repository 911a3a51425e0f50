"""The pair of middleware that encloses an agent's own."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.config import get_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from .._errors import Denied, Unguardable
from ._agent import Agent, ignores_limit
from ._badge import state_schema
from ._introspect import Graph
from ._scope import Scope
from ._unguardable import hosted_tools, refuse

Middleware = AgentMiddleware[Any, Any, Any]
_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_Result = ToolMessage | Command[Any]


def guard_middleware(
    agent: str,
    middleware: Sequence[Middleware] = (),
    *,
    subagents: Mapping[str, Graph | Sequence[Graph]] | None = None,
    handoffs: Mapping[str, str] | None = None,
) -> list[Middleware]:
    """The `middleware` for one `create_agent`.

    Args:
        agent: The id in the agent's certificate.
        middleware: The agent's other middleware.
        subagents: For each tool that runs agents, by name, the graph or graphs it runs.
        handoffs: For each hand-off tool, by name, the id of the agent that takes over.
    """
    graphs: dict[str, Sequence[object]] = {
        tool: list(given) if isinstance(given, list | tuple) else [given]
        for tool, given in (subagents or {}).items()
    }
    callees: dict[str, Callable[[Mapping[str, Any]], str | None]] = {
        tool: _always(callee.id)
        for tool, given in graphs.items()
        if len(given) == 1 and (callee := agent_of(given[0]))
    }
    described = Agent(agent, graphs, dict(handoffs or {}), callees)
    return [HighwaterOuter(described), *middleware, HighwaterInner(described)]


def _always(agent: str) -> Callable[[object], str]:
    return lambda _: agent


def agent_of(graph: object) -> Agent | None:
    """The agent, if the graph was made by `create_agent` with `guard_middleware`."""
    nodes = graph.nodes if isinstance(graph, CompiledStateGraph) else {}
    if node := nodes.get("HighwaterOuter.before_agent"):
        outer = getattr(getattr(node.bound, "func", None), "__self__", None)
        if isinstance(outer, HighwaterOuter):
            return outer.agent
    return None


class HighwaterOuter(Middleware):
    """Judges and stores before other middleware can act, or answer from a cache."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.state_schema = state_schema(agent.id)

    def before_agent(self, state: Mapping[str, Any], runtime: object) -> None:
        scope = self.agent.scope(get_config())
        scope.run.pull()
        self._start(scope, state)
        scope.run.push()

    async def abefore_agent(self, state: Mapping[str, Any], runtime: object) -> None:
        scope = self.agent.scope(get_config())
        await scope.run.apull()
        self._start(scope, state)
        await scope.run.apush()

    def _start(self, scope: Scope, state: Mapping[str, Any]) -> None:
        with scope.failing():
            session = scope.enter(self.agent.id, get_config())
            for key, paths in self.agent.preloads.items():
                for _ in () if state.get(key) else paths:
                    session.tool("read_file")

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        config = get_config()
        scope = self.agent.scope(config)
        scope.run.pull()
        with scope.failing():
            scope.enter(self.agent.id, config)
        scope.run.push()
        with scope.run.tripwire.cleared(config):
            response = handler(request)
        with scope.failing():
            return response

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        config = get_config()
        scope = self.agent.scope(config)
        await scope.run.apull()
        with scope.failing():
            scope.enter(self.agent.id, config)
        await scope.run.apush()
        with scope.run.tripwire.cleared(config):
            response = await handler(request)
        with scope.failing():
            return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        scope = self.agent.scope(request.runtime.config)
        scope.run.pull()
        try:
            scope.enter(self.agent.id, request.runtime.config)
            self.agent.admit(scope, request)
        except Denied as denied:
            return _refusal(request, denied)
        finally:
            scope.run.push()
        return self._checked(scope, request, handler(request))

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[_Result]],
    ) -> _Result:
        scope = self.agent.scope(request.runtime.config)
        await scope.run.apull()
        try:
            scope.enter(self.agent.id, request.runtime.config)
            self.agent.admit(scope, request)
        except Denied as denied:
            return _refusal(request, denied)
        finally:
            await scope.run.apush()
        return self._checked(scope, request, await handler(request))

    def _checked(
        self, scope: Scope, request: ToolCallRequest, result: _Result
    ) -> _Result:
        try:
            self.agent.check_origin(scope, request)
        except Unguardable as error:
            return _refusal(request, error)
        return result


class HighwaterInner(Middleware):
    """Sees each call as it will really be made, after other middleware changed it."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        scope = self._check_request(request)
        return self._check_response(scope, handler(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        scope = self._check_request(request)
        return self._check_response(scope, await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        scope = self.agent.scope(request.runtime.config)
        try:
            with self.agent.calling(scope, request):
                scope.run.push()
                result = handler(request)
                self.agent.check_result(scope.run.guard, request, result)
                return result
        except (Denied, Unguardable) as error:
            if ignores_limit(scope, request, error):
                scope.failure = error
                raise
            return _refusal(request, error)
        finally:
            scope.run.push()

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[_Result]],
    ) -> _Result:
        scope = self.agent.scope(request.runtime.config)
        try:
            with self.agent.calling(scope, request):
                await scope.run.apush()
                result = await handler(request)
                self.agent.check_result(scope.run.guard, request, result)
                return result
        except (Denied, Unguardable) as error:
            if ignores_limit(scope, request, error):
                scope.failure = error
                raise
            return _refusal(request, error)
        finally:
            await scope.run.apush()

    def _check_request(self, request: _Request) -> Scope:
        scope = self.agent.scope(get_config())
        given = request.model, request.tools, request.model_settings
        with scope.failing():
            refuse(scope.run.guard, *hosted_tools(self.agent.id, *given))
        return scope

    def _check_response(self, scope: Scope, response: _Response) -> _Response:
        """Too late to stop a hosted tool, but its unlabelled result goes no further."""
        problems = [
            f"the provider ran the hosted tool {block['name']!r} for {self.agent.id!r}"
            for message in response.result
            if isinstance(message, AIMessage)
            for block in message.content_blocks
            if block["type"] == "server_tool_call"
        ]
        with scope.failing():
            refuse(scope.run.guard, *problems)
        return response


def _refusal(request: ToolCallRequest, error: Denied | Unguardable) -> ToolMessage:
    why = error if isinstance(error, Denied) else f"unguardable: {error}"
    return ToolMessage(
        f"Denied by the Highwater guard. {why}",
        name=request.tool_call["name"],
        tool_call_id=request.tool_call["id"],
        status="error",
    )
