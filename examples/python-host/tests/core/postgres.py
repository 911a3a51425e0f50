"""A real PostgreSQL server for one test module, on a loopback port of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


def find_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Server:
    def __init__(self):
        self._programs = find_programs()
        self._directory = Path(tempfile.mkdtemp(prefix="highwater-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses root.
        if self._user:
            shutil.chown(self._directory, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._databases = 0
        self._run("initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self._directory)

    def url(self, database="postgres"):
        return f"postgres://test@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def new_database(self):
        self._databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE d{self._databases}")
        return self.url(f"d{self._databases}")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As a crash would: no checkpoint, and no word to clients."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._directory,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
