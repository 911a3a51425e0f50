"""The verdicts on the tool calls of one model turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from .._session import Session


class Call(NamedTuple):
    id: str | None
    name: str
    recipients: list[str]
    arguments: str


class Turn:
    """Judges a turn's calls together, since the model wrote them before any result."""

    def __init__(self, session: Session, step: int, calls: Sequence[Call]) -> None:
        self.step = step
        self._session = session
        self._calls = calls
        self._verdicts = session.batch((call.name, call.recipients) for call in calls)

    def require(self, call: Call, informed: bool) -> None:
        """Raises the call's denial.

        A changed call is judged anew if it differs in what the policy reads, or may be
        `informed` by data that came after the turn.
        """
        for judged, denied in zip(self._calls, self._verdicts, strict=True):
            if judged == call or (judged[:3] == call[:3] and not informed):
                if denied:
                    raise denied
                return
        self._session.tool(call.name, call.recipients)


def pending(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
