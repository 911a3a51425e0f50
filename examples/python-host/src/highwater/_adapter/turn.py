"""The verdicts on the tool calls of one model turn, and their approval."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from .. import Approval, Denied, Guard, Label, Session, ToolCall
from .arguments import read_alike
from .asking import ask
from .results import labelling


class Call(NamedTuple):
    """A call of a tool of the policy, or of an agent. `arguments` is JSON text.

    A `delegation` is a tool of the policy that runs an agent. It may pass what it reads
    to that agent, so its `returns` counts first, even if it labels its result.
    """

    id: str
    target: str
    arguments: str
    kind: str = "tool"  # or "delegation", or "agent"


class Turn:
    """Judges a turn's calls together, since the model wrote them before any result."""

    def __init__(
        self, guard: Guard, session: Session, *, may_pause: bool = True
    ) -> None:
        self._may_pause = may_pause
        self._guard = guard
        self._session = session
        self._verdicts: dict[Call, Denied | Label | None] = {}
        self._approved: dict[Call, Denied] = {}
        """The denial that each approval answered, which stands again once it is used."""
        self.tried: list[Approval] = []

    async def judge(
        self, calls: Iterable[Call], approvals: Sequence[Approval] = ()
    ) -> None:
        """Asks for all the calls, and then again for those whose ticket was approved.

        A ticket names the exact call and comes out alike in every worker. `approvals`
        come from the app, and never from a message or an argument.
        """
        await self._ask(dict.fromkeys(calls))
        again: dict[Call, Approval | None] = {}
        for call, verdict in list(self._verdicts.items()):
            if isinstance(verdict, Denied) and verdict.ticket:
                for approval in approvals:
                    if _answers(approval, verdict.ticket, call):
                        again[call], self._approved[call] = approval, verdict
                        self.tried.append(approval)
                        break
        await self._ask(again)

    def pending(self, call: Call) -> dict[str, Any] | None:
        """JSON data to show a person, if one may approve the call and none has tried."""
        denial = self._verdicts.get(call)
        if (
            not isinstance(denial, Denied)
            or not denial.ticket
            or call in self._approved
            or not self._may_pause
        ):
            return None
        return {
            "ticket": denial.ticket,
            "call_id": call.id,
            "agent": self._session.agent,
            "tool": call.target,
            "arguments": call.arguments,
            "waives": list(denial.waives),
            "reason": denial.reason,
        }

    def denial_of(self, call_id: str) -> Denied | None:
        """Why the tool that would run an agent was denied, if it was."""
        for call, verdict in self._verdicts.items():
            if (call.id, call.kind) == (call_id, "delegation"):
                return verdict if isinstance(verdict, Denied) else None
        return None

    def was_approved(self, call_id: str) -> bool:
        return any(call.id == call_id for call in self._approved)

    async def require(self, call: Call) -> Label | None:
        """Raises the call's denial, or returns the `returns` of a deferred call.

        A call that was changed after `judge` keeps its verdict if the policy reads
        nothing that changed. Any other is judged now, with the turn's results counted.
        """
        judged = call if call in self._verdicts else self._alike(call)
        if judged is None:
            await self._ask({call: None})
        verdict = self._verdicts[judged or call]
        if isinstance(verdict, Denied):
            raise verdict
        return verdict

    @asynccontextmanager
    async def running(self, call: Call) -> AsyncIterator[None]:
        """Surrounds the tool itself. Raises Denied before it, or in place of its result."""
        returns = await self.require(call)
        if call in self._approved:
            self._verdicts[call] = self._approved[call]
        async with labelling(self._session, returns):
            yield

    def _alike(self, call: Call) -> Call | None:
        for judged, verdict in list(self._verdicts.items()):
            # An approval, and a ticket for one, cover the exact arguments only.
            exact = judged in self._approved or getattr(verdict, "ticket", None)
            if (
                (judged.id, judged.target) == (call.id, call.target)
                and not exact
                and read_alike(
                    self._guard, call.target, judged.arguments, call.arguments
                )
            ):
                return judged
        return None

    async def _ask(self, calls: dict[Call, Approval | None]) -> None:
        if not calls:
            return
        requests = [
            ToolCall(
                call.target,
                arguments=call.arguments,
                call_id=call.id or None,
                defer=call.kind == "tool",
                approved=approval,
            )
            for call, approval in calls.items()
        ]
        verdicts = await ask(self._session).calls(requests)
        self._verdicts.update(zip(calls, verdicts, strict=True))


def _answers(approval: Approval, ticket: str, call: Call) -> bool:
    """The ticket of a call with no id ends in a random nonce, so only the rest recurs."""
    if call.id:
        return approval.ticket == ticket
    return approval.ticket.rpartition(".")[0] == ticket.rpartition(".")[0]
