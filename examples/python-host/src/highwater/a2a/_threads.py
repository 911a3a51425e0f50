"""The taint of each A2A context that a handler has made."""

import uuid
from collections import OrderedDict
from dataclasses import dataclass, field

from a2a.types import Message
from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError

from .._level import Level

# How many of the latest context and task ids are remembered.
_REMEMBERED = 100_000


@dataclass(eq=False, slots=True)
class Thread:
    """A context with its tasks: history that an agent may read again."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    taint: Level = Level.PUBLIC
    # Keeps out a second call, which could read what the first stores without
    # inheriting its taint.
    busy: bool = False

    def release(self, taint: Level) -> None:
        self.taint = max(self.taint, taint)
        self.busy = False


class Threads:
    """Belongs to one event loop, as the SDK's handler does."""

    def __init__(self) -> None:
        self._named: OrderedDict[tuple[str, str], Thread] = OrderedDict()

    def find(self, message: Message) -> Thread | None:
        """The thread that a message continues or starts. None if that is not known."""
        tasks = [message.task_id, *message.reference_task_ids]
        names = [("context", message.context_id), *(("task", t) for t in tasks)]
        found = {self._named.get(name) for name in names if name[1]} or {Thread()}
        return found.pop() if len(found) == 1 else None

    def claim(self, thread: Thread | None, taint: Level | None) -> Thread:
        """Gives a call, accepted with `taint`, sole use of what `find` returned."""
        if thread is None:
            raise InvalidParamsError(
                "highwater: the message's context and tasks are not one context whose"
                " taint is known; leave them out to start a new one"
            )
        if thread.busy or thread.taint != taint:
            raise UnsupportedOperationError(
                "highwater: another call in this context is running or was abandoned;"
                " wait for it, or start a new context"
            )
        thread.busy = True
        self._remember(("context", thread.id), thread)
        return thread

    def add_task(self, task: str, thread: Thread) -> None:
        self._remember(("task", task), thread)

    def _remember(self, name: tuple[str, str], thread: Thread) -> None:
        self._named.setdefault(name, thread)
        self._named.move_to_end(name)
        if len(self._named) > _REMEMBERED:
            self._named.popitem(last=False)
