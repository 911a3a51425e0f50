"""Errors as they travel: a kind, a text and a receipt."""

from typing import NoReturn

from a2a.server.context import ServerCallContext
from a2a.utils import errors
from a2a.utils.errors import A2AError
from a2a.utils.grpc_status import status_to_grpc
from google.rpc import (  # type: ignore[import-untyped, unused-ignore]
    code_pb2,
    error_details_pb2,
    status_pb2,
)

from .. import Denied
from ._canonical import canonical

# Where an error's receipt is, in the metadata of its ErrorInfo.
_RECEIPT_KEY = "highwaterReceipt"

# gRPC sends an error's text twice, in trailers of which a client takes 8 KiB.
_MAX_GRPC_TEXT_BYTES = 1000

# Every SDK and transport delivers these with their metadata.
_KINDS = (
    errors.TaskNotFoundError,
    errors.TaskNotCancelableError,
    errors.PushNotificationNotSupportedError,
    errors.UnsupportedOperationError,
    errors.ContentTypeNotSupportedError,
    errors.InvalidAgentResponseError,
    errors.ExtensionSupportRequiredError,
    errors.InvalidParamsError,
    errors.InvalidRequestError,
)


def bare(error: Exception) -> A2AError:
    """Cuts an error down to what a receipt covers: its kind and its text."""
    kind = next((k for k in _KINDS if isinstance(error, k)), errors.InternalError)
    return kind(str(error).encode(errors="replace").decode())


def sendable(error: Exception, context: ServerCallContext) -> A2AError:
    """`bare`, and short enough for the call's transport."""
    covered = bare(error)
    if "grpc_context" not in context.state:
        return covered
    text = covered.message.encode()[:_MAX_GRPC_TEXT_BYTES].decode(errors="ignore")
    return type(covered)(text)


def error_payload(error: A2AError) -> bytes:
    reason = errors.A2A_ERROR_REASONS[type(error)]
    return canonical({"error": {"reason": reason, "message": error.message}})


def with_receipt(error: A2AError, receipt: str | None) -> A2AError:
    error.data = {_RECEIPT_KEY: receipt} if receipt else None
    return error


def receipt_of(error: Exception) -> str | None:
    data = error.data if isinstance(error, A2AError) else None
    receipt = data.get(_RECEIPT_KEY) if isinstance(data, dict) else None
    return receipt if isinstance(receipt, str) and receipt.isascii() else None


def refusal(denied: Denied) -> A2AError:
    """All that a caller learns of a denial: its code and its receipt."""
    kind: type[A2AError] = errors.InvalidRequestError
    if denied.code == "envelope_missing":
        kind = errors.ExtensionSupportRequiredError
    return with_receipt(kind(f"highwater: {denied.code}"), denied.receipt)


async def send(error: A2AError, context: ServerCallContext) -> NoReturn:
    """Ends the request. The SDK's gRPC server would leave out the error's receipt."""
    if grpc := context.state.get("grpc_context"):
        mapping = errors.A2A_ERROR_MAPPING[type(error)]
        info = error_details_pb2.ErrorInfo(
            reason=mapping.reason, domain="a2a-protocol.org", metadata=error.data
        )
        code = code_pb2.Code.Value(mapping.grpc_status)
        status = status_pb2.Status(code=code, message=error.message)
        status.details.add().Pack(info)
        await grpc.abort(*status_to_grpc(status))
    raise error from None
