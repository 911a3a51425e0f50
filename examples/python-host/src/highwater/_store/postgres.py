"""PostgreSQL, through a few connections that are replaced when they break."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from queue import Empty, SimpleQueue
from typing import Any

from .sql import TIMEOUT_SECONDS, schema

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError as error:
    raise ImportError("PostgreSQL needs the extra highwater[postgres]") from error

_CONNECTIONS = 10
_SCHEMA_LOCK = 7419283746  # The same in every language.
_REST_SECONDS = 1


class _Connection(psycopg.Connection[Any]):
    """Gives up at a deadline. No setting of libpq does that for a server that hangs."""

    deadline = float("inf")

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._timed(gen), *args, **options)

    def _timed(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted  # psycopg resumes this ten times a second.
                if not ready and time.monotonic() > self.deadline:
                    raise TimeoutError(f"no answer within {TIMEOUT_SECONDS} s")
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class Postgres:
    def __init__(self, url: str) -> None:
        if not url.lower().startswith(("postgres://", "postgresql://")):
            raise ValueError("its URL must begin with postgres:// or postgresql://")
        try:
            self._settings: Any = {
                "connect_timeout": TIMEOUT_SECONDS,
                **conninfo_to_dict(url),
            }
        except psycopg.Error:  # Its message quotes the URL, which may hold a password.
            raise ValueError("its URL is malformed") from None
        self._idle: deque[_Connection] = deque()
        self._permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(_CONNECTIONS):
            self._permits.put(None)
        self._resting_until = 0.0
        self._closed = False
        self.query(f"""DO $$ BEGIN
            PERFORM pg_advisory_xact_lock({_SCHEMA_LOCK});
            IF NOT EXISTS (SELECT FROM pg_tables WHERE tablename = 'highwater_schema'
                AND schemaname = ANY (current_schemas(false)))
            THEN {";".join(schema("bytea"))}; END IF;
        END $$""")

    def query(self, statement: str, *values: object) -> Sequence[Sequence[Any]]:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            self._permits.get(timeout=TIMEOUT_SECONDS)
        except Empty:
            raise TimeoutError("every connection is busy") from None
        try:
            # Requests that queued behind a timeout must not each wait for their own.
            if time.monotonic() < self._resting_until:
                raise ConnectionError("it has just failed to answer")
            return self._on_any_connection(statement, values, deadline)
        except (TimeoutError, psycopg.errors.ConnectionTimeout):
            self._resting_until = time.monotonic() + _REST_SECONDS
            raise
        finally:
            self._permits.put(None)

    def close(self) -> None:
        self._closed = True
        while connection := self._take():
            connection.close()

    def _on_any_connection(
        self, statement: str, values: Sequence[object], deadline: float
    ) -> Sequence[Sequence[Any]]:
        """An idle connection may have died with a restart, so its failure is not final.

        No statement of the store allows more for having run twice.
        """
        while connection := self._take():
            try:
                return self._run(connection, statement, values, deadline)
            except psycopg.OperationalError:
                pass
        connection = _Connection.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, **self._settings
        )
        return self._run(connection, statement, values, deadline)

    def _run(
        self,
        connection: _Connection,
        statement: str,
        values: Sequence[object],
        deadline: float,
    ) -> Sequence[Sequence[Any]]:
        connection.deadline = deadline
        try:
            cursor = connection.execute(statement, values or None)
            rows = cursor.fetchall() if cursor.rownumber is not None else []
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if self._closed:
            self.close()
        return rows

    def _take(self) -> _Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
