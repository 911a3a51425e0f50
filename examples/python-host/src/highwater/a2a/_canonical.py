"""The bytes that envelopes and receipts cover, as docs/a2a.md defines them."""

from typing import NamedTuple

import msgpack
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
    Task,
    TaskStatusUpdateEvent,
)
from google.protobuf.json_format import MessageToDict

from ._extension import URI, Event

TaskRequest = GetTaskRequest | CancelTaskRequest | SubscribeToTaskRequest

_NAMES = {
    SendMessageRequest: "request",
    GetTaskRequest: "getTask",
    CancelTaskRequest: "cancelTask",
    SubscribeToTaskRequest: "subscribeToTask",
}


class Opened(NamedTuple):
    """The envelope or receipt that came, if one did, and what it must cover."""

    token: str | None
    payload: bytes


def open_request(request: SendMessageRequest) -> Opened:
    """Takes the envelope out of the request."""
    token = _take_token(request.message)
    return Opened(token, request_payload(request))


def request_payload(request: SendMessageRequest | TaskRequest) -> bytes:
    covered = MessageToDict(request)
    covered.pop("tenant", None)  # Transports fill it in later.
    if isinstance(request, CancelTaskRequest):
        covered.pop("metadata", None)  # The Go SDK does not send it over HTTP+JSON.
    return canonical({_NAMES[type(request)]: covered})


def open_event(response: StreamResponse) -> Opened:
    """Takes out of an event its receipt, and digits of its time that none covers."""
    event = event_in(response)
    token = _take_token(event)
    if isinstance(event, Task | TaskStatusUpdateEvent) and event.status.timestamp.nanos:
        event.status.timestamp.nanos -= event.status.timestamp.nanos % 1_000_000
    return Opened(token, canonical(MessageToDict(response)))


def event_in(response: StreamResponse) -> Event:
    kind = response.WhichOneof("payload")
    if kind is None:
        raise ValueError("the response holds no event")
    event: Event = getattr(response, kind)
    return event


def canonical(tree: object) -> bytes:
    return msgpack.packb(_normal(tree, free_form=False))


def _take_token(carrier: Event) -> str | None:
    if URI not in carrier.metadata.fields:
        return None
    token: str = carrier.metadata.fields[URI].string_value
    del carrier.metadata.fields[URI]
    if not carrier.metadata.fields:
        carrier.ClearField("metadata")
    return token


def _normal(value: object, free_form: bool) -> object:
    """Settles what SDKs spell differently. Free-form JSON keeps its empty members."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value) or 0.0  # Not -0.
    if isinstance(value, list):
        return [_normal(item, free_form) for item in value]
    if not isinstance(value, dict):
        return value
    members: dict[str, object] = {}
    for name in sorted(value):
        member = _normal(value[name], free_form or name in ("metadata", "data"))
        if free_form or name == "data":
            members[name] = member
        elif name == "timestamp":
            seconds, _, fraction = value[name].removesuffix("Z").partition(".")
            members[name] = f"{seconds}.{fraction:0<3.3}Z"
        elif member != {}:  # Protobuf has left out the other unset fields.
            members[name] = member
    return members
