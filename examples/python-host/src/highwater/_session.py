"""Sessions: one agent at work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, NamedTuple

from ._approvals import Approval
from ._calls import Arguments, ToolCall, digest, fit_calls, fit_task, wire_call
from ._errors import Denied, Message, allowed, denial, passes
from ._gate import Conversation, Gate
from ._label import TOP, Label, label_in
from ._level import Level
from ._recipients import listed
from ._remote import HostKey, OutgoingCall

if TYPE_CHECKING:
    from ._aio import AsyncSession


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

    Each method asks the guard and raises Denied unless it allows. It waits for the
    store, if there is one, so coroutines use `aio`. Properties never wait.
    """

    __slots__ = ("_agent", "_completion", "_conversation", "_gate", "_handle", "_key", "_streams")  # fmt: skip

    def __init__(
        self,
        gate: Gate,
        key: HostKey,
        conversation: Conversation,
        handle: int,
        agent: str,
    ) -> None:
        self._gate = gate
        self._key = key
        self._conversation = conversation
        self._handle = handle
        self._agent = agent
        self._completion: Message | None = None
        self._streams: Message | None = None

    def __repr__(self) -> str:
        return f"<highwater.Session of {self._agent!r}>"

    def __reduce__(self) -> str:
        raise TypeError(
            "a session cannot be stored: store its conversation_label or"
            " conversation_taint"
        )

    @property
    def aio(self) -> AsyncSession:
        """The methods that ask for a decision, awaitable."""
        from ._aio import AsyncSession

        return AsyncSession(self, self._gate)

    @property
    def agent(self) -> str:
        """The agent's id."""
        return self._agent

    @property
    def label(self) -> Label:
        """All that this session has seen."""
        return label_in(self._status()) or TOP

    @property
    def conversation_label(self) -> Label:
        """All that any session of the conversation has seen."""
        return label_in(self._status(), "conversation_") or TOP

    @property
    def taint(self) -> Level:
        """The highest level that this session has seen."""
        return Level(self._status()["taint"])

    @property
    def conversation_taint(self) -> Level:
        """The highest level that any session of the conversation has seen."""
        return Level(self._status()["conversation_taint"])

    def tool(
        self,
        name: str,
        recipients: Iterable[str] = (),
        *,
        arguments: Arguments | None = None,
        call_id: str | None = None,
        defer: bool = False,
        approved: Approval | None = None,
    ) -> Label | None:
        """Asks to call a tool. If allowed, the label rises to what the tool returns.

        Args:
            arguments: As the tool will get them: a mapping, or JSON text.
            call_id: The framework's id for the call, for the log and the ticket.
            defer: Promises to `observe` the result's label before anyone sees it.
            approved: A person's approval of this call.

        Returns:
            For a deferred call, the label of an error or of a result that has none.
        """
        request: Message = {
            "op": "tool",
            "now": 0,
            "session": self._handle,
            "tool": name,
        }
        if arguments is None and not (call_id or defer or approved):
            if recipients:
                request["recipients"] = listed(recipients)
            response = self._gate.ask(self._conversation, self._agent, request)
            if not response["allow"]:
                allowed(response)
            return None
        call = ToolCall(name, recipients, arguments, call_id, defer, approved)
        request |= wire_call(call, bool(self._gate.core.log))
        ask = self._gate.ask_approved if approved else self._gate.ask
        return _returns(allowed(ask(self._conversation, self._agent, request)))

    def calls(self, calls: Iterable[ToolCall]) -> list[Denied | Label | None]:
        """Asks for all the tool calls of one model turn at once, in any order.

        Returns for each its denial, or else what `tool` would return.
        """
        hashed = bool(self._gate.core.log)
        asked = fit_calls([wire_call(call, hashed) for call in calls])
        if not asked:
            return []
        request = {"op": "batch", "now": 0, "session": self._handle, "calls": asked}
        approved = any("approved" in call for call in asked)
        ask = self._gate.ask_approved if approved else self._gate.ask
        response = ask(self._conversation, self._agent, request)
        results = response.get("results") or [response] * len(asked)
        return [_returns(r) if passes(r) else denial(response | r) for r in results]

    def batch(self, calls: Iterable[tuple[str, Iterable[str]]]) -> list[Denied | None]:
        """`calls`, for pairs of a tool and its recipients."""
        verdicts = self.calls([ToolCall(name, to) for name, to in calls])
        return [v if isinstance(v, Denied) else None for v in verdicts]

    def output(
        self,
        channel: str,
        recipients: Iterable[str] = (),
        *,
        message: str | bytes | None = None,
        call_id: str | None = None,
        approved: Approval | None = None,
        stream: bool = False,
    ) -> None:
        """Asks to send what the session holds now. Ask again for each chunk of a stream.

        Args:
            message: What would be sent, so that a person can approve it. Only its
                digest reaches the module.
            call_id: The framework's id for the message, for the log and the ticket.
            approved: A person's approval of this message.
            stream: This is a chunk: log it only if it is judged unlike the last.
        """
        request: Message = {
            "op": "output",
            "now": 0,
            "session": self._handle,
            "channel": channel,
        }
        if recipients:
            request["recipients"] = listed(recipients)
        if message is not None:
            if isinstance(message, str):
                message = message.encode(errors="surrogatepass")
            request["digest"] = digest(message)
        if call_id:
            request["call_id"] = call_id
        if approved:
            request["approved"] = approved
            response = self._gate.ask_approved(self._conversation, self._agent, request)
        else:
            logged = self._stream() if stream else None
            response = self._gate.ask(self._conversation, self._agent, request, logged)
        if not response["allow"]:
            allowed(response)

    def observe(
        self,
        level: Level | Label | str,
        withhold: bool = False,
        *,
        stream: bool = False,
    ) -> None:
        """Reports data of a level or a label. It counts even when this is denied.

        With `withhold` you promise to drop denied data unseen, and it then does not.
        With `stream` it is logged only if it changes a label or is judged unlike the last.
        """
        logged = self._stream() if stream else None
        if isinstance(level, Label):
            self._ask("observe", logged, label=level.to_json(), withhold=withhold)
        else:
            self._ask("observe", logged, level=level, withhold=withhold)

    def message(self, to: Session, *, stream: bool = False) -> None:
        """Asks to pass data to this session's caller or callee, which takes its label."""
        if to._gate is not self._gate:
            raise Denied("unknown_session", "the receiver belongs to another guard")
        self._ask("message", self._stream() if stream else None, to=to._handle)

    def vouch(
        self,
        recipients: Iterable[str],
        level: Level | str,
        compartments: Iterable[str] = (),
    ) -> None:
        """Says, on a root, that these recipients are the user's own or the user's choice."""
        self._ask(
            "vouch",
            recipients=listed(recipients),
            level=level,
            compartments=listed(compartments),
        )

    def invoke(
        self,
        agent: str,
        task: str = "",
        taint: Level | str | None = None,
        *,
        label: Label | None = None,
        older_taint: Level | str | None = None,
        tools: Iterable[str] | None = None,
        choices: Iterable[str] | None = None,
    ) -> Session:
        """Asks to call an agent. Always `complete` the result, or use `delegate`.

        Args:
            taint, label, older_taint: What the callee holds already, as in `Guard.open`.
            tools: The callee, and all beneath it, may call only these.
            choices: Isolates the callee. It may read untrusted text, and answers only
                with one of these, in `complete`.
        """
        gate = self._gate
        request: Message = {
            "op": "invoke",
            "now": 0,
            "session": self._handle,
            "agent": agent,
        }
        if task:
            request["task"] = gate.task(task)
        if taint is not None:
            request["taint"] = taint
        if label or older_taint is not None or not (tools is choices is None):
            request |= optional(label, older_taint=older_taint)
            request |= lists(tools=tools, choices=choices)
        response = gate.ask(self._conversation, self._agent, request)
        if not response["allow"]:
            allowed(response)
        return Session(gate, self._key, self._conversation, response["session"], agent)

    def complete(self, choice: str | None = None) -> None:
        """Ends this callee and joins its label into its caller's, even when denied.

        If it is denied, withhold the callee's result and its error text. `choice` is an
        isolated callee's whole answer.
        """
        request: Message = {"op": "complete", "now": 0, "session": self._handle}
        # An answer too long or broken to be a choice could keep this from the module.
        if isinstance(choice, str) and fit_task(choice) == choice:
            request["choice"] = choice
        response = self._gate.ask(self._conversation, self._agent, request)
        if "changed" in response:
            self._completion = response
        if not response["allow"]:
            allowed(response)

    def delegate(
        self,
        agent: str,
        task: str = "",
        taint: Level | str | None = None,
        *,
        label: Label | None = None,
        older_taint: Level | str | None = None,
        tools: Iterable[str] | None = None,
        choices: Iterable[str] | None = None,
    ) -> _Delegation:
        """`invoke` for `with` or `async with`: completes the callee however it ends."""
        invoke = partial(
            self.invoke,
            agent,
            task,
            taint,
            label=label,
            older_taint=older_taint,
            tools=tools,
            choices=choices,
        )
        return _Delegation(self._gate, invoke, isolated=choices is not None)

    def send(
        self,
        agent: str,
        payload: bytes,
        task: str = "",
        *,
        tools: Iterable[str] | None = None,
    ) -> OutgoingCall:
        """Asks to send `payload` to an agent on another host."""
        return OutgoingCall(self, agent, payload, task, tools)

    def chain(self) -> Chain:
        """The agents from the root to this session."""
        record = allowed(self._gate.core.ask({"op": "chain", "session": self._handle}))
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
        request = {"op": "reset", "now": 0, "session": self._handle, "user": user}
        response, fresh = self._gate.reset(self._conversation, self._agent, request)
        handle = allowed(response)["session"]
        return Session(self._gate, self._key, fresh, handle, self._agent)

    def close(self) -> Level:
        """Ends the conversation's sessions and returns its taint.

        With no store the guard then forgets it: keep `conversation_label` yourself.
        """
        request = {"op": "close", "now": 0, "session": self._handle}
        response = self._gate.close(self._conversation, self._agent, request)
        return Level(allowed(response)["conversation_taint"])

    def _ask(self, op: str, stream: Message | None = None, **fields: object) -> Message:
        request = {"op": op, "now": 0, "session": self._handle, **fields}
        return allowed(self._gate.ask(self._conversation, self._agent, request, stream))

    def _status(self) -> Message:
        return allowed(self._gate.core.status(self._handle))

    def _stream(self) -> Message:
        if self._streams is None:
            self._streams = {}
        return self._streams


