"""Guards plain functions, for a framework that has no adapter."""

import functools
import inspect
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from types import AsyncGeneratorType, GeneratorType
from typing import Any, TypeVar, cast

from .. import Approval, Denied, Guard, Level, Unguardable
from . import arguments, asking, signatures, stored
from .app import App
from .asking import blocking, blocking_with, uncancelled
from .current import current, entered, inside_a_run
from .frame import Frame
from .providers import APP
from .refusal import explain
from .results import count_deferred
from .run import Options, reset, running
from .subagents import UNLIMITED, Subagent
from .turn import Call, Turn

F = TypeVar("F", bound=Callable[..., Any])
_Body = Callable[[], Awaitable[Any]]
_Check = Callable[[Frame, "Run", object, _Body], Awaitable[Any]]

_run: ContextVar["Run | None"] = ContextVar("highwater_run", default=None)


class Run:
    """One request of a user, from `GuardedApp.run`."""

    def __init__(self, frame: Frame, options: Options) -> None:
        self._frame = frame
        self._user = options.user
        self._approvals: list[Approval] = list(options.approvals)
        self._pending: list[dict[str, Any]] = []
        self._label: dict[str, Any] | None = None

    @property
    def label(self) -> dict[str, Any]:
        """JSON data to store with all that the run has written, and pass back as `label`."""
        return self._label or stored.write(self._frame.session, self._user)

    @property
    def pending(self) -> list[dict[str, Any]]:
        """The denied calls that a person may approve, each with its ticket and arguments."""
        return list(self._pending)

    def output(self) -> None:
        """Raises Denied unless the next chunk of a stream may go to the channel."""
        blocking(self.aoutput())

    async def aoutput(self) -> None:
        """`output`, for async code."""
        frame, run = _acting(self._frame.app)
        if run is not self:
            raise Unguardable("`run.output` was called inside another run")
        await count_deferred()
        await frame.speak(stream=True)


class GuardedApp:
    """Wraps the functions through which an agent acts, and the runs that call them.

    A denied function does not run, and returns the denial as text for the model.

    Args:
        agent: The certificate id of the agent that the user talks to.
        channel: The policy's channel that answers go to.
        subagents: Limits on agents that others call, by certificate id.
        unlabelled: The level of history that has no label. By default it is refused.

    Raises:
        Unguardable: The agent has no certificate, or the channel is not in the policy.
    """

    def __init__(
        self,
        guard: Guard,
        agent: str,
        *,
        channel: str,
        subagents: Mapping[str, Subagent] | None = None,
        unlabelled: Level | str | None = None,
    ) -> None:
        self._app = App(guard, channel, None, subagents, unlabelled)
        self._agent = agent
        self._functions: dict[str, object] = {}
        self._app.refuse(self._app.problems([agent, *self._app.subagents]))

    def tool(
        self, name: str | None = None, *, skip: Collection[str] = ()
    ) -> Callable[[F], F]:
        """Decorates the function that is the policy's tool `name`, by default its own name.

        `skip` names the parameters that no model writes, such as `self` or a context.
        """

        def decorate(function: F) -> F:
            entry = name or function.__name__
            schema = signatures.schema_of(function, skip)
            problems = [*self._app.tool_problems(self._agent, APP, entry, schema)]
            if self._functions.setdefault(entry, _source(function)) != _source(
                function
            ):
                problems.append(
                    f"two functions are the tool {entry!r}: name each apart"
                )
            self._app.refuse(problems)

            async def check(frame: Frame, run: Run, values: object, body: _Body) -> Any:
                async with _judged(frame, run, entry, values, "tool"):
                    return await body()

            return self._wrap(function, skip, check)

        return decorate

    def delegation(self, agent: str, *, skip: Collection[str] = ()) -> Callable[[F], F]:
        """Decorates a function that runs `agent` and returns its answer.

        The guarded functions that are called meanwhile are judged as that agent's. If
        the policy lists the function's name, it is judged as that tool too.
        """
        app = self._app
        app.refuse(app.problems([agent, *app.subagents]))

        def decorate(function: F) -> F:
            entry = getattr(function, "__name__", "")
            schema = signatures.schema_of(function, skip)
            app.refuse(app.delegation_problems(entry, schema))

            async def check(frame: Frame, run: Run, values: object, body: _Body) -> Any:
                async def act(callee: Frame) -> Any:
                    with entered(callee):
                        return await body()

                if app.limits_of(agent) not in (UNLIMITED, frame.app.limits_of(agent)):
                    frame.abort([f"this run's app has other limits for {agent!r}"])
                is_wrapped = self._functions.get(entry) == _source(function)
                if app.guard.has_tool(entry) and not is_wrapped:
                    await count_deferred()
                    async with _judged(frame, run, entry, values, "delegation"):
                        pass
                call = Call(uuid.uuid4().hex, agent, arguments.to_json(values), "agent")
                return await frame.delegate(call, act)

            return self._wrap(function, skip, check)

        return decorate

    def run(self, *, user: str, conversation: str, **options: Any) -> "_Running":
        """Surrounds one request, in `with` or `async with`. Show its answer only afterwards.

        Args:
            user: The authenticated user.
            label: `run.label` of the run that wrote the history, if there is history.
            history: Whether there is history, for history that has no label.
            taint, recipients, scope, vouch, approvals: As in every adapter.

        Raises:
            Denied: On entry, the run may not start. On exit, its answer or its error
                may not go to the channel.
        """
        ours = Options.take(user, conversation, options)
        label, has_history = options.pop("label", None), options.pop("history", False)
        if options:
            raise TypeError(f"unknown options: {', '.join(options)}")
        return _Running(self._running(ours, label, has_history))

    async def areset(self, *, user: str, conversation: str) -> None:
        """`reset`, for async code."""
        async with reset(self._app, self._agent, user, conversation):
            pass

    def reset(self, *, user: str, conversation: str) -> None:
        """Ends the conversation. Call it for the user, and drop the history and its label."""
        blocking(self.areset(user=user, conversation=conversation))

    @asynccontextmanager
    async def _running(
        self, options: Options, label: Mapping[str, Any] | None, has_history: bool
    ) -> AsyncIterator[Run]:
        if inside_a_run():
            self._app.refuse([f"agent {self._agent!r} was run from inside another"])
        seen = [] if label is None else [stored.read(label)]
        if has_history and label is None:
            seen.append(self._app.unlabelled_history("this history"))
        async with running(self._app, self._agent, options, seen) as frame:
            run = Run(frame, options)
            token = _run.set(run)
            try:
                with entered(frame):
                    yield run
            finally:
                _run.reset(token)
                await uncancelled(frame.end())
                with suppress(Denied):  # After a reset, `label` raises this itself.
                    run._label = run.label
            frame.stop.check()
            await frame.speak()

    def _wrap(self, function: F, skip: Collection[str], check: _Check) -> F:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(
            function
        ):
            raise TypeError(
                f"{function.__name__} is a generator, which acts after it returns"
            )
        signature = inspect.signature(function)

        async def guarded(args: Any, kwargs: Any) -> Any:
            frame, run = _acting(self._app)
            values = signatures.values_of(signature.bind(*args, **kwargs), skip)

            async def body() -> Any:
                result = await asking.call(lambda: function(*args, **kwargs))
                _refuse_lazy(frame, result)
                return result

            try:
                return await check(frame, run, values, body)
            except Denied as denial:
                return explain(denial)

        @functools.wraps(function)
        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            return await guarded(args, kwargs)

        @functools.wraps(function)
        def synchronous(*args: Any, **kwargs: Any) -> Any:
            return blocking(guarded(args, kwargs))

        is_async = inspect.iscoroutinefunction(function)
        return cast(F, asynchronous if is_async else synchronous)


