"""The caller's side: nothing leaves unasked, and nothing is shown unadmitted."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Self, cast

from a2a.client import (
    A2AClientError,
    A2AClientTimeoutError,
    ClientCallContext,
    ClientCallInterceptor,
    ClientConfig,
    ClientFactory,
)
from a2a.client.interceptors import AfterArgs, BeforeArgs
from a2a.client.service_parameters import ServiceParametersFactory, with_a2a_extensions
from a2a.types import AgentCard, SendMessageRequest, StreamResponse

from .._errors import Denied, Unguardable
from .._remote import OutgoingCall
from .._session import Session
from ._canonical import event_in, open_event, open_request
from ._extension import URI, ends_call, label
from ._failure import bare, error_payload, receipt_of


class GuardedClient:
    """Calls the peer that `card` describes, whose certificate has the id `agent`.

    Raises Unguardable if the card does not require the extension. Any sessions may
    share one client. `config` and `interceptors` are the SDK's.
    """

    def __init__(
        self,
        agent: str,
        card: AgentCard,
        config: ClientConfig | None = None,
        interceptors: Iterable[ClientCallInterceptor] = (),
    ) -> None:
        if not any(e.uri == URI and e.required for e in card.capabilities.extensions):
            raise Unguardable(
                f"the agent card of {agent!r} does not require {URI},"
                " so its taint would be lost"
            )
        self._agent = agent
        self._sdk = ClientFactory(config).create(card, [*interceptors, _Sealer()])

    async def send_message(
        self,
        session: Session,
        request: SendMessageRequest,
        *,
        context: ClientCallContext | None = None,
    ) -> AsyncGenerator[StreamResponse]:
        """Calls the agent for `session`, and yields each event once it is admitted.

        The session's taint has risen by then. An event or error that is not admitted
        is withheld, and Denied takes its place. A cut stream ends in an error.
        """
        call = _Outbound(session, self._agent)
        responses = self._sdk.send_message(request, context=call.attach(context))
        try:
            async with aclosing(cast(AsyncGenerator[StreamResponse], responses)) as sdk:
                ended = False
                while not ended:
                    response, ended = await call.admit_next(sdk)
                    yield response
        finally:
            call.close()

    async def close(self) -> None:
        """Frees the client's transport. Leaving an `async with` block does this."""
        await self._sdk.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _Cut(A2AClientError):
    message = "highwater: the stream stopped before its last part"


class _Outbound:
    """One call, which reaches the sealer through its context."""

    def __init__(self, session: Session, agent: str) -> None:
        self._session = session
        self._agent = agent
        self._sent: OutgoingCall | None = None
        self._streamed = False

    def attach(self, context: ClientCallContext | None) -> ClientCallContext:
        context = context or ClientCallContext()
        parameters = ServiceParametersFactory.create_from(
            context.service_parameters, [with_a2a_extensions([URI])]
        )
        state = {**context.state, URI: self}
        return context.model_copy(
            update={"state": state, "service_parameters": parameters}
        )

    def seal(self, request: SendMessageRequest, streamed: bool) -> None:
        payload = open_request(request).payload
        self._sent = self._session.send(self._agent, payload, label(request.message))
        self._streamed = streamed
        request.message.metadata[URI] = self._sent.envelope

    async def admit_next(
        self, responses: AsyncGenerator[StreamResponse]
    ) -> tuple[StreamResponse, bool]:
        """The next event, if the caller may see it, and whether it is the last."""
        try:
            response = await anext(responses, None)
            if response is None:
                raise _Cut
            receipt, payload = open_event(response)
        except Exception as error:
            if self._sent is None:
                raise
            failure = _admitted(self._sent, error)
        else:
            if self._sent is None:
                raise Unguardable("an interceptor answered in the peer's place")
            last = not self._streamed or ends_call(event_in(response))
            return response, self._sent.receive(payload, receipt, last) or last
        # Out here, the withheld error does not become this one's __context__.
        raise failure

    def close(self) -> None:
        if self._sent:
            self._sent.close()


def _admitted(sent: OutgoingCall, error: Exception) -> Exception:
    """What the caller may see of an error, whose text anyone may have chosen."""
    covered, receipt = bare(error), receipt_of(error)
    try:
        sent.receive(error_payload(covered), receipt)
    except Denied as denied:
        denied.__context__ = None
        if isinstance(error, _Cut):
            denied.add_note(_Cut.message)
        elif isinstance(error, A2AClientTimeoutError):
            denied.add_note("the call timed out")
        elif isinstance(error, A2AClientError):
            denied.add_note("the transport failed")
        return denied
    # With no receipt, the policy counted it at the callee's ceiling.
    return covered if receipt else error


class _Sealer(ClientCallInterceptor):
    """Runs last, so the envelope covers what defaults and other interceptors add."""

    async def before(self, args: BeforeArgs) -> None:
        call = args.context.state.get(URI) if args.context else None
        if not isinstance(call, _Outbound):
            raise Unguardable("an interceptor dropped the call's context")
        call.seal(args.input, streamed=args.method == "send_message_streaming")

    async def after(self, args: AfterArgs) -> None:
        """Does nothing: errors and the end of a stream never come this way."""
