"""One run of an app, from opening its root to the label that it leaves."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

from .. import Approval, Denied, Label, Level
from . import stored
from .app import App
from .asking import uncancelled
from .current import inside_a_run
from .frame import Frame, start_of
from .roots import Conversation
from .stored import Stored
from .subagents import task_of
from .vouching import Vouch


@dataclass(frozen=True)
class Options:
    """What an app says of one run."""

    user: str
    conversation: str
    taint: Label | Level | str = Level.PUBLIC
    recipients: Sequence[str] = ()
    scope: Sequence[str] = ()
    vouch: Sequence[Vouch] = ()
    approvals: Sequence[Approval] = ()

    @classmethod
    def take(cls, user: str, conversation: str, options: dict[str, Any]) -> Self:
        """Removes ours from a framework's options. One item stands for a list of one."""
        lists: dict[str, Any] = {}
        for name in ("recipients", "scope", "vouch", "approvals"):
            value = options.pop(name, None) or ()
            is_one = isinstance(value, str | Vouch | Approval)
            lists[name] = [value] if is_one else list(value)
        return cls(user, conversation, options.pop("taint", Level.PUBLIC), **lists)


@asynccontextmanager
async def running(
    app: App,
    agent: str,
    options: Options,
    history: Sequence[Stored],
    task: str = "",
    turn: Mapping[str, Any] | None = None,
) -> AsyncIterator[Frame]:
    """Opens the sessions that a run starts with, and closes them however it ends.

    `turn` is the record of an interrupted turn to take up.
    """
    given = stored.given(options.taint)
    seen = [given, *history]
    owner = Stored(stored.other_user(history, options.user))
    async with Conversation(app.guard, agent, options.user, options.conversation).open(
        seen if turn is None else [start_of(turn), owner],
        task=task_of(task),
        scope=options.scope,
        vouch=options.vouch,
        unlabelled=app.unlabelled,
    ) as root:
        frame = Frame(app, root, options.recipients, options.scope)
        try:
            if turn is not None:
                await frame.resume(turn, seen, given, options.approvals)
            yield frame
        except Exception as error:
            # An error can quote what was read, as a denial quotes a recipient, and
            # servers show errors to their users.
            await frame.speak()
            if not isinstance(error, Denied):
                frame.stop.check()
            raise
        finally:
            await uncancelled(frame.end())


def reset(
    app: App, agent: str, user: str, conversation: str, owner: str | None = None
) -> AbstractAsyncContextManager[None]:
    """Ends a conversation for its user. The block erases the history, which is `owner`'s."""
    if inside_a_run():
        raise RuntimeError("only the user resets: reset cannot be called from a run")
    return Conversation(app.guard, agent, user, conversation).reset(owner)


def label_of(frame: Frame, user: str) -> dict[str, Any]:
    """JSON data to store with whatever the run has written so far."""
    return {**stored.write(frame.session, user), "chain": frame.chain}
