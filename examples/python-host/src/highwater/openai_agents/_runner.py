"""The guarded counterpart of the SDK's Runner."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from agents import Agent, Runner, RunResult, RunResultStreaming, RunState, StreamEvent
from agents.memory import Session as History

from .. import Denied, Guard, Level, Session
from .._recipients import listed
from . import _history
from ._app import App
from ._frame import Frame, current, entered, task_label
from ._history import Input, Label
from ._instrument import instrument
from ._intercept import events_of, install
from ._roots import holding
from ._survey import problems, reachable

_LABEL = "_highwater_label"
_thread = threading.local()


@dataclass
class _Run:
    """A run whose sessions are open, with the arguments for the SDK."""

    frame: Frame
    user: str
    agent: Agent[Any]
    input: Input
    options: dict[str, Any]

    def release(self, result: RunResult | RunResultStreaming) -> None:
        """Clears a result for the channel, interrupted or not, and labels it."""
        self.frame.speak()
        label = _history.label_of(self.frame, self.user)
        if result.interruptions:
            label["turn"] = self.frame.record()
            label["turn"]["waiting"] = _history.ids_of(result.interruptions)
        vars(result)[_LABEL] = label


class GuardedStream:
    """A streamed run. It starts when its events are first read."""

    def __init__(self, start: Callable[[], AbstractAsyncContextManager[_Run]]) -> None:
        self._start = start
        self._result: RunResultStreaming | None = None
        self._read = False

    @property
    def result(self) -> RunResultStreaming:
        """The SDK's result, once every event has been read and none was denied."""
        if self._result is None:
            raise RuntimeError(
                "a stream has a result only after all its events were read"
            )
        return self._result

    async def stream_events(self) -> AsyncGenerator[StreamEvent, None]:
        """The SDK's events, each cleared for the channel.

        In place of the first that is denied, the run stops and Denied is raised.
        """
        if self._read:
            raise RuntimeError("a stream can be read only once")
        self._read = True
        async with self._start() as run:
            with entered(run.frame):
                result = Runner.run_streamed(run.agent, run.input, **run.options)
            async with events_of(result) as events:
                try:
                    async for event in events:
                        run.frame.speak()
                        yield event
                except (Denied, GeneratorExit):
                    result.cancel()
                    raise
            run.release(result)
            self._result = result


