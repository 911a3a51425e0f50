"""The way into a guarded graph, and the only way out."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Generator,
    Iterator,
)
from contextlib import (
    aclosing,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import StateSnapshot

from .._errors import Denied, Unguardable
from .._guard import Guard
from .._level import Level
from ._introspect import Graph
from ._middleware import agent_of
from ._record import Record, Thread
from ._roots import count_start, no_runs, shared_root
from ._run import Run
from ._scope import KEY, Scope
from ._startup import Survey
from ._unguardable import refuse

_Config = RunnableConfig | None


class GuardedGraph(Runnable[Any, Any]):
    """A compiled graph whose results, stream chunks and errors must pass the guard.

    Its methods are the graph's, and raise Denied in place of what may not leave. Each
    needs `thread_id` and the authenticated `user_id` in `config["configurable"]`, which
    may also hold `highwater_taint` (the input's level) and `highwater_recipients`.

    Args:
        guard: The guard, with its policy and certificates loaded.
        graph: The outermost graph, compiled with a checkpointer.
        channel: The policy's channel for all that the graph returns.
        agent: The root agent, unless the graph is itself an agent.
        unlabelled: The level of a thread that has history from before the guard.

    Raises:
        Unguardable: Naming each path of the graph that the guard cannot cover.
    """

    def __init__(
        self,
        guard: Guard,
        graph: Graph,
        *,
        channel: str,
        agent: str | None = None,
        unlabelled: Level | str = Level.RESTRICTED,
    ) -> None:
        itself = agent_of(graph)
        root = agent or (itself and itself.id)
        if not root:
            raise Unguardable(
                "the graph is not an agent with guard_middleware: "
                "add that, or name the root agent with agent="
            )
        if not isinstance(graph.checkpointer, BaseCheckpointSaver):
            raise Unguardable("the graph has no checkpointer to keep a thread's taint")
        survey = Survey(guard)
        problems = [*survey.certificate(root), *survey.graph(graph, "the graph")]
        if not guard.has_channel(channel):
            problems.append(f"channel {channel!r} is not in the policy")
        refuse(guard, *dict.fromkeys(problems))
        self.name = graph.name
        self._guard = guard
        self._graph = graph
        self._saver: BaseCheckpointSaver[Any] = graph.checkpointer
        self._agent = root
        self._providers = survey.providers
        self._channel = channel
        self._unlabelled = Level(unlabelled)

    def invoke(self, input: Any, config: _Config = None, **kwargs: Any) -> Any:
        with self._running(config) as (_, inside):
            return self._graph.invoke(input, inside, **kwargs)

    async def ainvoke(self, input: Any, config: _Config = None, **kwargs: Any) -> Any:
        async with self._arunning(config) as (_, inside):
            return await self._graph.ainvoke(input, inside, **kwargs)

    def stream(
        self, input: Any, config: _Config = None, **kwargs: Any
    ) -> Iterator[Any]:
        with self._running(config) as (run, inside):
            chunks = self._graph.stream(input, inside, **kwargs)
            with closing(cast(Generator[Any], chunks)):
                for index, chunk in enumerate(chunks):
                    if not index:  # The graph has now loaded its checkpoint.
                        run.pull()
                    run.release()
                    yield chunk

    def astream(
        self, input: Any, config: _Config = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return self._astream(
            config, lambda inside: self._graph.astream(input, inside, **kwargs)
        )

    def astream_events(  # type: ignore[override]
        self, input: Any, config: _Config = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if kwargs.get("version") == "v3":
            raise Unguardable("astream_events is guarded in versions v1 and v2 only")
        return self._astream(
            config, lambda inside: self._graph.astream_events(input, inside, **kwargs)
        )

    def get_state(self, config: RunnableConfig, **kwargs: Any) -> StateSnapshot:
        with self._reading(config):
            return self._graph.get_state(config, **kwargs)

    async def aget_state(self, config: RunnableConfig, **kwargs: Any) -> StateSnapshot:
        async with self._areading(config):
            return await self._graph.aget_state(config, **kwargs)

    def get_state_history(
        self, config: RunnableConfig, **kwargs: Any
    ) -> Iterator[StateSnapshot]:
        with self._reading(config):
            history = list(self._graph.get_state_history(config, **kwargs))
        yield from history

    async def aget_state_history(
        self, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[StateSnapshot]:
        async with self._areading(config):
            history = [
                s async for s in self._graph.aget_state_history(config, **kwargs)
            ]
        for snapshot in history:
            yield snapshot

    def update_state(
        self, config: RunnableConfig, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        with self._open(config, self._thread(config).load(self._unlabelled)) as run:
            run.push()
            with run.releasing_errors():  # Reducers and edges run on the state.
                return self._graph.update_state(config, *args, **kwargs)

    async def aupdate_state(
        self, config: RunnableConfig, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        loaded = await self._thread(config).aload(self._unlabelled)
        with self._open(config, loaded) as run:
            await run.apush()
            with run.releasing_errors():
                return await self._graph.aupdate_state(config, *args, **kwargs)

    def reset(self, config: RunnableConfig) -> None:
        """Erases the thread's history and taint, for its own authenticated user.

        Never let a model call this. Raises RuntimeError while the thread has a run.
        """
        thread = self._thread(config)
        with no_runs(self._guard, thread.id):
            self._reset(thread, thread.read())
            self._saver.delete_thread(thread.id)

    async def areset(self, config: RunnableConfig) -> None:
        """`reset`, for an asynchronous checkpointer."""
        thread = self._thread(config)
        with no_runs(self._guard, thread.id):
            self._reset(thread, await thread.aread())
            await self._saver.adelete_thread(thread.id)

    def _reset(self, thread: Thread, stored: Record | None) -> None:
        guard, agent = self._guard, self._agent
        owner = stored.user if stored else thread.user
        root = guard.open(agent, user=owner, conversation=thread.id)
        try:
            if stored:
                with suppress(Denied):  # It is for the log, and may be past a ceiling.
                    root.observe(stored.taint)
            root = root.reset(thread.user)
        finally:
            root.close()

    async def _astream(
        self, config: _Config, start: Callable[[RunnableConfig], object]
    ) -> AsyncIterator[Any]:
        async with (
            self._arunning(config) as (run, inside),
            aclosing(cast(AsyncGenerator[Any], start(inside))) as chunks,
        ):
            count = 0
            async for chunk in chunks:
                count += 1
                if count <= 2:  # The first event comes before the checkpoint is loaded.
                    await run.apull()
                run.release()
                yield chunk

    @contextmanager
    def _running(self, config: _Config) -> Iterator[tuple[Run, RunnableConfig]]:
        loaded = self._thread(config).load(self._unlabelled)
        with self._open(config, loaded) as run:
            count_start(self._guard, run.thread.id)
            run.push()
            with run.releasing_errors():
                try:
                    with Scope(run, run.root) as scope:
                        yield run, _inside(config, scope)
                finally:
                    run.pull()
                    run.push()
            run.release()

    @asynccontextmanager
    async def _arunning(
        self, config: _Config
    ) -> AsyncIterator[tuple[Run, RunnableConfig]]:
        loaded = await self._thread(config).aload(self._unlabelled)
        with self._open(config, loaded) as run:
            count_start(self._guard, run.thread.id)
            await run.apush()
            with run.releasing_errors():
                try:
                    with Scope(run, run.root) as scope:
                        yield run, _inside(config, scope)
                finally:
                    await run.apull()
                    await run.apush()
            run.release()

    @contextmanager
    def _reading(self, config: RunnableConfig) -> Iterator[None]:
        """Takes the taint before the read, in case of a reset, and again after it."""
        with self._open(config, self._thread(config).load(self._unlabelled)) as run:
            with run.releasing_errors():
                try:
                    yield
                finally:
                    run.pull()
            run.release()

    @asynccontextmanager
    async def _areading(self, config: RunnableConfig) -> AsyncIterator[None]:
        loaded = await self._thread(config).aload(self._unlabelled)
        with self._open(config, loaded) as run:
            with run.releasing_errors():
                try:
                    yield
                finally:
                    await run.apull()
            run.release()

    @contextmanager
    def _open(self, config: _Config, loaded: Record | None) -> Iterator[Run]:
        thread, given = self._thread(config), ensure_config(config)["configurable"]
        taint = Level(given.get("highwater_taint") or Level.PUBLIC)
        with shared_root(
            self._guard,
            thread.id,
            lambda: self._guard.open(
                self._agent,
                user=thread.user,
                conversation=thread.id,
                taint=max(taint, loaded.taint) if loaded else taint,
                stored_user=loaded.user if loaded else None,
            ),
        ) as root:
            recipients = given.get("highwater_recipients") or ()
            yield Run(
                self._guard,
                root,
                thread,
                loaded,
                self._channel,
                recipients,
                self._providers,
            )

    def _thread(self, config: _Config) -> Thread:
        _require_outermost(ensure_config())
        config = ensure_config(config)
        _require_outermost(config)
        given = config["configurable"]
        for name in ("thread_id", "user_id"):
            if given.get(name) in (None, ""):
                raise ValueError(
                    f'a guarded graph needs config["configurable"][{name!r}]'
                )
        return Thread(self._saver, str(given["thread_id"]), str(given["user_id"]))


def _inside(config: _Config, scope: Scope) -> RunnableConfig:
    """The caller's config, with what the middleware needs to find its run."""
    given = config or {}
    ours: RunnableConfig = {
        "callbacks": [scope.run.tripwire],
        "configurable": {**ensure_config(config)["configurable"], KEY: scope},
    }
    # Merging the whole would add defaults that override the graph's own.
    callbacks = merge_configs({"callbacks": given.get("callbacks")}, ours)["callbacks"]
    return {**given, **ours, "callbacks": callbacks}


def _require_outermost(config: RunnableConfig) -> None:
    """An enclosing graph or event stream would get tokens by callback, unasked."""
    callbacks = config.get("callbacks") or []
    handlers = (
        callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks
    )
    streamed = any(hasattr(handler, "tap_output_aiter") for handler in handlers)
    if streamed or "langgraph_node" in config["metadata"]:
        raise Unguardable(
            "a GuardedGraph cannot run inside another graph or another runnable's "
            "event stream: guard the outermost graph, and use its own stream methods"
        )
