"""The verdicts on the tool calls of one model turn."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from .._guard import Guard
from .._session import Session


class Turn:
    """Judges a turn's calls together, since the model wrote them before any result."""

    def __init__(
        self,
        guard: Guard,
        session: Session,
        step: int,
        messages: Sequence[AnyMessage],
        in_policy: Callable[[str], bool],
    ) -> None:
        self.step = step
        self._guard = guard
        self._session = session
        # Copied, so that a call whose arguments are later changed in place is a new one.
        self._calls = [
            copy.deepcopy(call)
            for call in _pending(messages)
            if in_policy(call["name"])
        ]
        self._verdicts = session.batch(
            (call["name"], guard.recipients(call["name"], call["args"]))
            for call in self._calls
        )

    def require(self, call: ToolCall) -> None:
        """Raises the call's denial. One that the model did not write is judged now."""
        for judged, denied in zip(self._calls, self._verdicts, strict=True):
            if (judged["name"], judged["args"]) == (call["name"], call["args"]):
                if denied:
                    raise denied
                return
        recipients = self._guard.recipients(call["name"], call["args"])
        self._session.tool(call["name"], recipients)


def _pending(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
