"""Keeps a guard's live conversations and a store's rows in step."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from .._core import Core
from .._errors import Halt, LoadError, Message, passes
from .._gate import Conversation, Gate, History, ListedConversation
from .._label import Label, label_in
from .._level import Level
from .._monitor import logger
from . import Store, StoredConversation
from .sql import TIMEOUT_SECONDS, Database, SqlStore

A = TypeVar("A")

_RETRY_SECONDS = 1
_OVERTAKEN = (
    "another worker changed the conversation during the reset;"
    " erase its history and reset it again"
)


class StoreGate(Gate):
    """A rise is stored before its caller is answered, and other workers' come in first.

    The work on one conversation takes turns; that on different ones overlaps.
    """

    def __init__(
        self,
        core: Core,
        task_digests: bool,
        store: str | Store | None,
        state_dir: str | os.PathLike[str] | None,
    ) -> None:
        super().__init__(core, task_digests)
        self.waits, core.forkable = True, False
        self._process = os.getpid()
        self._own: SqlStore | None = None
        if store is None or isinstance(store, str):
            store = self._own = _open(store, state_dir, core.clock)
        self._store = store
        self._turns = weakref.WeakValueDictionary[str, threading.RLock]()
        self._finding_turn = threading.RLock()
        self._retry_due = threading.Lock()

    def ask(
        self,
        conversation: Conversation,
        agent: str,
        request: Message,
        stream: Message | None = None,
    ) -> Message:
        if not conversation.id:
            return super().ask(conversation, agent, request, stream)
        response = None
        try:
            with self._turn(conversation.id):
                self._catch_up(conversation)
                response = self.core.ask(request, stream)
                response = self._with_room(request, response, conversation)
                conversation.used = request["now"]
                self._note(conversation, response)
                self._write(conversation)
                _check_fresh(conversation)
        except Halt as halt:
            if (
                response is None
                and conversation.live
                and request["op"] in self.core.owed
            ):
                self.core.ask(request)  # The data has arrived, so it counts.
                self._note(conversation, {})
            response = self._halted(request, halt, conversation, agent)
        return self.answer(request, response, conversation, agent)

    def for_histories(self) -> Gate:
        return self

    def shut(self) -> None:
        if self._process != os.getpid():  # The connections are the parent's.
            return super().shut()
        try:
            self._write_all()
            for conversation in self._pending():
                message = "highwater: the store lacks a rise of conversation %s"
                logger().error(message, json.dumps(conversation.id))
                conversation.pending = None
            super().shut()
        finally:
            if self._own:
                self._own.close()

    def _in_turn(
        self, id: str, work: Callable[[Message, A], Message], request: Message, more: A
    ) -> Message:
        try:
            with (
                self._turn(id)
                if id and isinstance(id, str)
                else contextlib.nullcontext()
            ):
                return work(request, more)
        except Halt as halt:
            return self._halted(request, halt)

    def _halted(
        self,
        request: Message,
        halt: Halt,
        conversation: Conversation | None = None,
        agent: str | None = None,
    ) -> Message:
        self._write_later()
        return super()._halted(request, halt, conversation, agent)

    def _turn(
        self, id: str, timeout: float = 2 * TIMEOUT_SECONDS
    ) -> contextlib.ExitStack:
        with self._finding_turn:
            lock = self._turns.setdefault(id, threading.RLock())
        if not lock.acquire(timeout=timeout):
            raise Halt("store_failed", "earlier requests still wait for the store")
        held = contextlib.ExitStack()
        held.callback(lock.release)
        return held

    def _open(self, request: Message, bare: bool) -> Message:
        id = request["conversation"]
        while True:
            row = self._load(id, self._held.get(id)) if _is_text(id) else None
            response = self._open_with(row, request, bare)
            if not (conversation := response.get("opened")):
                return response
            if passes(response):
                conversation.scope = request.get("scope")
            if row and passes(response) and not bare:
                conversation.row, conversation.stored = row, row.label
            elif row and not conversation.row:
                conversation.row = row._replace(version=0)  # Its label is not taken in.
            if not (row and bare):
                self._note(conversation, response)
            self._write(conversation)
            if not conversation.stale:  # Else another worker has just made or reset it.
                return response

    def _accept(self, request: Message, history: History | None) -> Message:
        owner = f"remote:{request['agent']}"
        row = self._kept(history.id) if history and _is_text(history.id) else None
        if row and row.user == owner:
            given = request.get("label")
            label = self.join(row.label, Label(**given)) if given else row.label
            request["label"] = label.to_json()
        response = self._admit(request)
        if history and response["allow"] and _is_text(history.id):
            with self._ending_on_failure(response["opened"]):
                self._bind(response["opened"], history, owner, row)
        return response

    def _admit(self, request: Message) -> Message:
        request["durable"] = True
        response = super()._accept(request, None)
        if response["allow"]:
            with self._ending_on_failure(response["opened"]):
                claim = response["claim"]
                if not self._claim(f"envelope:{claim['id']}", claim["until"]):
                    raise Halt(
                        "envelope_replayed", "another worker has accepted this envelope"
                    )
        return response

    def _bind(
        self,
        call: Conversation,
        history: History,
        owner: str,
        row: StoredConversation | None,
    ) -> None:
        if not row and history.access == "create":
            blank = Label(Level.PUBLIC)
            row = self._use(
                lambda: self._store.join(history.id, owner, None, blank, self.join)
            )
            if not row and (
                row := self._kept(history.id)
            ):  # Another worker made it first.
                row = row._replace(version=0)
        if row and row.user == owner:
            call.id, call.user, call.row, call.stored = (
                history.id,
                owner,
                row,
                row.label,
            )
            call.reads_only = history.access == "read"
            self._note(call, {})
            self._write(call)
            _check_fresh(call)

    @contextlib.contextmanager
    def _ending_on_failure(self, call: Conversation) -> Iterator[None]:
        try:
            yield
        except Halt:
            self._outlived(call)
            raise

    def _reset(self, request: Message, conversation: Conversation) -> Message:
        seen = None
        if conversation.id and conversation.live:
            seen = self._load(conversation.id, conversation)
        _check_fresh(conversation)
        response = super()._reset(request, conversation)
        if fresh := response.get("opened"):
            fresh.scope = conversation.scope
            try:
                fresh.row = seen and self._use(partial(self._store.reset, seen))
            finally:
                if fresh.row:
                    fresh.stored = fresh.row.label
                else:  # The row stands, so the clean tree must go.
                    self._outlived(fresh)
            if not fresh.row:
                raise Halt("conversation_reset", _OVERTAKEN)
        return response

    def _close(self, request: Message, conversation: Conversation) -> Message:
        if conversation.evicted:
            self._write(conversation)
        response = super()._close(request, conversation)
        self._write(conversation)
        _check_fresh(conversation)
        return response

    def _forget(self, request: Message, id: str) -> Message:
        self._use(lambda: self._store.forget(id))
        return super()._forget(request, id)

    def _closed(self, conversation: Conversation, response: Message) -> None:
        if response["allow"]:
            self._note(conversation, response)
        self.ended(conversation)

    def _try_evict(self, conversation: Conversation) -> bool:
        try:
            with self._turn(conversation.id, timeout=0):
                return super()._try_evict(conversation)
        except Halt:  # It is in use.
            return False

    def _keep(self, conversation: Conversation, label: Label) -> None:
        """The store has the label already, or will get it as a pending rise."""

    def _kept(self, id: str) -> StoredConversation | None:
        return self._use(lambda: self._store.load(id))

    def _all_kept(self) -> Iterable[ListedConversation]:
        rows = self._use(lambda: list(self._store.list()))
        return [
            ListedConversation(row.conversation, row.user, row.label) for row in rows
        ]

    def _claim(self, id: str, until: int | None = None) -> bool:
        return self._use(lambda: self._store.claim(id, until))

    def _load(self, id: str, held: Conversation | None) -> StoredConversation | None:
        """The row, with any pending rise. A tree here that it has outlived is closed."""
        if held:
            self._write(held)
        row = self._kept(id)
        if (
            held
            and held.live
            and (held.stale or _generation(held.row) != _generation(row))
        ):
            self._outlived(held)
        return row

    def _catch_up(self, conversation: Conversation) -> None:
        row = self._load(conversation.id, conversation) if conversation.live else None
        _check_fresh(conversation)
        if row and conversation.row and row.version != conversation.row.version:
            label = row.label.to_json()
            response = self.core.ask(
                {"op": "observe", "session": conversation.root, "label": label}
            )
            # The label rises whatever the verdict, so long as the module read it.
            if "taint" not in response:
                raise Halt(response["code"], response["reason"])
            conversation.row, conversation.stored = row, row.label

    def _note(self, conversation: Conversation, response: Message) -> None:
        """Notes a rise that the response shows, or that its failure may hide."""
        if not conversation.id or conversation.stale or conversation.reads_only:
            return
        if "conversation_taint" not in response and conversation.live:
            response = self.core.ask({"op": "status", "session": conversation.root})
        label = label_in(response, "conversation_")
        if label and label != conversation.stored:
            conversation.pending = label

    def _write(self, conversation: Conversation) -> None:
        """Writes a pending rise. If the row has been reset, the tree here is stale."""
        id, seen, label = conversation.id, conversation.row, conversation.pending
        if not label:
            return
        join = partial(self.join, scope=conversation.scope)
        row = self._use(
            lambda: self._store.join(id, conversation.user, seen, label, join)
        )
        if not row:
            return self._outlived(conversation)
        # After another worker's write the row stays unseen, for the next decision.
        if not seen or row.version == seen.version + 1:
            conversation.row = row
        conversation.stored = label
        if conversation.pending is label:
            conversation.pending = None
        if not conversation.live:
            self.ended(conversation)

    def _pending(self) -> list[Conversation]:
        return [c for c in self._held.copy().values() if c.pending]

    def _write_all(self) -> bool:
        """Writes the rises that the store could not take at the time, if it now can."""
        try:
            for conversation in self._pending():
                with self._turn(conversation.id):
                    self._write(conversation)
        except Halt:
            return False
        return True

    def _write_later(self) -> None:
        def retry() -> None:
            self._retry_due.release()
            if not self._write_all():
                self._write_later()

        if not self.core.stopped and self._retry_due.acquire(blocking=False):
            timer = threading.Timer(_RETRY_SECONDS, retry)
            timer.daemon = True
            timer.start()

    def _outlived(self, conversation: Conversation) -> None:
        conversation.stale, conversation.pending = True, None
        self._end(conversation)

    def _use(self, work: Callable[[], A]) -> A:
        if stopped := self.core.stopped:
            raise Halt(stopped["code"], stopped["reason"])
        try:
            return work()
        except Halt:
            raise
        except Exception as error:
            reason = f"the store cannot be used ({_describe(error)})"
            raise Halt("store_failed", reason) from error


def _open(
    url: str | None,
    directory: str | os.PathLike[str] | None,
    clock: Callable[[], float],
) -> SqlStore:
    database: Database | None = None
    try:
        if url is not None:
            from .postgres import Postgres

            database = Postgres(url)
        elif directory:
            from .sqlite import Sqlite

            database = Sqlite(Path(directory))
        else:
            raise ValueError("the path is empty")
        return SqlStore(database, clock)
    except Exception as error:
        if database:
            database.close()
        name = f"state directory {directory}" if url is None else "the store"
        raise LoadError(f"{name}: {_describe(error)}") from error


def _check_fresh(conversation: Conversation) -> None:
    if conversation.stale:
        reason = "the conversation was reset or forgotten elsewhere; open it again"
        raise Halt("conversation_reset", reason)


def _generation(row: StoredConversation | None) -> int | None:
    return row.generation if row else None


def _is_text(id: object) -> bool:
    """The module refuses any other id, and says why."""
    return isinstance(id, str) and id == id.encode(errors="replace").decode()


def _describe(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
