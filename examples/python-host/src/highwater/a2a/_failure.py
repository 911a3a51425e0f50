"""Errors as they travel: a kind, a text and a receipt."""

from a2a.utils import errors
from a2a.utils.errors import A2AError

from .._errors import Denied
from ._canonical import canonical

# Where an error's receipt is, in the metadata of its ErrorInfo.
_RECEIPT_KEY = "highwaterReceipt"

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
