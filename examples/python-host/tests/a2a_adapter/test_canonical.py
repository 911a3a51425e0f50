import hashlib

import pytest
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
)
from a2a.utils.errors import A2A_REASON_TO_ERROR
from google.protobuf.json_format import ParseDict
from highwater.a2a._canonical import open_event, open_request, request_payload
from highwater.a2a._failure import error_payload

from .kit import VECTORS

ABOUT_A_TASK = {
    "getTask": GetTaskRequest,
    "cancelTask": CancelTaskRequest,
    "subscribeToTask": SubscribeToTaskRequest,
}


def payload_of(form):
    [(name, value)] = form.items()
    if name in ABOUT_A_TASK:
        return request_payload(ParseDict(value, ABOUT_A_TASK[name]()))
    if "request" in form:
        return open_request(ParseDict(form["request"], SendMessageRequest())).payload
    if error := form.get("error"):
        return error_payload(A2A_REASON_TO_ERROR[error["reason"]](error["message"]))
    return open_event(ParseDict(form, StreamResponse())).payload


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vector(vector):
    for form in [vector["covered"], *vector["same"]]:
        payload = payload_of(form)
        assert payload.hex() == vector["bytes"]
        assert hashlib.sha256(payload).hexdigest() == vector["digest"]


def test_digits_that_no_receipt_covers_are_not_shown():
    status = {"timestamp": "2026-06-01T10:00:00.123456789Z"}
    response = ParseDict({"task": {"status": status}}, StreamResponse())
    open_event(response)
    assert response.task.status.timestamp.nanos == 123_000_000
