"""Narrowed and isolated subagents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import Label, Session
from .asking import ask

_TASK_CHARACTERS = 1000


@dataclass(frozen=True, kw_only=True)
class Subagent:
    """Limits on an agent whenever another calls it.

    Args:
        tools: The only tools of the policy that it, and all beneath it, may call.
        choices: Isolates it. It may read untrusted text without making its caller
            untrusted, because its whole answer must be one of these.
    """

    tools: Sequence[str] | None = None
    choices: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.tools, str) or isinstance(self.choices, str):
            raise TypeError("tools and choices are lists of strings")


UNLIMITED = Subagent()


def task_of(text: str) -> str:
    """Text cut to a size for the audit log."""
    return text[:_TASK_CHARACTERS]


async def invoke(
    caller: Session,
    agent: str,
    task: str,
    limits: Subagent = UNLIMITED,
    label: Label | None = None,
) -> Session:
    callee: Session = await ask(caller).invoke(
        agent, task_of(task), label=label, tools=limits.tools, choices=limits.choices
    )
    return callee


async def complete(
    callee: Session, limits: Subagent = UNLIMITED, answer: Any = None
) -> Any:
    """Ends a callee, and returns all that its caller may see of `answer`.

    Without an answer an isolated callee is denied, so its error is withheld too.
    """
    if limits.choices is None:
        await ask(callee).complete()
        return answer
    choice = answer.strip() if isinstance(answer, str) else None
    await ask(callee).complete(choice)
    return answer if choice is None else choice  # Only observe-only lets None by.