class GuardedRunner:
    """Runs an agent, and all that it reaches, under a guard. One serves many conversations.

    The agents are changed in place, and from then on run only through a GuardedRunner.

    Args:
        channel: The policy's channel that answers and streams go to.
        ids: The certificate id for each agent whose name is not its id.
        unlabelled: The level of history that has no stored taint. By default it is refused.

    Raises:
        Unguardable: Names every path of the app that cannot be guarded.
    """

    def __init__(
        self,
        guard: Guard,
        agent: Agent[Any],
        *,
        channel: str,
        ids: Mapping[str, str] | None = None,
        unlabelled: Level | str | None = None,
    ) -> None:
        self._app = App(
            guard, channel, dict(ids or {}), Level(unlabelled) if unlabelled else None
        )
        self._agent = agent
        agents = reachable(agent)
        self._app.refuse(problems(self._app, agents))
        install()
        for each in agents:
            instrument(each)

    async def run(
        self, input: Input, *, user: str, conversation: str, **options: Any
    ) -> RunResult:
        """Like `Runner.run`, to which it passes every option but these.

        Args:
            user: The authenticated user.
            agent: The agent to go on with, such as `result.last_agent`.
            label: `runner.label(result)` of the run that input or a RunState came from.
            taint: The Level of the new input, if it is above PUBLIC.
            recipients: Who reads the channel.

        Raises:
            Denied: The run may not start, or its output may not go to the channel.
        """
        async with self._start(input, user, conversation, **options) as run:
            with entered(run.frame):
                result = await Runner.run(run.agent, run.input, **run.options)
            run.release(result)
            return result

    def run_sync(
        self, input: Input, *, user: str, conversation: str, **options: Any
    ) -> RunResult:
        """`run` for code that has no event loop."""
        # Model clients keep connections tied to a loop, so reuse the thread's, as the SDK does.
        if not hasattr(_thread, "loop"):
            _thread.loop = asyncio.new_event_loop()
            weakref.finalize(threading.current_thread(), _thread.loop.close)
        loop: asyncio.AbstractEventLoop = _thread.loop
        return loop.run_until_complete(
            self.run(input, user=user, conversation=conversation, **options)
        )

    def run_streamed(
        self, input: Input, *, user: str, conversation: str, **options: Any
    ) -> GuardedStream:
        """Like `Runner.run_streamed`, with the options of `run`."""
        return GuardedStream(lambda: self._start(input, user, conversation, **options))

    def label(self, result: RunResult | RunResultStreaming) -> dict[str, Any]:
        """JSON data to store with result's history or RunState, and pass back as `label`."""
        if _LABEL not in vars(result):
            raise ValueError("this result did not come from a GuardedRunner")
        label: Label = deepcopy(vars(result)[_LABEL])
        return label

    async def reset(
        self,
        *,
        user: str,
        conversation: str,
        session: History | None,
        context: Any = None,
    ) -> None:
        """Ends the conversation's runs and erases session. Call it for the user, never a model.

        With `session=None`, the caller must drop the history and label that it keeps.
        """
        if _inside_a_run():
            raise RuntimeError(
                "only the user resets: reset cannot be called from a run"
            )
        stored = (
            None if session is None else await _history.last_label(session, context)
        )
        owner = stored["user"] if stored else user
        guard, agent = self._app.guard, self._app.id_of(self._agent.name)
        # Opened as the history's owner, so that the guard itself refuses anyone else.
        opening = guard.reset if owner == user else guard.open
        key = (guard, agent, owner, conversation)
        with holding(
            key, lambda: opening(agent, user=owner, conversation=conversation)
        ) as root:
            if owner != user:
                root.reset(user)
            if session is not None:
                await _history.erase(session, context)

    @asynccontextmanager
    async def _start(
        self,
        input: Input,
        user: str,
        conversation: str,
        *,
        agent: Agent[Any] | None = None,
        label: Label | None = None,
        taint: Level | str = Level.PUBLIC,
        recipients: Sequence[str] = (),
        **options: Any,
    ) -> AsyncIterator[_Run]:
        """Opens the sessions that a run starts with, and closes them however it ends."""
        app, root_id = self._app, self._app.id_of(self._agent.name)
        readers = listed(recipients)
        install()
        if _inside_a_run():
            app.refuse(
                [f"agent {self._agent.name!r} was run from inside another; use as_tool"]
            )
        if options.get("conversation_id"):
            app.refuse(
                [
                    (
                        "a provider's conversation also keeps what a failed run read, which"
                        " no label covers: use previous_response_id, not conversation_id"
                    )
                ]
            )
        history = options.get("session")
        if history is not None and not _history.keeps_labels(history):
            app.refuse(
                [f"a {type(history).__name__} cannot store taint with its items"]
            )
            # Only an observe-only guard gets here. It leaves that session as it is.
            history, taint = (
                None,
                max(Level(taint), app.level_of_unlabelled("its history")),
            )
        labels = [] if label is None else [label]
        if history is not None and (
            last := await _history.last_label(history, options.get("context"))
        ):
            labels.append(last)
        stored = max([Level(taint), *map(_history.level_of, labels)])
        turn = (
            _history.interrupted_turn(input, label)
            if isinstance(input, RunState)
            else None
        )
        if label is None and _history.holds_history(input, options):
            stored = max(stored, app.level_of_unlabelled("the history in this input"))

        def open_root() -> Session:
            return app.guard.open(
                root_id,
                user=user,
                conversation=conversation,
                task=task_label(input) if isinstance(input, str) else "",
                taint=stored if turn is None else Level[turn["before"]],
                stored_user=next(
                    (each["user"] for each in labels if each["user"] != user), None
                ),
            )

        with holding((app.guard, root_id, user, conversation), open_root) as root:
            frame = Frame(app, readers, root_id, root, nested=False)
            try:
                if turn is not None:
                    frame.replay(turn)
                    frame.session.observe(stored)
                    frame.observe_all(max(Level(taint), Level[turn["given"]]))
                elif agent is not None:
                    frame.follow(
                        _route(root_id, app.id_of(agent.name), labels), "continued"
                    )
                if history is not None:
                    options["session"] = _history.LabelledHistory(history, frame, user)
                yield _Run(frame, user, agent or self._agent, input, options)
            except Denied:
                raise
            except Exception:
                # An error can quote what was read, and servers show errors to their users.
                frame.speak()
                raise
            finally:
                frame.end()


def _inside_a_run() -> bool:
    frame = current.get()
    return frame is not None and not frame.ended


def _route(root: str, agent: str, labels: Sequence[Label]) -> list[str]:
    """The hand-offs that lead from root to agent: as they were stored, or else just one."""
    for chain in ([root], *(label["chain"] for label in labels)):
        if chain[0] == root and agent in chain:
            return list(chain[1 : chain.index(agent) + 1])
    return [agent]
