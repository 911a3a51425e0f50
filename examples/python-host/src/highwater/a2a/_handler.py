"""The callee's side: a request handler that stands in front of the SDK's."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NoReturn, cast

from a2a.server.agent_execution import RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.types import (
    AgentCard,
    GetExtendedAgentCardRequest,
    Message,
    SendMessageRequest,
    Task,
)
from a2a.utils.errors import (
    InvalidAgentResponseError,
    PushNotificationNotSupportedError,
    UnsupportedOperationError,
)

from .._errors import Denied, Unguardable
from .._guard import Guard
from .._session import Session
from ._canonical import open_request
from ._extension import URI, Event, ends_call, label
from ._failure import refusal
from ._inbound import Inbound
from ._threads import Threads

_ONLY_WAITING = "highwater: a task's results go only to the call that waits for them"
_NO_PUSH = "highwater: a push notification would carry no receipt"


def session_of(context: RequestContext) -> Session:
    """The session of the call that an executor is serving. It ends with the call."""
    session = context.call_context.state.get(URI)
    if not isinstance(session, Session):
        raise Unguardable("this call did not come through a GuardedHandler")
    return session


class GuardedHandler(RequestHandler):
    """Guards `handler`, which serves the agent whose certificate has the id `agent`.

    Give routes this, and never `handler` itself. A message reaches `handler` only
    once the guard has accepted its envelope, and each answer leaves with a receipt.
    Every other way to a task is refused.
    """

    def __init__(self, guard: Guard, agent: str, handler: RequestHandler) -> None:
        _ = guard._key.public  # Raises now, not at the first call, if there is none.
        if not guard.has_agent(agent):
            raise Unguardable(f"the agent {agent!r} has no certificate")
        self._guard = guard
        self._agent = agent
        self._next = handler
        self._threads = Threads()

    async def on_message_send(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> Task | Message:
        async with self._accepted(params, context) as call:
            result = await self._next.on_message_send(params, context)
            return cast(Task | Message, call.seal(result, last=True))

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async with (
            self._accepted(params, context) as call,
            aclosing(self._next.on_message_send_stream(params, context)) as events,
        ):
            async for event in events:
                last = ends_call(event)
                yield call.seal(event, last)
                if last:
                    return
            raise InvalidAgentResponseError(
                "highwater: the agent stopped with its task unfinished"
            )

    async def on_get_extended_agent_card(
        self, params: GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> AgentCard:
        return await self._next.on_get_extended_agent_card(params, context)

    async def on_subscribe_to_task(
        self, params: object, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        yield await self._refuse_task(params, context)

    async def _refuse_task(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise UnsupportedOperationError(_ONLY_WAITING)

    async def _refuse_push(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise PushNotificationNotSupportedError(_NO_PUSH)

    on_get_task = on_list_tasks = on_cancel_task = _refuse_task
    on_create_task_push_notification_config = _refuse_push
    on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = _refuse_push
    on_delete_task_push_notification_config = _refuse_push

    @asynccontextmanager
    async def _accepted(
        self, request: SendMessageRequest, context: ServerCallContext
    ) -> AsyncIterator[Inbound]:
        """Runs the block only for an accepted call, and gives its errors a receipt."""
        envelope, payload = open_request(request)
        thread = self._threads.find(request.message)
        taint = thread.taint if thread else None
        try:
            incoming = await self._guard.accept_async(
                self._agent, envelope, payload, label(request.message), taint
            )
        except Denied as denied:
            raise refusal(denied) from None
        with incoming:
            call = Inbound(incoming, self._threads)
            try:
                if request.configuration.HasField("task_push_notification_config"):
                    raise PushNotificationNotSupportedError(_NO_PUSH)
                if request.configuration.return_immediately:
                    raise UnsupportedOperationError(_ONLY_WAITING)
                request.message.context_id = call.claim(thread, taint)
                context.state[URI] = incoming.session
                yield call
            except Exception as error:
                raise call.fail(error) from error
