"""What one agent must ask before it runs a tool."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.types import Command

from .._errors import Denied
from .._guard import Guard
from ._arguments import Parser
from ._scope import KEY, Scope
from ._tripwire import task_of
from ._turn import Call, Turn, pending
from ._unguardable import refuse

_LABEL_BYTES = 1024


@dataclass
class Agent:
    id: str
    subagents: dict[str, Sequence[object]]
    handoffs: Mapping[str, str]
    # For a subagent tool whose arguments tell which agent it will run, that agent.
    callees: dict[str, Callable[[Mapping[str, Any]], str | None]]
    # The files that middleware reads with no tool call, by the state key that they fill.
    preloads: dict[str, Sequence[str]] = field(default_factory=dict)
    _parsers: dict[str, Parser] = field(default_factory=dict)

    def scope(self, config: RunnableConfig) -> Scope:
        scope = Scope.of(config, f"agent {self.id!r}")
        scope.nesting.add(config)
        return scope

    def in_policy(self, guard: Guard, tool: str) -> bool:
        """A tool that delegates is an `invoke`, and also a `tool` if it is listed."""
        delegates = tool in self.subagents or tool in self.handoffs
        return not delegates or guard.has_tool(tool)

    def admit(self, scope: Scope, request: ToolCallRequest) -> None:
        """Raises the denial of a call, judging its whole turn if it is the first."""
        guard, config = scope.run.guard, request.runtime.config
        graph, step = _turn_of(request)
        with scope.lock:
            turn = scope.turns.get(graph)
            if turn is None or turn.step != step:
                tools = {tool.name: tool for tool in request.runtime.tools}
                calls = [
                    self._judged(guard, request, call, tools.get(call["name"]))
                    for call in pending(request.state["messages"])
                    if self.in_policy(guard, call["name"])
                ]
                session = scope.session(self.id, config)
                turn = scope.turns[graph] = Turn(session, step, calls)
        call = _call(request)
        if self.in_policy(guard, call["name"]):
            if request.tool:
                refuse(guard, *scope.run.providers.conflicts(request.tool))
            judged = self._judged(guard, request, call, request.tool)
            turn.require(judged, task_of(config) in scope.informed)

    def _judged(
        self,
        guard: Guard,
        request: ToolCallRequest,
        call: ToolCall,
        tool: BaseTool | None,
    ) -> Call:
        arguments = call["args"]
        if tool:
            parser = self._parsers.get(tool.name)
            if not parser or parser.tool is not tool:
                parser = self._parsers[tool.name] = Parser(tool)
            arguments = parser.arguments(call, request.runtime, ())
        recipients = guard.recipients(call["name"], arguments)
        return Call(call["id"], call["name"], recipients, repr(arguments))

    @contextmanager
    def calling(self, scope: Scope, request: ToolCallRequest) -> Iterator[None]:
        """Surrounds the tool itself, and completes each agent that it runs."""
        self.admit(scope, request)  # Other middleware may have changed the call.
        config, call = request.runtime.config, _call(request)
        scope.informed.add(task_of(config))
        name, task = call["name"], _label(call)
        plain_tool = None if name in self.subagents else name
        if name in self.subagents:
            scope.delegated.add(_execution(request))
        with ExitStack() as stack:
            if name in self.handoffs:
                receiver = self.handoffs[name]
                stack.enter_context(scope.handing_off(self.id, receiver, task))
            caller = scope.session(self.id, config)
            inner = Scope(scope.run, caller, task_of(config), task, plain_tool)
            stack.enter_context(inner)
            if name in self.callees and (callee := self.callees[name](call["args"])):
                inner.session(callee, config)
            stack.enter_context(scope.run.tripwire.cleared(config))
            # The tool node gives the tool this very config, whatever the request holds.
            outer = config["configurable"]
            config["configurable"] = {**outer, KEY: inner}
            try:
                yield
            finally:
                config["configurable"] = outer

    def check_result(
        self, guard: Guard, request: ToolCallRequest, result: object
    ) -> None:
        name = _call(request)["name"]
        parts = result if isinstance(result, list) else [result]
        leaves = any(isinstance(p, Command) and p.graph and p.goto for p in parts)
        if leaves and name not in self.handoffs:
            refuse(guard, f"tool {name!r} hands off, but is not listed in `handoffs`")

    def check_origin(self, scope: Scope, request: ToolCallRequest) -> None:
        """Refuses a subagent's answer from middleware: nothing says what it had read."""
        name = _call(request)["name"]
        if name in self.subagents and _execution(request) not in scope.delegated:
            refuse(
                scope.run.guard, f"middleware answered for the subagent tool {name!r}"
            )


def ignores_limit(scope: Scope, request: ToolCallRequest, error: Exception) -> bool:
    """Whether the model is past the invocation limit, and was told in an earlier turn."""
    if not isinstance(error, Denied) or error.code != "limit":
        return False
    graph, step = _turn_of(request)
    return scope.told_of_limit.setdefault(graph, step) != step


def _turn_of(request: ToolCallRequest) -> tuple[str, int]:
    config = request.runtime.config
    return task_of(config).rpartition("|")[0], config["metadata"]["langgraph_step"]


def _execution(request: ToolCallRequest) -> tuple[str, str | None]:
    return task_of(request.runtime.config), request.runtime.tool_call_id


def _call(request: ToolCallRequest) -> ToolCall:
    """The call, named for the tool that would run."""
    call = request.tool_call.copy()
    if request.tool:
        call["name"] = request.tool.name
    return call


def _label(call: ToolCall) -> str:
    text = json.dumps(call["args"], ensure_ascii=False, default=repr, skipkeys=True)
    return text.encode(errors="replace")[:_LABEL_BYTES].decode(errors="ignore")
