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
from ._branches import Branch, apart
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
        # The tool calls whose middleware has had a session, or the tool's own result.
        self.informed: set[str] = set()
        # The refusal that ends this scope, even if other code catches it.
        self.failure: Denied | Unguardable | None = None
        self.nesting = Nesting()
        self.lock = threading.RLock()
        self._name = name
        self._task = task
        self._plain_tool = plain_tool
        self._sessions: dict[Path, Session] = {(): base}
        self._branches: dict[tuple[Branch, str], Session] = {}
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
            sessions = [*self._branches.values(), *self._take_beneath(())]
            try:
                _complete_all(sessions)
            except Denied as denied:
                self.failure = denied
            if self.failure and (kind is None or issubclass(kind, Exception)):
                raise self.failure from None

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Makes a refusal in the block last, whatever retries it or stands in for it."""
        if self.failure:
            raise self.failure
        try:
            yield
        except (Denied, Unguardable) as error:
            self.failure = self.failure or error
        if self.failure:
            raise self.failure

    def enter(self, agent: str, config: RunnableConfig) -> Session:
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
            self.run.has_acted = True
            session = self.session(agent, config)
            session.observe(self._shared_taint(self._branch(agent, config)))
            return session

    def enter_acting(self, config: RunnableConfig) -> Session:
        """The agent's session in its middleware; in a tool or a plain node, the base."""
        if task_of(config) != self._name and (agent := agent_at(config)):
            self.informed.add(task_of(config))
            return self.enter(agent, config)
        with self.lock:
            self._base_shares = self.run.has_acted = True
            self._sessions[()].observe(self._shared_taint())
            return self._sessions[()]

    def session(self, agent: str, config: RunnableConfig) -> Session:
        with self.lock:
            if not (branch := self._branch(agent, config)):
                return self._open(self._path(agent))
            if self._ended or (branch, agent) not in self._branches:
                taint = self._shared_taint(branch)
                invoked = self._sessions[()].invoke(agent, self._task, taint)
                self._branches[branch, agent] = invoked
            return self._branches[branch, agent]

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

    def _branch(self, agent: str, config: RunnableConfig) -> Branch:
        """The root agent has one session, and so has the receiver of a hand-off."""
        if self._is_root(agent) or agent in self._routes:
            return ()
        return self.run.tripwire.branches.above(task_of(config), self._name)

    def _shared_taint(self, branch: Branch = ()) -> Level:
        if self._ended:
            raise Denied("unknown_session", "the call that began this work has ended")
        sharing = [s for path, s in self._sessions.items() if path or self._base_shares]
        self._seen = max(self._seen, self.run.elsewhere, *(s.taint for s in sharing))
        if self._remembers or overlapped(self.run.guard, self.run.thread.id):
            # The checkpoint that was loaded may be one that another call has written.
            self._seen = max(self._seen, self.run.root.conversation_taint)
        near = (s for (b, _), s in self._branches.items() if not apart(b, branch))
        return max([self._seen, *(session.taint for session in near)])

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
            _complete_all([*self._take_beneath(path), self._sessions.pop(path)])

    def _take_beneath(self, top: Path) -> list[Session]:
        """Removes the sessions beneath one, and returns them deepest first."""
        beneath = [p for p in self._sessions if p != top and p[: len(top)] == top]
        return [self._sessions.pop(p) for p in sorted(beneath, key=len, reverse=True)]


def _complete_all(sessions: list[Session]) -> None:
    """Completes every session, and then raises the first denial."""
    denials = []
    for session in sessions:
        try:
            session.complete()
        except Denied as denied:
            denials.append(denied)
    if denials:
        raise denials[0]
