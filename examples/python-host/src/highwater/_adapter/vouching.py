"""Recipients that the app vouches for."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from .. import Guard, Level, Session
from .asking import ask

_Request = tuple[Sequence[str], Level | str, Sequence[str]]


@dataclass(frozen=True)
class Vouch:
    """Clears recipients as far as the policy's `vouching` allows.

    It lasts until the conversation's last overlapping run ends.

    Args:
        level: What they may be sent.
        recipients: Addresses, hosts or names that are the user's own.
        typed: Text that the user typed, never an attachment's or a model's. Its e-mail
            addresses are cleared for `level`, and its web hosts for PUBLIC only.
        compartments: Patterns of the compartments that they may be sent.
    """

    level: Level | str
    _: KW_ONLY
    recipients: Sequence[str] = ()
    typed: str = ""
    compartments: Sequence[str] = ()


async def vouch_for(guard: Guard, root: Session, vouches: Iterable[Vouch]) -> None:
    # A later vouch replaces an earlier, so what the app names comes after what was typed.
    typed: list[_Request] = []
    named: list[_Request] = []
    for vouch in vouches:
        if vouch.typed:
            addresses, hosts = guard.mentions(vouch.typed)
            typed.append((hosts, Level.PUBLIC, ()))
            typed.append((addresses, vouch.level, vouch.compartments))
        named.append((vouch.recipients, vouch.level, vouch.compartments))
    for recipients, level, compartments in (*typed, *named):
        if recipients:
            await ask(root).vouch(recipients, level, compartments)
