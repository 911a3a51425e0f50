"""One call of a guarded graph: its root session, its stored taint and its output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from langchain_core.runnables import RunnableConfig

from .._errors import Denied
from .._guard import Guard
from .._level import Level
from .._recipients import listed
from .._session import Session
from ._providers import Providers
from ._record import Record, Thread
from ._tripwire import Tripwire


class Run:
    """`pull` after history may have been loaded; `push` before data may be stored."""

    def __init__(
        self,
        guard: Guard,
        root: Session,
        thread: Thread,
        loaded: Record | None,
        channel: str,
        recipients: Sequence[str],
        providers: Providers,
    ) -> None:
        self.guard = guard
        self.root = root
        self.thread = thread
        self.tripwire = Tripwire(guard)
        self.providers = Providers(providers)
        self.routes = {k: dict(v) for k, v in loaded.routes.items()} if loaded else {}
        # What other runs have read on this thread since this one began.
        self.elsewhere = Level.PUBLIC
        # Until the run has acted, any rise in the record is another run's doing.
        self.has_acted = False
        self._stored: Record | None = None
        self._channel = channel
        self._recipients = listed(recipients)
        self._withheld: Denied | None = None

    def pull(self) -> None:
        self._absorb(self.thread.read())

    async def apull(self) -> None:
        self._absorb(await self.thread.aread())

    def push(self) -> None:
        if (record := self._record()) != self._stored:
            self.thread.write(record)
            self._stored = record

    async def apush(self) -> None:
        if (record := self._record()) != self._stored:
            await self.thread.awrite(record)
            self._stored = record

    def release(self) -> None:
        """Asks to let out anything that the run has produced so far."""
        if self._withheld:
            raise self._withheld from None
        try:
            # A stream carries what callees write before they complete.
            if (highest := self.root.conversation_taint) > self.root.taint:
                self.root.observe(highest)
            self.root.output(self._channel, self._recipients)
        except Denied as denied:
            self._withheld = denied
            raise denied from None  # An error being handled is withheld too.

    @contextmanager
    def releasing_errors(self) -> Iterator[None]:
        """An error's text is output like any other."""
        try:
            yield
        except Exception:
            self.release()
            raise

    def is_thread_of(self, config: RunnableConfig) -> bool:
        return str(config["configurable"].get("thread_id")) == self.thread.id

    def _record(self) -> Record:
        routes = {k: v.copy() for k, v in self.routes.copy().items() if v}
        return Record(self.thread.user, self.root.conversation_taint, routes)

    def _absorb(self, stored: Record | None) -> None:
        self._stored = stored
        if stored is None:
            return
        if stored.user != self.thread.user:
            self.guard.open(
                self.root.agent,
                user=self.thread.user,
                conversation=self.thread.id,
                stored_user=stored.user,
            )
        known = self.root.conversation_taint if self.has_acted else self.root.taint
        if stored.taint > known:
            self.elsewhere = max(self.elsewhere, stored.taint)
            self.root.observe(stored.taint)
