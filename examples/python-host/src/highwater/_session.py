"""Sessions: one agent at work."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from types import TracebackType
from typing import NamedTuple

from ._core import Core
from ._errors import Denied, Message, allowed, denial
from ._level import Level
from ._recipients import listed
from ._remote import HostKey, OutgoingCall


class Link(NamedTuple):
    """One agent of a chain."""

    agent_id: str
    agent_name: str
    invoked_at: datetime
    taint_at_invocation: Level
    task: str


class Chain(NamedTuple):
    """The chain record. `chain` starts at the root and `current_depth` counts it all."""

    invocation_id: str
    max_depth_allowed: int
    current_depth: int
    chain: tuple[Link, ...]


class Session:
    """One agent at work, from `Guard.open` or `invoke`. Safe to share between threads.

    Each method asks the guard and raises Denied unless it allows. None waits for
    anything but the audit log, so coroutines call them directly.
    """

    __slots__ = ("_agent", "_completed", "_core", "_handle", "_key")

    def __init__(self, core: Core, key: HostKey, handle: int, agent: str) -> None:
        self._core = core
        self._key = key
        self._handle = handle
        self._agent = agent
        self._completed = False

    def __repr__(self) -> str:
        return f"<highwater.Session of {self._agent!r}>"

    def __reduce__(self) -> str:
        raise TypeError("a session cannot be stored: store its conversation_taint")

    @property
    def agent(self) -> str:
        """The agent's id."""
        return self._agent

    @property
    def taint(self) -> Level:
        """The highest level that this session has seen."""
        return Level(self._ask("status")["taint"])

    @property
    def conversation_taint(self) -> Level:
        """The highest level that any session of the conversation has seen."""
        return Level(self._ask("status")["conversation_taint"])

    def tool(self, name: str, recipients: Iterable[str] = ()) -> None:
        """Asks to call a tool. If allowed, taint rises to what the tool returns."""
        request: Message = {
            "op": "tool",
            "now": 0,
            "session": self._handle,
            "tool": name,
        }
        if recipients:
            request["recipients"] = listed(recipients)
        allowed(self._core.ask(request))

    def batch(self, calls: Iterable[tuple[str, Iterable[str]]]) -> list[Denied | None]:
        """Asks for all the `(tool, recipients)` calls of one model turn at once.

        Their order does not matter. Returns None for each call that may run, and the
        denial of each that may not.
        """
        asked = [{"tool": name, "recipients": listed(to)} for name, to in calls]
        if not asked:
            return []
        response = self._core.ask(
            {"op": "batch", "session": self._handle, "calls": asked}
        )
        results = response.get("results") or [response] * len(asked)
        return [None if r["allow"] else denial(response | r) for r in results]

    def output(self, channel: str, recipients: Iterable[str] = ()) -> None:
        """Asks to send what the session holds now. Ask again for each chunk of a stream."""
        request: Message = {
            "op": "output",
            "now": 0,
            "session": self._handle,
            "channel": channel,
        }
        if recipients:
            request["recipients"] = listed(recipients)
        allowed(self._core.ask(request))

    def observe(self, level: Level | str, withhold: bool = False) -> None:
        """Reports data that has arrived. Taint rises even when this is denied.

        With `withhold` you promise to drop denied data unseen, and it then does not.
        """
        self._ask("observe", level=level, withhold=withhold)

    def message(self, to: Session) -> None:
        """Asks to pass data to this session's caller or callee, which takes its taint."""
        if to._core is not self._core:
            raise Denied("unknown_session", "the receiver belongs to another guard")
        self._ask("message", to=to._handle)

    def invoke(
        self, agent: str, task: str = "", taint: Level | str | None = None
    ) -> Session:
        """Asks to call an agent, whose own taint is `taint`. Always `complete` the result."""
        request: Message = {
            "op": "invoke",
            "now": 0,
            "session": self._handle,
            "agent": agent,
        }
        if task:
            request["task"] = task
        if taint is not None:
            request["taint"] = taint
        handle = allowed(self._core.ask(request))["session"]
        return type(self)(self._core, self._key, handle, agent)

    def complete(self) -> None:
        """Ends this callee and joins its taint into its caller's, even when denied.

        If it is denied, withhold the callee's result and its error text.
        """
        allowed(self._core.ask({"op": "complete", "now": 0, "session": self._handle}))
        self._completed = True

    def delegate(
        self, agent: str, task: str = "", taint: Level | str | None = None
    ) -> _Delegation:
        """`invoke` for `with` or `async with`: completes the callee however it ends."""
        return _Delegation(self, agent, task, taint)

    def send(self, agent: str, payload: bytes, task: str = "") -> OutgoingCall:
        """Asks to send `payload` to an agent on another host."""
        return OutgoingCall(self._core, self._key, self._handle, agent, payload, task)

    def chain(self) -> Chain:
        """The agents from the root to this session."""
        record = self._ask("chain")
        links = tuple(
            Link(
                link["agent_id"],
                link["agent_name"],
                datetime.fromisoformat(link["invoked_at"]),
                Level(link["taint_at_invocation"]),
                link["task"],
            )
            for link in record["chain"]
        )
        return Chain(
            record["invocation_id"],
            record["max_depth_allowed"],
            record["current_depth"],
            links,
        )

    def reset(self, user: str) -> Session:
        """Ends the conversation for its authenticated user, and returns a PUBLIC root.

        Erase the conversation's history. Never let a model call this.
        """
        handle = self._ask("reset", user=user)["session"]
        return type(self)(self._core, self._key, handle, self._agent)

    def close(self) -> Level:
        """Ends the conversation and returns its taint, to store with its history."""
        return Level(self._ask("close")["conversation_taint"])

    def _ask(self, op: str, **fields: object) -> Message:
        return allowed(self._core.ask({"op": op, "session": self._handle, **fields}))


class _Delegation:
    def __init__(
        self, caller: Session, agent: str, task: str, taint: Level | str | None
    ) -> None:
        self._invoke = partial(caller.invoke, agent, task, taint)
        self._callee: Session | None = None

    def __enter__(self) -> Session:
        if self._callee:
            raise RuntimeError("a delegation can be entered only once")
        self._callee = self._invoke()
        return self._callee

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._callee or self._callee._completed:
            return
        try:
            self._callee.complete()
        except Denied as denied:
            if error is not None and not isinstance(error, Exception):
                return  # Cancellation and exit must go on.
            denied.__context__ = None  # The callee's error is withheld like its result.
            raise

    async def __aenter__(self) -> Session:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)
