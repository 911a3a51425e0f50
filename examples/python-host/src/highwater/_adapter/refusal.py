"""Paths that the guard cannot cover."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from .. import Denied, Guard, Unguardable

_log = logging.getLogger("highwater")
AT_THE_PROVIDER = (
    "tools",
    "mcp_servers",
    "web_search_options",
    "search_parameters",
    "plugins",
    "prompt",
    "conversation",
    "previous_response_id",
    "previous_interaction_id",
    "cached_content",
)
"""The fields of a request with which a provider runs tools, or adds history, itself."""


def refuse(guard: Guard, problems: Iterable[str]) -> None:
    """Raises Unguardable if there are problems. An observe-only guard just warns."""
    if not (found := [*problems]):
        return
    message = "\n".join(dict.fromkeys(found))
    if guard.observe_only:
        _log.warning("HIGHWATER OBSERVE-ONLY, NOT ENFORCED: cannot guard: %s", message)
        return
    # A framework may swallow the exception, which would leave no trace.
    _log.warning("Highwater cannot guard: %s", message)
    raise Unguardable(message)


def passed_through(owner: str, extra: object) -> Iterator[str]:
    """Tools and history that extra fields of a request would hand straight to the provider."""
    if not isinstance(extra, Mapping):
        return
    for key in AT_THE_PROVIDER:
        if key in extra:
            yield f"{owner} passes {key!r} to the provider in its model settings"
    yield from passed_through(owner, extra.get("extra_body"))


class Stop:
    """A refusal that must end a run, though retries and error handlers swallow it.

    `check` before each model call and tool, and before anything leaves the run.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.error: Denied | Unguardable | None = None

    def refuse(self, problems: Iterable[str]) -> None:
        """`refuse`, for good."""
        try:
            refuse(self._guard, problems)
        except Unguardable as refusal:
            self.set(refusal)
            raise

    def set(self, error: Denied | Unguardable) -> None:
        self.error = self.error or error

    def check(self) -> None:
        if self.error is not None:
            raise self.error from None  # An error being handled is withheld too.


def explain(denial: Denied | Unguardable) -> str:
    """The tool result that tells the model of a denial."""
    if isinstance(denial, Denied):
        return f"Denied by policy ({denial.code}): {denial.reason}"
    return f"Denied by policy (unguardable): {denial}"