class _Running:
    def __init__(self, manager: AbstractAsyncContextManager[Run]) -> None:
        self._asynchronous = manager
        self._synchronous = blocking_with(manager)

    def __enter__(self) -> Run:
        return self._synchronous.__enter__()

    def __exit__(self, *error: Any) -> bool | None:  # noqa: PYI036
        return self._synchronous.__exit__(*error)

    async def __aenter__(self) -> Run:
        return await self._asynchronous.__aenter__()

    async def __aexit__(self, *error: Any) -> bool | None:  # noqa: PYI036
        return await self._asynchronous.__aexit__(*error)


def _acting(app: App) -> tuple[Frame, Run]:
    frame, run = current.get(), _run.get()
    if frame is None or run is None or frame.ended or frame.app.guard is not app.guard:
        raise Unguardable(
            "a guarded function was called outside `app.run`, or in a thread that"
            " lacks its context: start threads with contextvars.copy_context().run"
        )
    frame.stop.check()
    return frame, run


@asynccontextmanager
async def _judged(
    frame: Frame, run: Run, entry: str, values: object, kind: str
) -> AsyncIterator[None]:
    """Surrounds one call of a tool, which is a turn of its own."""
    guard = frame.app.guard
    frame.app.refuse(arguments.hidden_paths(guard, entry, values))
    call = Call("", entry, arguments.to_json(values), kind)
    turn = Turn(guard, frame.session, may_pause=not frame.isolated)
    await turn.judge([call], run._approvals)
    run._approvals = [a for a in run._approvals if a not in turn.tried]
    if pending := turn.pending(call):
        run._pending.append(pending)
    async with turn.running(call):
        yield


def _refuse_lazy(frame: Frame, result: object) -> None:
    """Such a result would act later, under the session of whoever takes it."""
    is_generator = isinstance(result, GeneratorType | AsyncGeneratorType)
    if not (is_generator or inspect.isawaitable(result)):
        return
    problem = (
        f"a guarded function returned a {type(result).__name__}, which acts after it"
        " returns: await it, or read it to the end, inside the function"
    )
    try:
        frame.abort([problem])
    except Unguardable:
        if inspect.iscoroutine(result):
            result.close()
        raise


def _source(function: Callable[..., Any]) -> object:
    """What stays the same when an app builds its tools anew for each request."""
    return getattr(inspect.unwrap(function), "__code__", type(function))
