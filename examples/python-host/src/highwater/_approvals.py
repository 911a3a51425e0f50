"""An approval is used once. A ticket is the module's, a dot, and a nonce."""

import hashlib
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from ._errors import Message

_TICKET = r"([\w-]{1,128})\.[0-9a-f]{32}"


class Approval(NamedTuple):
    """A person's yes to one call.

    Attributes:
        by: Whoever your app authenticated. Never take it from a model.
        ticket: From the call's denial.
    """

    by: str
    ticket: str


def verdicts(request: Message, response: Message) -> list[tuple[Message, Message]]:
    """Each call of a batch with its result, or else the request with its response."""
    if response.get("results"):
        return list(zip(request["calls"], response["results"], strict=True))
    return [(request, response)]


def issue_tickets(request: Message, response: Message) -> None:
    """Adds the nonces. A call with an id gets the same ticket in every worker."""
    for call, verdict in verdicts(request, response):
        if "ticket" in verdict:
            call_id = call.get("call_id")
            nonce = hashlib.sha256(call_id.encode() if call_id else os.urandom(16))
            verdict["ticket"] += f".{nonce.hexdigest()[:32]}"


def claim_approvals(request: Message, claim: Callable[[str], bool]) -> dict[int, str]:
    """Leaves in the request the approvals that are unused, and says why not the others."""
    remarks = {}
    for index, call in enumerate(request.get("calls") or [request]):
        if "approved" not in call:
            continue
        by, ticket = call.pop("approved")
        if not (found := re.fullmatch(_TICKET, str(ticket), re.ASCII)):
            remarks[index] = "the approval has no ticket of a guard's"
        elif claim(f"approval:{ticket}"):
            call["approved"] = {"by": by, "ticket": found[1]}
        else:
            remarks[index] = "the approval was already used"
    return remarks
