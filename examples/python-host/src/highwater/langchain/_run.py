"""One call of a guarded graph: its root session, its stored label and its output."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

from langchain_core.runnables import RunnableConfig

from .. import Denied, Label, Session
from .._adapter import stored
from .._adapter.app import App
from .._adapter.asking import ask
from .._adapter.refusal import Stop
from .._adapter.roots import Conversation
from .._adapter.run import Options
from .._adapter.stored import Stored
from ._providers import Providers
from ._record import Row, Thread
from ._tripwire import Tripwire


class Run:
    """`pull` after history may have been loaded; `push` before data may be stored."""

    def __init__(
        self,
        app: App,
        options: Options,
        conversation: Conversation,
        root: Session,
        thread: Thread,
        rows: Sequence[Row],
        providers: Providers,
    ) -> None:
        self.app = app
        self.guard = app.guard
        self.options = options
        self.conversation = conversation
        self.root = root
        # The refusal that ends the whole run, even if other code catches it.
        self.stop = Stop(app.guard)
        self.tripwire = Tripwire(app.guard)
        self.providers = Providers(providers)
        self.routes = {k: dict(v) for k, v in rows[-1].routes.items()} if rows else {}
        # What other runs have read on this thread since this one began.
        self.elsewhere: Label | None = None
        self._thread = thread
        self._counted = {row.stored for row in rows}
        self._last = rows[-1] if rows else None
        self._withheld: Denied | None = None

    def join(self, labels: Iterable[Label | None]) -> Label | None:
        parts = {Stored(label=label) for label in labels if label is not None}
        return stored.join(self.guard, parts, self.options.scope) if parts else None

    async def pull(self) -> None:
        rows = await self._thread.read()
        self._last = rows[-1] if rows else None
        if not (new := {row.stored for row in rows} - self._counted):
            return
        # Two users who start one thread at once must each find the other's claim.
        if other := stored.other_user(new, self.options.user):
            await ask(self.guard).open(
                self.root.agent,
                user=self.options.user,
                conversation=self._thread.id,
                stored_user=other,
            )
        label = stored.join(self.guard, new, self.options.scope)
        self.elsewhere = self.join([self.elsewhere, label])
        await ask(self.root).observe(label)
        self._counted |= new

    async def push(self) -> None:
        user = self.options.user
        routes = {k: v.copy() for k, v in self.routes.copy().items() if v}
        if Row(Stored(user, self.root.conversation_label), routes) != self._last:
            fields = stored.write(self.root, user)
            row = Row(stored.read(fields), routes)
            self._counted.add(row.stored)
            await self._thread.write({**fields, "routes": routes})
            self._last = row

    async def release(self, *, stream: bool = False) -> None:
        """Asks to let out anything that the run has produced so far."""
        if self._withheld:
            raise self._withheld from None
        try:
            # A stream carries what callees write before they complete.
            if (whole := self.root.conversation_label) != self.root.label:
                await ask(self.root).observe(whole)
            await ask(self.root).output(
                self.app.channel, self.options.recipients, stream=stream
            )
        except Denied as denied:
            self._withheld = denied
            raise denied from None  # An error being handled is withheld too.

    @asynccontextmanager
    async def releasing_errors(self) -> AsyncIterator[None]:
        """An error's text is output like any other."""
        try:
            yield
        except Exception:
            await self.release()
            raise

    def is_thread_of(self, config: RunnableConfig) -> bool:
        return str(config["configurable"].get("thread_id")) == self._thread.id
