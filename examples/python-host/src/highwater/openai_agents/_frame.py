"""The guard's sessions behind one run of the SDK."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from .. import Denied, Level, Session, Unguardable
from ._app import App

_TASK_CHARACTERS = 1000

current: ContextVar[Frame | None] = ContextVar("highwater_frame", default=None)


class Call(NamedTuple):
    """A call as the model wrote it. A verdict covers exactly this and nothing like it."""

    id: str
    kind: str  # "tool" or "agent"
    target: str
    arguments: str


def task_label(text: str) -> str:
    """Text cut to a size for the audit log, without lone surrogates, which UTF-8 lacks."""
    return text[:_TASK_CHARACTERS].encode(errors="replace").decode()


def explain(denial: Denied | Unguardable) -> str:
    """The tool result that tells the model of a denial."""
    if isinstance(denial, Denied):
        return f"Denied by policy ({denial.code}): {denial.reason}"
    return f"Denied by policy (unguardable): {denial}"


@contextmanager
def entered(frame: Frame | None) -> Iterator[None]:
    """Makes frame current here, and in every task started from here."""
    token = current.set(frame)
    try:
        yield
    finally:
        current.reset(token)


class Frame:
    """The outermost run, or the run of one agent called as a tool.

    Hand-offs grow and shrink its stack of sessions. An agent called as a tool gets a
    frame of its own, beneath the session on top.
    """

    def __init__(
        self,
        app: App,
        recipients: Sequence[str],
        agent: str,
        session: Session,
        *,
        nested: bool,
    ) -> None:
        self.app = app
        self.nested = nested
        self.started = False
        self.interrupted = False
        self.ended = False
        self.tools: Mapping[str, tuple[str, str]] = {}
        """The kind and target of each tool that the model was last offered."""
        self._recipients = recipients
        self._stack = [(agent, session)]
        self._verdicts: dict[Call, Frame | Denied | None] = {}
        self._taint_before_turn = Level.RESTRICTED
        self._given = Level.PUBLIC  # on resumes, for all who share the context
        self._record: dict[str, Any] | None = None
        self._failure: Denied | Unguardable | None = None
        self._silenced: Denied | None = None

    @property
    def chain(self) -> list[str]:
        return [agent for agent, _ in self._stack]

    @property
    def session(self) -> Session:
        return self._stack[-1][1]

    def refuse(self, problems: Iterable[str]) -> None:
        """Stops this run if there are problems, in a way that its caller will hear of."""
        try:
            self.app.refuse(problems)
        except Unguardable as refusal:
            self._failure = refusal
            raise

    def expect(self, name: str) -> None:
        """Stops an agent that is about to act under a session that is not its own."""
        if self.app.id_of(name) != self.chain[-1]:
            self.refuse([f"agent {name!r} took over without a guarded hand-off"])

    def plan(self, calls: Iterable[Call]) -> None:
        """Judges all the calls of a model turn before any runs, so order cannot matter."""
        self._settle()
        unique = list(dict.fromkeys(calls))
        if not unique:
            return
        self._taint_before_turn = self.session.taint
        tools = [call for call in unique if call.kind == "tool"]
        verdicts = self.session.batch([self._request(call) for call in tools])
        self._verdicts.update(zip(tools, verdicts, strict=True))
        for call in unique:
            if call.kind == "agent":
                self._verdicts[call] = self._invoke(call)

    def use_tool(self, call: Call) -> None:
        """Raises Denied unless the tool may run."""
        if call not in self._verdicts:
            self.session.tool(*self._request(call))
        elif isinstance(denial := self._verdicts[call], Denied):
            raise denial

    @contextmanager
    def delegate(self, call: Call) -> Iterator[None]:
        """Runs the block as the callee. A denial replaces its result, and its error too."""
        callee = self._verdicts.get(call)
        if callee is None:
            callee = self._verdicts[call] = self._invoke(call)
        if isinstance(callee, Denied):
            raise callee
        try:
            with entered(callee):
                yield
        except Exception:
            callee.end()
            if callee._failure is None:
                raise
        finally:
            callee.end()
        if callee._failure is not None:
            raise callee._failure

    @contextmanager
    def hand_off(self, agent: str, task: str) -> Iterator[None]:
        """Passes control to agent, unless that is denied or the block fails."""
        self._settle()
        depth = len(self._stack)
        if agent in self.chain:
            keep = self.chain.index(agent) + 1
            if keep < depth:
                # A denied complete still ends the session. Ask first, so that a denial
                # leaves the agent alive to hear it.
                self.session.message(self._stack[-2][1])
            yield
            self._unwind(keep)
            return
        self.follow([agent], task)
        try:
            yield
        except BaseException:
            self._unwind(depth)
            raise

    def follow(self, agents: Iterable[str], task: str) -> None:
        """Hands off to each of agents in turn."""
        for agent in agents:
            self._stack.append(
                (agent, self.session.invoke(agent, task=task_label(task)))
            )

    def speak(self) -> None:
        """Raises Denied unless the acting agent may write to the channel. A denial lasts."""
        if self._silenced is None:
            try:
                self.session.output(self.app.channel, self._recipients)
            except Denied as denial:
                self._silenced = denial
        if self._silenced is not None:
            raise self._silenced from None  # An error being handled is withheld too.

    def may_speak(self) -> bool:
        with suppress(Denied):
            self.speak()
        return self._silenced is None

    def end(self) -> None:
        """Completes every session of this frame but a root, however the run ended."""
        if self.ended:
            return
        self.ended = True
        try:
            if self.interrupted:
                self._record = self.record()
        except Denied as denial:
            self._failure = denial
        self._settle()
        while len(self._stack) > 1:
            self._complete(self._stack.pop()[1])
        if self.nested:
            self._complete(self.session)

    def record(self) -> dict[str, Any]:
        """What `replay` needs to take up the interrupted turn in another process."""
        calls = []
        for call, verdict in self._verdicts.items():
            callee = verdict if isinstance(verdict, Frame) else None
            if callee and callee.interrupted:
                turn = callee._record or callee.record()
                calls.append({**call._asdict(), "turn": turn})
            elif not (callee and callee.ended):
                calls.append(call._asdict())
        return {
            "chain": self.chain,
            "before": self._taint_before_turn.name,
            "after": self.session.taint.name,
            "given": self._given.name,
            "calls": calls,
        }

    def replay(self, turn: Mapping[str, Any]) -> None:
        """Asks again for an interrupted turn, under today's policy and certificates.

        The calls are judged at the taint under which the model wrote them, as they were
        the first time. What has been read since is observed before anything runs.
        """
        self.follow(turn["chain"][1:], "resumed")
        self.session.observe(Level[turn["before"]])
        calls = {
            Call(*(saved[key] for key in Call._fields)): saved
            for saved in turn["calls"]
        }
        self.plan(calls)
        for call, saved in calls.items():
            if "turn" in saved:
                callee = self._verdicts[call]
                if isinstance(callee, Denied):
                    raise callee
                if callee is not None:
                    callee.interrupted = True
                    callee.replay(saved["turn"])
        self.session.observe(Level[turn["after"]])

    def observe_all(self, level: Level) -> None:
        """Reports data that reaches every waiting callee too, as the context does."""
        self._given = max(self._given, level)
        self.session.observe(level)
        for verdict in self._verdicts.values():
            if isinstance(verdict, Frame):
                verdict.observe_all(level)

    def _request(self, call: Call) -> tuple[str, list[str]]:
        try:
            arguments = json.loads(call.arguments or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            # A tool with a laxer parser might find anyone in there. No policy lists this.
            return call.target, ["(unreadable arguments)"]
        return call.target, self.app.guard.recipients(call.target, arguments)

    def _invoke(self, call: Call) -> Frame | Denied:
        try:
            session = self.session.invoke(call.target, task=task_label(call.arguments))
        except Denied as denial:
            return denial
        return Frame(self.app, self._recipients, call.target, session, nested=True)

    def _settle(self) -> None:
        """Closes the last turn, ending callees that were invoked but never ran."""
        verdicts, self._verdicts = self._verdicts, {}
        for verdict in verdicts.values():
            if isinstance(verdict, Frame):
                verdict.end()

    def _unwind(self, keep: int) -> None:
        while len(self._stack) > keep:
            self._stack.pop()[1].complete()

    def _complete(self, session: Session) -> None:
        try:
            session.complete()
        except Denied as denial:
            self._failure = self._failure or denial
