"""A thread's taint, kept by its checkpointer beside its history.

The record is not a key of the graph's state, because state can be overwritten by input,
a Command or a fork, and a node that fails or is interrupted writes none. It has a
checkpoint namespace to itself, with one row for each level reached. A write replaces
only the row of its own level and a read takes the highest, so no race lowers it.
"""

from __future__ import annotations

import asyncio
import json
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    empty_checkpoint,
)

from .._errors import Denied
from .._level import Level

_NAMESPACE = "__highwater__"
_VERSION = 1

# For each scope, the agents through which each receiver of a hand-off was reached.
Routes = Mapping[str, Mapping[str, list[str]]]


class Record(NamedTuple):
    user: str
    taint: Level
    routes: Routes


class Thread:
    """One thread of a checkpointer, as one user sees it.

    Asynchronous queries are shielded. An anyio scope, as in Starlette, cancels its task
    again at every await, and psycopg closes a connection whose query is cancelled twice.
    """

    def __init__(
        self, saver: BaseCheckpointSaver[Any], thread_id: str, user: str
    ) -> None:
        self.id = thread_id
        self.user = user
        self._saver = saver
        self._records = self._namespace(_NAMESPACE)

    def read(self) -> Record | None:
        return self._highest(self._saver.list(self._records))

    async def aread(self) -> Record | None:
        return self._highest(await asyncio.shield(self._arows()))

    async def _arows(self) -> list[CheckpointTuple]:
        return [row async for row in self._saver.alist(self._records)]

    def load(self, unlabelled: Level) -> Record | None:
        """`read`, but history that has no record counts as `unlabelled`."""
        record = self.read()
        if record or not self._saver.get_tuple(self._namespace("")):
            return record
        # Another worker may have written both since the first read.
        return self.read() or Record(self.user, unlabelled, {})

    async def aload(self, unlabelled: Level) -> Record | None:
        record = await self.aread()
        if record or not await asyncio.shield(
            self._saver.aget_tuple(self._namespace(""))
        ):
            return record
        return await self.aread() or Record(self.user, unlabelled, {})

    def write(self, record: Record) -> None:
        self._saver.put(self._records, *_row(record), {})

    async def awrite(self, record: Record) -> None:
        await asyncio.shield(self._saver.aput(self._records, *_row(record), {}))

    def _namespace(self, name: str) -> RunnableConfig:
        return {"configurable": {"thread_id": self.id, "checkpoint_ns": name}}

    def _highest(self, rows: Iterable[CheckpointTuple]) -> Record | None:
        records = [self._parse(row.metadata) for row in list(rows)]
        if not records:
            return None
        # Two users who start one thread at once must each find the other's claim.
        other = next((r.user for r in records if r.user != self.user), self.user)
        return max(records, key=lambda record: record.taint)._replace(user=other)

    def _parse(self, metadata: Mapping[str, Any]) -> Record:
        try:
            fields = json.loads(metadata["highwater"])
            if fields["version"] != _VERSION:
                raise ValueError(f"unknown version {fields['version']!r}")
            return Record(fields["user"], Level(fields["taint"]), fields["routes"])
        except (KeyError, TypeError, ValueError) as error:
            reason = f"the stored taint of thread {self.id!r} is unreadable: {error}"
            raise Denied("guard_failed", reason) from error


def _row(record: Record) -> tuple[Checkpoint, CheckpointMetadata]:
    # Ids sort by level, so pruning a thread to its latest checkpoints keeps the highest.
    rank = list(Level).index(record.taint)
    user = str(uuid.uuid5(uuid.NAMESPACE_OID, record.user))
    checkpoint = empty_checkpoint()
    checkpoint["id"] = f"{rank:08x}{user[8:]}"
    fields = json.dumps({"version": _VERSION, **record._asdict()})
    metadata = {"source": "update", "step": -1, "parents": {}, "highwater": fields}
    return checkpoint, cast(CheckpointMetadata, metadata)
