"""The exceptions of the public API, and the responses that stand behind denials."""

from typing import Any, NamedTuple

from ._level import Level

Message = dict[str, Any]

HOST_FAILURES = frozenset({"guard_failed", "audit_failed"})


class Check(NamedTuple):
    """One check of a decision, named by the code that its failure gives."""

    check: str
    passed: bool
    subject: str | None = None


class Denied(Exception):
    """The guard said no: do not do it, do not show it.

    `code` is stable and `reason` is for people. `taint` and `conversation_taint` are
    RESTRICTED where the guard could not tell. `checks` is filled by a guard made with
    `explain=True`. `receipt` goes back to a remote caller that was refused, and
    `remote_code` is what the other guard said.
    """

    def __init__(
        self,
        code: str,
        reason: str,
        taint: Level = Level.RESTRICTED,
        conversation_taint: Level = Level.RESTRICTED,
    ) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason
        self.taint = taint
        self.conversation_taint = conversation_taint
        self.checks: tuple[Check, ...] = ()
        self.field: str | None = None
        self.receipt: str | None = None
        self.remote_code: str | None = None

    def __str__(self) -> str:
        return f"{self.code}: {self.reason}"


class Unguardable(Exception):
    """The application has a path that the guard cannot cover. The message names it."""


class LoadError(Exception):
    """The module, a project file, a key or the audit directory cannot be used."""


def refusal(code: str, reason: str) -> Message:
    """A denial made by the host, in the shape of the module's."""
    return {"allow": False, "code": code, "reason": reason}


def denial(response: Message) -> Denied:
    error = Denied(
        response["code"],
        response.get("reason", ""),
        Level(response.get("taint", "RESTRICTED")),
        Level(response.get("conversation_taint", "RESTRICTED")),
    )
    error.field = response.get("field")
    error.remote_code = response.get("remote_code")
    if "checks" in response:
        error.checks = tuple(
            Check(c["check"], c["passed"], c.get("subject")) for c in response["checks"]
        )
    return error


def allowed(response: Message) -> Message:
    """Returns the response, or raises it if it is a denial."""
    if response["allow"]:
        return response
    raise denial(response)
