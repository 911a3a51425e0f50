"""One accepted call: its receipts, and the taint that it leaves in its context."""

import base64

import msgpack
from a2a.types import Message, StreamResponse, Task
from a2a.utils.errors import A2AError, InvalidAgentResponseError
from a2a.utils.proto_utils import to_stream_response
from google.protobuf.json_format import Error as JSONError

from .._errors import Denied
from .._level import Level
from .._remote import IncomingCall
from ._canonical import event_in, open_event
from ._extension import URI, Event
from ._failure import bare, error_payload, refusal, with_receipt
from ._threads import Thread, Threads


class Refused(Exception):
    """The guard has ended the call, and `error` is all that may leave."""

    def __init__(self, denied: Denied) -> None:
        self.error = refusal(denied)


class Inbound:
    """If no answer ends the call, its executor may still be running, so its context
    is never released."""

    def __init__(self, incoming: IncomingCall, threads: Threads) -> None:
        self._incoming = incoming
        self._threads = threads
        self._thread: Thread | None = None

    def claim(self, thread: Thread | None, taint: Level | None) -> str:
        """Returns the id of the call's context."""
        self._thread = self._threads.claim(thread, taint)
        return self._thread.id

    def seal(self, event: Event, last: bool) -> Event:
        """A copy of the event, with its receipt."""
        try:
            response: StreamResponse = to_stream_response(event)
            payload = open_event(response).payload
        except (ValueError, JSONError) as error:
            raise InvalidAgentResponseError(
                f"highwater: the agent's answer cannot be sent: {error}"
            ) from error
        # The SDK checks the ids of all but messages.
        if self._thread and not isinstance(event, Message):
            task = event.id if isinstance(event, Task) else event.task_id
            self._threads.add_task(task, self._thread)
        sealed = event_in(response)
        sealed.metadata[URI] = self._answer(payload, last)
        return sealed

    def fail(self, error: Exception) -> A2AError:
        """The error to send for `error`, which ends the call."""
        if isinstance(error, Refused):
            return error.error
        covered = bare(error)
        try:
            return with_receipt(covered, self._answer(error_payload(covered), True))
        except Refused as refused:
            return refused.error

    def _answer(self, payload: bytes, last: bool) -> str:
        try:
            receipt = self._incoming.answer(payload, last)
        except Denied as denied:
            self._release(denied.receipt)
            raise Refused(denied) from None
        if last:
            self._release(receipt)
        return receipt

    def _release(self, receipt: str | None) -> None:
        # Asking the session before it ended would miss a read made in between.
        if self._thread and receipt:
            signed = base64.b64decode(receipt.partition(".")[0])
            fields = msgpack.unpackb(signed.partition(b"\n")[2])
            self._thread.release(Level(fields["taint"]))
            self._thread = None
