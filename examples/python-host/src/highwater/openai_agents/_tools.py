"""Guarded copies of function tools, made for one model turn.

A copy can pause its own calls for approval without touching another run's. It holds no
verdict: it asks the current frame, so it also serves a run that is resumed later.
"""

import copy
import inspect
import json
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.function_schema import FuncSchema
from agents.tool import _get_function_tool_invoke_context
from agents.util._approvals import evaluate_function_tool_approval

from .. import Denied, Unguardable
from .._adapter import arguments
from .._adapter.current import current
from .._adapter.frame import Frame
from .._adapter.providers import APP, Provider
from .._adapter.refusal import explain
from .._adapter.results import note_error
from .._adapter.turn import Call

_validators: WeakKeyDictionary[Any, tuple[Any, FuncSchema]] = WeakKeyDictionary()


class Prepared(NamedTuple):
    """A call as the guard judges it, and the very values that its function will get."""

    call: Call
    values: Any = None
    problems: tuple[str, ...] = ()


class GuardedTool:
    """The checks on one copy. It stands in for the copy's `on_invoke_tool`."""

    def __init__(self, original: FunctionTool) -> None:
        self._original = original
        self._provider = provider_of(original)
        self._kind = "tool" if callee_of(original) is None else "delegation"
        self._prepared: dict[tuple[str, str], Prepared] = {}
        # `copy.copy` would also check and copy the schema again, at each turn.
        self.copy = object.__new__(type(original))
        vars(self.copy).update(vars(original), _highwater=self)
        self.copy.tool_input_guardrails = [
            ToolInputGuardrail(self._check, "highwater"),
            *(original.tool_input_guardrails or ()),
        ]
        if self._provider == APP:
            self.copy.on_invoke_tool = self._invoke
            if callable(original.needs_approval):
                self.hold(set())

    @staticmethod
    def of(tool: object) -> "GuardedTool | None":
        guarded: GuardedTool | None = getattr(tool, "_highwater", None)
        return guarded if guarded and guarded.copy is tool else None

    def is_judged(self, frame: Frame) -> bool:
        """An agent that is called as a tool needs no entry in the policy."""
        name = self._original.qualified_name
        return self._kind == "tool" or frame.app.guard.has_tool(name)

    def prepare(self, frame: Frame, call_id: str, written: str) -> Prepared:
        """Validates a call once, so that what is judged is what runs."""
        if (call_id, written) not in self._prepared:
            self._prepared[call_id, written] = self._prepare(frame, call_id, written)
        return self._prepared[call_id, written]

    def hold(self, call_ids: set[str]) -> None:
        """Has the SDK pause these calls, and those that the tool itself would."""

        async def needs_approval(
            context: RunContextWrapper[Any], parsed: dict[str, Any], call_id: str
        ) -> bool:
            if call_id in call_ids:
                return True
            theirs = await evaluate_function_tool_approval(
                self._original, context, json.dumps(parsed), call_id
            )
            return theirs.outcome != "invoke"

        self.copy.needs_approval = needs_approval

    def _prepare(self, frame: Frame, call_id: str, written: str) -> Prepared:
        app, tool = frame.app, self._original
        entry = app.providers.entry(self._provider, tool.qualified_name)
        problems = app.providers.claim(self._provider, tool.qualified_name)
        text, values = written or "{}", None
        if arguments.are_read(app.guard, entry):
            problems += arguments.missing_paths(
                app.guard, entry, tool.params_json_schema
            )
            if validated := _validate(tool, written):
                parsed, values = validated
                text = arguments.to_json(parsed, tool.params_json_schema)
                problems += arguments.hidden_paths(app.guard, entry, parsed)
                if arguments.may_generate(tool.params_json_schema, written):
                    again = _text_of(tool, written)
                    text = arguments.without_generated(
                        app.guard, entry, text, written, text, again
                    )
            elif not hasattr(tool, "__wrapped__"):
                text, unread = arguments.by_schema(entry, text, tool.params_json_schema)
                problems += unread
        return Prepared(Call(call_id, entry, text, self._kind), values, tuple(problems))

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        if (frame := current.get()) is not None and self.is_judged(frame):
            frame.expect(data.agent.name)
            context = data.context
            prepared = self.prepare(frame, context.tool_call_id, context.tool_arguments)
            try:
                frame.app.refuse(prepared.problems)
                if self._provider == APP:
                    await frame.turn.require(prepared.call)
                else:
                    async with frame.turn.running(prepared.call):
                        pass  # A server's tool cannot label its result.
            except (Denied, Unguardable) as denial:
                code = getattr(denial, "code", "unguardable")
                return ToolGuardrailFunctionOutput.reject_content(
                    explain(denial), {"code": code}
                )
        return ToolGuardrailFunctionOutput.allow()

    async def _invoke(self, context: Any, written: str) -> Any:
        tool, given = self._original, context
        if not hasattr(tool, "__wrapped__"):
            given = _get_function_tool_invoke_context(tool, context)
        if (frame := current.get()) is None or not self.is_judged(frame):
            return await tool.on_invoke_tool(given, written)
        prepared = self.prepare(frame, context.tool_call_id, written)
        context._function_tool_arguments = prepared.values
        try:
            async with frame.turn.running(prepared.call):
                return await _noting_errors(tool.on_invoke_tool)(given, written)
        except Denied as denial:
            return explain(denial)


def _noting_errors(invoker: Any) -> Any:
    """The SDK's invoker turns an error into a result, and tells only its own callback."""
    if not hasattr(invoker, "_on_handled_error"):
        return invoker

    def handled(*details: object) -> None:
        note_error()
        invoker._on_handled_error(*details)

    noting = copy.copy(invoker)
    noting._on_handled_error = handled
    return noting


def callee_of(tool: Tool) -> Agent[Any] | None:
    """The agent behind a tool that `Agent.as_tool` made."""
    agent = tool._agent_instance if isinstance(tool, FunctionTool) else None
    return agent if isinstance(agent, Agent) else None


def provider_of(tool: FunctionTool) -> Provider:
    """The MCP server behind a tool. Servers that were given no name may share one."""
    if tool._mcp_tool_binding is None:
        return APP
    server = tool._mcp_server_ref() if tool._mcp_server_ref else None
    params = getattr(server, "params", None) or {}
    address = [dict(params).get(key) for key in ("command", "args", "url")]
    return Provider(tool._mcp_tool_binding[0], repr(address))


def _text_of(tool: FunctionTool, written: str) -> str:
    validated = _validate(tool, written)
    return arguments.to_json(validated and validated[0], tool.params_json_schema)


def _validate(tool: FunctionTool, written: str) -> tuple[Any, Any] | None:
    """A decorated function's arguments as validated, and as the SDK holds them ready."""
    if not hasattr(tool, "__wrapped__"):
        return None
    invoker: Any = tool.on_invoke_tool
    if (function := invoker._invoke_tool_impl) not in _validators:
        owner = invoker.prepare_arguments(written, tool.name).owner
        _validators[function] = owner, inspect.getclosurevars(owner).nonlocals["schema"]
    owner, schema = _validators[function]
    try:
        parsed = schema.params_pydantic_model(**json.loads(written or "{}"))
        args, kwargs = schema.to_call_args(parsed)
    except Exception:  # noqa: BLE001 - The SDK fails alike, and tells the model why.
        return None
    return parsed, PreparedFunctionArguments(
        owner=owner, arguments=written, args=args, kwargs=kwargs
    )
