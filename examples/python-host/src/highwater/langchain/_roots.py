"""Sharing a conversation's root session between the runs that overlap on it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._errors import Denied
from .._guard import Guard
from .._session import Session

# Reentrant, because the garbage collector may end an abandoned stream at any moment.
_lock = threading.RLock()
_runs: dict[tuple[Guard, str], int] = {}
_opened: dict[tuple[Guard, str], Session] = {}
_resetting: set[tuple[Guard, str]] = set()
# How many calls have run the graph since each root was opened.
_started: dict[tuple[Guard, str], int] = {}


@contextmanager
def shared_root(
    guard: Guard, thread_id: str, open_root: Callable[[], Session]
) -> Iterator[Session]:
    """Opens the root, and closes it after the last run that uses it."""
    key = (guard, thread_id)
    root = None
    with _lock:
        if key in _resetting:
            raise RuntimeError(f"thread {thread_id!r} is being reset")
        _runs[key] = _runs.get(key, 0) + 1
    try:
        root = open_root()
        yield root
    finally:
        with _lock:
            if root:
                _opened[key] = root
            _runs[key] -= 1
            if not _runs[key]:
                del _runs[key]
                _started.pop(key, None)
                if last := _opened.pop(key, None):
                    with suppress(Denied):  # Already ended, or the guard is closed.
                        last.close()


def count_start(guard: Guard, thread_id: str) -> None:
    """Notes, inside `shared_root`, that this run is about to start the graph."""
    with _lock:
        _started[guard, thread_id] = _started.get((guard, thread_id), 0) + 1


def overlapped(guard: Guard, thread_id: str) -> bool:
    """Whether more than one run has started the graph under the thread's live root."""
    return _started.get((guard, thread_id), 0) > 1


@contextmanager
def no_runs(guard: Guard, thread_id: str) -> Iterator[None]:
    """Keeps runs off a thread, where one would write the erased history back."""
    key = (guard, thread_id)
    with _lock:
        if key in _runs or key in _resetting:
            raise RuntimeError(f"thread {thread_id!r} is in use: reset it afterwards")
        _resetting.add(key)
    try:
        yield
    finally:
        _resetting.remove(key)
