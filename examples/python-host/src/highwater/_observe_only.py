"""Observe-only mode: denials are logged, calls go ahead, and taint is still tracked."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from ._core import Core
from ._errors import HOST_FAILURES, Denied, Message, denial
from ._level import Level
from ._remote import HostKey, OutgoingCall
from ._session import Chain, Link, Session

_logger = logging.getLogger("highwater")

# After these the guard cannot follow what the call would do, so they stay denials.
_ENFORCED = HOST_FAILURES | {"bad_request", "unknown_session", "no_caller"}


def announce() -> None:
    _logger.warning(
        "HIGHWATER IS IN OBSERVE-ONLY MODE: denials are logged and NOT ENFORCED"
    )


def waive(denied: Denied, agent: str, action: str, subject: str) -> None:
    if denied.code in _ENFORCED:
        raise denied
    _logger.warning(
        "HIGHWATER OBSERVE-ONLY, NOT ENFORCED: would deny %r %s %r: %s: %r",
        agent,
        action,
        subject,
        denied.code,
        denied.reason,
    )


def open_anyway(
    core: Core, key: HostKey, response: Message, agent: str, taint: Level | str | None
) -> Session:
    denied = denial(response)
    waive(denied, agent, "a conversation with", agent)
    if "session" not in response:
        return UnjudgedSession(core, key, agent, denied, None, taint)
    root = ObservedSession(core, key, response["session"], agent)
    if taint is not None:
        root._absorb(taint)
    return root


class ObservedSession(Session):
    """A session whose denials go to the log."""

    __slots__ = ()

    def tool(self, name: str, recipients: Iterable[str] = ()) -> None:
        try:
            super().tool(name, recipients)
        except Denied as denied:
            self._run_anyway(denied, name)

    def batch(self, calls: Iterable[tuple[str, Iterable[str]]]) -> list[Denied | None]:
        calls = list(calls)
        verdicts = super().batch(calls)
        for index, denied in enumerate(verdicts):
            if denied and denied.code not in _ENFORCED:
                self._run_anyway(denied, calls[index][0])
                verdicts[index] = None
        return verdicts

    def output(self, channel: str, recipients: Iterable[str] = ()) -> None:
        try:
            super().output(channel, recipients)
        except Denied as denied:
            waive(denied, self._agent, "output to", channel)

    def observe(self, level: Level | str, withhold: bool = False) -> None:
        try:
            super().observe(level)  # Nothing is withheld in this mode.
        except Denied as denied:
            waive(denied, self._agent, "data at", str(level))

    def message(self, to: Session) -> None:
        if isinstance(to, UnjudgedSession):
            to._absorb(self.taint)
            return
        try:
            super().message(to)
        except Denied as denied:
            if not isinstance(to, ObservedSession):
                raise
            waive(denied, self._agent, "a message to", to.agent)
            to._absorb(self.taint)

    def invoke(
        self, agent: str, task: str = "", taint: Level | str | None = None
    ) -> Session:
        try:
            return super().invoke(agent, task, taint)
        except Denied as denied:
            waive(denied, self._agent, "a call to", agent)
            return UnjudgedSession(self._core, self._key, agent, denied, self, taint)

    def complete(self) -> None:
        try:
            super().complete()
        except Denied as denied:
            waive(denied, self._agent, "the result of", self._agent)
            self._completed = True

    def _run_anyway(self, denied: Denied, tool: str) -> None:
        waive(denied, self._agent, "the tool", tool)
        listed = (self._core.policy.get("tools") or {}).get(tool)
        if listed:
            self._absorb(listed["returns"])

    def _absorb(self, level: Level | str) -> None:
        """Raises the taint for data that a waived call lets in."""
        try:
            Session.observe(self, level)
        except Denied as denied:
            if denied.code in _ENFORCED:
                raise


class UnjudgedSession(ObservedSession):
    """An agent that would not have run, so the module has no session for it.

    All that it does would have been denied, and all that it reads taints its caller
    at once. A root has no caller and keeps the level itself.
    """

    __slots__ = ("_caller", "_denied", "_seen", "_started")

    def __init__(
        self,
        core: Core,
        key: HostKey,
        agent: str,
        denied: Denied,
        caller: ObservedSession | None,
        taint: Level | str | None,
    ) -> None:
        super().__init__(core, key, 0, agent)
        self._denied = denied
        self._caller = caller
        self._seen = {Level.PUBLIC}
        if taint is not None:
            self._absorb(taint)
        now = datetime.fromtimestamp(core.clock(), UTC)
        self._started = Link(agent, agent, now, self.taint, "")

    @property
    def taint(self) -> Level:
        return self._caller.taint if self._caller else max(self._seen.copy())

    @property
    def conversation_taint(self) -> Level:
        return self._caller.conversation_taint if self._caller else self.taint

    def tool(self, name: str, recipients: Iterable[str] = ()) -> None:
        self._run_anyway(self._denied, name)

    def batch(self, calls: Iterable[tuple[str, Iterable[str]]]) -> list[Denied | None]:
        names = [name for name, _ in calls]
        for name in names:
            self.tool(name)
        return [None] * len(names)

    def output(self, channel: str, recipients: Iterable[str] = ()) -> None:
        self._core.check_running()
        waive(self._denied, self._agent, "output to", channel)

    def observe(self, level: Level | str, withhold: bool = False) -> None:
        self._absorb(level)

    def message(self, to: Session) -> None:
        if not isinstance(to, ObservedSession):
            raise self._refused()
        to._absorb(self.taint)

    def invoke(
        self, agent: str, task: str = "", taint: Level | str | None = None
    ) -> Session:
        self._core.check_running()
        waive(self._denied, self._agent, "a call to", agent)
        return UnjudgedSession(self._core, self._key, agent, self._denied, self, taint)

    def complete(self) -> None:
        self._core.check_running()

    def send(self, agent: str, payload: bytes, task: str = "") -> OutgoingCall:
        raise self._refused()

    def chain(self) -> Chain:
        above = self._caller.chain() if self._caller else Chain("", 0, 0, ())
        links = (*above.chain, self._started)
        return Chain("", above.max_depth_allowed, len(links), links)

    def reset(self, user: str) -> Session:
        raise self._refused()

    def close(self) -> Level:
        if self._caller:
            raise self._refused()
        return self.taint

    def _run_anyway(self, denied: Denied, tool: str) -> None:
        self._core.check_running()
        super()._run_anyway(denied, tool)

    def _absorb(self, level: Level | str) -> None:
        if self._caller:
            self._caller._absorb(level)
        else:
            self._seen.add(Level(level))

    def _refused(self) -> Denied:
        return Denied(self._denied.code, self._denied.reason)
