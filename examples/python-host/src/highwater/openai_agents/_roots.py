"""Closes a conversation when its last run ends, so a server holds only work in progress."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .. import Denied, Guard, Session

Key = tuple[Guard, str, str, str]
"""What names a root: its guard, agent, user and conversation."""

_lock = threading.RLock()
_held: dict[Key, tuple[int, Session]] = {}
"""How many runs share each root, and its newest session, which a reset replaces."""


@contextmanager
def holding(key: Key, open_root: Callable[[], Session]) -> Iterator[Session]:
    with _lock:
        root = open_root()
        _held[key] = (_held[key][0] + 1 if key in _held else 1, root)
    try:
        yield root
    finally:
        with _lock:
            runs, newest = _held.pop(key)
            if runs > 1:
                _held[key] = (runs - 1, newest)
            else:
                # The app may have closed or reset it already.
                with suppress(Denied):
                    newest.close()
