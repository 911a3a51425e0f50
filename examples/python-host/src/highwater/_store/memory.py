"""For a guard with no store: the histories of calls from other hosts, in memory."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import cast

from .._errors import Message
from .._gate import Conversation, Gate
from .._label import Label
from . import Store, StoredConversation
from .gate import StoreGate

_MAX_ROWS = 100_000


class HistoryGate(StoreGate):
    """Serves only calls that are bound to a history, and leaves the rest to `main`."""

    def __init__(self, main: Gate) -> None:
        super().__init__(main.core, False, cast(Store, _Rows()), None)
        self._main = main
        self.monitor, self.task, self.waits = main.monitor, main.task, main.waits

    def _admit(self, request: Message) -> Message:
        return Gate._accept(self, request, None)

    def _claim(self, id: str, until: int | None = None) -> bool:
        return self._main._claim(id)

    def _with_room(
        self, request: Message, response: Message, asking: Conversation | None
    ) -> Message:
        response = self._main._with_room(request, response, asking)
        return super()._with_room(request, response, asking)


class _Rows:
    """The part of a store that histories use. It keeps the rows that were used last."""

    def __init__(self) -> None:
        self._rows: OrderedDict[str, StoredConversation] = OrderedDict()
        self._generations = itertools.count()
        self._lock = threading.RLock()

    def load(self, conversation: str) -> StoredConversation | None:
        with self._lock:
            if row := self._rows.get(conversation):
                self._rows.move_to_end(conversation)
            return row

    def join(
        self,
        conversation: str,
        user: str,
        seen: StoredConversation | None,
        label: Label,
        joiner: Callable[[Label, Label], Label],
    ) -> StoredConversation | None:
        row = self.load(conversation)  # The gate has the row's turn.
        if row and seen and row.generation == seen.generation:
            row = row._replace(label=joiner(row.label, label), version=row.version + 1)
        elif not (row or seen):
            row = StoredConversation(
                conversation, user, label, next(self._generations), 1, 0
            )
        else:
            return None
        with self._lock:
            self._rows[conversation] = row
            if len(self._rows) > _MAX_ROWS:
                self._rows.popitem(last=False)
        return row
