"""The agents that share one graph state, and the sessions that stand for them."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from langchain_core.runnables import RunnableConfig

from .._errors import Denied, Unguardable
from .._level import Level
from .._session import Session
from ._badge import agent_at
from ._nesting import Nesting
from ._roots import overlapped
from ._run import Run
from ._tripwire import task_of
from ._turn import Turn
from ._unguardable import refuse

# LangGraph hands `configurable` down to subgraphs and tools, and keeps keys with this
# prefix out of checkpoints and streams.
KEY = "__pregel_highwater"

# The agents from a scope's base, which is left out, down to one of its members.
Path = tuple[str, ...]


class Scope:
    """The guarded graph itself, or one tool call with whatever it runs.

    The base is the root session, or the session that called the tool. It invokes each
    agent that the graph's own edges lead to. A hand-off invokes from the agent that
    makes it. Leaving the `with` block completes them all.
    """

    def __init__(
        self,
        run: Run,
        base: Session,
        name: str = "",
        task: str = "",
        plain_tool: str | None = None,
    ) -> None:
        self.run = run
        # The latest model turn of each running agent, by its checkpoint namespace.
        self.turns: dict[str, Turn] = {}
        # The step at which each of them was first told of the invocation limit.
        self.told_of_limit: dict[str, int] = {}
        # The calls of subagent tools that have got past all other middleware.
        self.delegated: set[tuple[str, str | None]] = set()
        self.nesting = Nesting()
        self.lock = threading.RLock()
        self._name = name
        self._task = task
        self._plain_tool = plain_tool
        self._sessions: dict[Path, Session] = {(): base}
        self._routes = run.routes.setdefault(name, {})
        self._handed_back: dict[str, Path] = {}
        # A tool's caller does not share the state unless code in the tool acts for it.
        self._base_shares = not name
        # Whether a graph here keeps its state between calls (`checkpointer=True`).
        self._remembers = False
        self._seen = Level.PUBLIC
        self._ended = False

    @staticmethod
    def of(config: RunnableConfig, what: str) -> Scope:
        scope: Scope | None = config.get("configurable", {}).get(KEY)
        if scope is None or not scope.run.is_thread_of(config):
            raise Unguardable(
                f"{what} ran outside a GuardedGraph's thread: call the graph through "
                "its GuardedGraph, and give a subagent its tool's config or none"
            )
        # LangGraph strips the ids of the calling tasks from such a graph's namespace.
        if not task_of(config).startswith(scope._name):
            scope._remembers = True
        if scope.nesting.is_in_middleware(config):
            refuse(
                scope.run.guard,
                f"{what} ran in a graph that middleware runs: run that graph from a "
                "tool, or call current_session() in the middleware itself",
            )
        return scope

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self.lock:
            self._ended = True
            if self._name and not (kind and self._routes):  # Else it may be resumed.
                self.run.routes.pop(self._name, None)
            try:
                self._complete_beneath(())
            except Denied as denied:
                if kind is None or issubclass(kind, Exception):
                    raise denied from None

    def enter(self, agent: str) -> Session:
        """The agent's session, which has now seen all that the shared state may hold."""
        if self._plain_tool:
            refuse(
                self.run.guard,
                f"tool {self._plain_tool!r} runs the agent {agent!r}, "
                "but is not listed in `subagents`",
            )
        with self.lock:
            if returning := self._handed_back.pop(agent, None):
                self._return_to(agent, returning)
            return self._share(self._path(agent))

    def enter_acting(self, config: RunnableConfig) -> Session:
        """The agent's session in its middleware; in a tool or a plain node, the base."""
        if task_of(config) != self._name and (agent := agent_at(config)):
            return self.enter(agent)
        with self.lock:
            self._base_shares = True
            return self._share(())

    def session(self, agent: str) -> Session:
        with self.lock:
            return self._open(self._path(agent))

    @contextmanager
    def handing_off(self, giver: str, receiver: str, task: str) -> Iterator[None]:
        """Asks for a hand-off, which takes effect if the block ends without an error."""
        with self.lock:
            path = self._path(giver)
            back = receiver in path or self._is_root(receiver)
            if not back:
                path = (*path, receiver)
                self._complete(path)
                self._open(path, task)
        yield
        with self.lock:
            if back:
                # The giver's other tool calls may still be running.
                self._handed_back[receiver] = path
            else:
                self._routes[receiver] = list(path)

    def _is_root(self, agent: str) -> bool:
        return not self._name and agent == self.run.root.agent

    def _path(self, agent: str) -> Path:
        return () if self._is_root(agent) else tuple(self._routes.get(agent, [agent]))

    def _shared_taint(self) -> Level:
        if self._ended:
            raise Denied("unknown_session", "the call that began this work has ended")
        sharing = [s for path, s in self._sessions.items() if path or self._base_shares]
        self._seen = max(self._seen, self.run.elsewhere, *(s.taint for s in sharing))
        if self._remembers or overlapped(self.run.guard, self.run.thread.id):
            # The checkpoint that was loaded may be one that another call has written.
            self._seen = max(self._seen, self.run.root.conversation_taint)
        return self._seen

    def _share(self, path: Path) -> Session:
        self.run.has_acted = True
        session = self._open(path)
        session.observe(self._shared_taint())
        return session

    def _open(self, path: Path, task: str = "") -> Session:
        """Invokes each agent on the path that has no session, as after a resume."""
        if self._ended or path not in self._sessions:
            taint = self._shared_taint()
            caller = self._open(path[:-1])
            self._sessions[path] = caller.invoke(path[-1], task or self._task, taint)
        return self._sessions[path]

    def _return_to(self, agent: str, path: Path) -> None:
        kept = path.index(agent) + 1 if agent in path else 0
        for left in path[kept:]:
            self._routes.pop(left, None)
        if kept < len(path):
            self._complete(path[: kept + 1])

    def _complete(self, path: Path) -> None:
        if path in self._sessions:
            self._shared_taint()
            try:
                self._complete_beneath(path)
            finally:
                self._sessions.pop(path).complete()

    def _complete_beneath(self, top: Path) -> None:
        """Completes every session, deepest first, and then raises the first denial."""
        beneath = [p for p in self._sessions if p != top and p[: len(top)] == top]
        denials = []
        for path in sorted(beneath, key=len, reverse=True):
            try:
                self._sessions.pop(path).complete()
            except Denied as denied:
                denials.append(denied)
        if denials:
            raise denials[0]