def optional(label: Label | None, **fields: object) -> Message:
    """The fields of a request that were given."""
    given = {name: value for name, value in fields.items() if value is not None}
    if label is not None:
        given["label"] = label.to_json()
    return given


def lists(**fields: Iterable[str] | None) -> Message:
    """The same for lists, where an empty one differs from none."""
    return {name: listed(value) for name, value in fields.items() if value is not None}


def _returns(verdict: Message) -> Label | None:
    return Label(**verdict["returns"]) if "returns" in verdict else None


class _CalleeFailed(RuntimeError):
    """Stands for the error of an isolated callee, which may hold an outsider's words."""


class _Delegation:
    def __init__(
        self, gate: Gate, invoke: Callable[[], Session], *, isolated: bool
    ) -> None:
        self._isolated = isolated
        self._gate = gate
        self._invoke = invoke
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
        if not self._callee:
            return
        try:
            if self._callee._completion:
                allowed(self._callee._completion)
            else:
                self._callee.complete()
            answered = self._callee._completion and self._callee._completion["allow"]
            if self._isolated and answered and isinstance(error, Exception):
                raise _CalleeFailed("the isolated callee failed")
        except (Denied, _CalleeFailed) as denied:
            if error is not None and not isinstance(error, Exception):
                return  # Cancellation and exit must go on.
            denied.__context__ = None  # The callee's error is withheld like its result.
            raise

    async def __aenter__(self) -> Session:
        from ._aio import run

        return await run(self._gate, self.__enter__)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        from ._aio import run

        try:
            await run(self._gate, partial(self.__exit__, kind, error, traceback))
        except (Denied, _CalleeFailed) as denied:
            denied.__context__ = None
            raise
