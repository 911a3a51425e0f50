"""What all runs of one guarded app have in common."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .. import Guard, Level, Unguardable

_log = logging.getLogger("highwater")


@dataclass(frozen=True)
class App:
    guard: Guard
    channel: str
    ids: Mapping[str, str]
    unlabelled: Level | None

    def id_of(self, name: str) -> str:
        """The certificate id of the SDK agent with this name."""
        return self.ids.get(name, name)

    def refuse(self, problems: Iterable[str]) -> None:
        """Raises Unguardable if there are problems. An observe-only guard just warns."""
        message = "; ".join(problems)
        if not message:
            return
        if self.guard.observe_only:
            _log.warning(
                "HIGHWATER OBSERVE-ONLY, NOT ENFORCED: cannot guard: %s", message
            )
            return
        # Inside a tool the SDK swallows the exception, which would leave no trace.
        _log.warning("Highwater cannot guard: %s", message)
        raise Unguardable(message)

    def level_of_unlabelled(self, what: str) -> Level:
        """The level of history that came with no label. Nothing missing means PUBLIC."""
        if self.unlabelled is not None:
            return self.unlabelled
        self.refuse(
            [
                (
                    f"{what} has no stored taint: pass the label of the run that wrote it,"
                    " or say what such history counts as with unlabelled="
                )
            ]
        )
        return Level.RESTRICTED
