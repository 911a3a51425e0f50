"""The tool calls of one model turn, which LangGraph runs side by side in one step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from .. import Denied, Session
from .._adapter import subagents
from .._adapter.app import App
from .._adapter.turn import Call, Turn


class Step:
    def __init__(self, app: App, session: Session, number: int) -> None:
        self.session = session
        self.number = number
        # The calls whose tool has started.
        self.ran: set[str] = set()
        # For those that have got past all other middleware, the latest refusal.
        self.refusals: dict[str, ToolMessage | None] = {}
        # Each call as the model wrote it, and as it was judged.
        self.written: dict[str, Call] = {}
        self._app = app
        self._turn = Turn(app.guard, session)
        self._calls: Sequence[Call] = ()
        self._callees: dict[tuple[str, str], Session | Denied] = {}

    async def plan(
        self, calls: Sequence[Call], callees: Mapping[tuple[str, str], str]
    ) -> None:
        """Judges the calls, and invokes their subagents, before any result can count.

        `callees` has the task for each call's id and agent.
        """
        self._calls = calls
        await self._turn.judge(calls)
        denied = set()
        for call in calls if callees else ():
            try:
                await self._turn.require(call)
            except Denied:
                denied.add(call.id)
        for (call_id, agent), task in callees.items():
            if call_id not in denied:
                try:
                    self._callees[call_id, agent] = await self._invoke(agent, task)
                except Denied as denial:
                    self._callees[call_id, agent] = denial

    def turn_of(self, call: Call, informed: bool) -> Turn:
        """A changed call is judged anew if it may be `informed` by later data."""
        if informed and call not in self._calls:
            return Turn(self._app.guard, self.session)
        return self._turn

    async def callee(
        self, call_id: str, agent: str, task: str, informed: bool
    ) -> Session:
        planned = None if informed else self._callees.pop((call_id, agent), None)
        if isinstance(planned, Denied):
            raise planned
        return planned or await self._invoke(agent, task)

    async def end(self) -> None:
        """Completes the subagents that never ran, and so have nothing to withhold."""
        while self._callees:
            _, callee = self._callees.popitem()
            if isinstance(callee, Session):
                with suppress(Denied):
                    await subagents.complete(callee)

    async def _invoke(self, agent: str, task: str) -> Session:
        limits = self._app.limits_of(agent)
        return await subagents.invoke(self.session, agent, task, limits)


def pending(messages: Sequence[AnyMessage]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
