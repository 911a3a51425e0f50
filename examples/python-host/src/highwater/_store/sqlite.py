"""The embedded database: `labels.db` in the state directory, which processes may share."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .sql import TIMEOUT_SECONDS, schema


class Sqlite:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = directory / "labels.db"
        # SQLite would let all read a new file. Opening one that is in use, to close it
        # again, would drop this process's locks on it.
        if not path.exists():
            path.touch(0o600)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path, timeout=TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._use_wal()
            self.query("PRAGMA synchronous = FULL")
            self.query("BEGIN IMMEDIATE")
            if not self.query(
                "SELECT 1 FROM sqlite_master WHERE name = 'highwater_schema'"
            ):
                for statement in schema("BLOB"):
                    self.query(statement)
            self.query("COMMIT")
        except BaseException:
            self.close()
            raise

    def query(self, statement: str, *values: object) -> Sequence[Sequence[Any]]:
        named = {str(number): value for number, value in enumerate(values, 1)}
        with self._lock:
            return self._connection.execute(statement, named).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _use_wal(self) -> None:
        """When two processes change a new file's mode at once, SQLite fails one at once."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)
