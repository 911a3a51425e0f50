"""A lock for both threads and tasks, since one graph may run nodes of either kind."""

from __future__ import annotations

import threading
from collections import deque
from concurrent.futures import Future

from .._adapter.asking import is_blocking, wait


class Mutex:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        # The holder and then those who wait, each with its thread.
        self._queue: deque[tuple[int, Future[None] | None]] = deque()

    async def __aenter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            if not self._queue:
                self._queue.append((thread, None))
                return
            if is_blocking() and any(thread == each for each, _ in self._queue):
                raise RuntimeError("in a coroutine, use `async with current_session()`")
            turn = Future[None]()
            self._queue.append((thread, turn))
        try:
            await wait(turn)
        except BaseException:
            with self._lock:
                if turn.done():
                    self._pass_on()
                else:
                    self._queue.remove((thread, turn))
            raise

    async def __aexit__(self, *_: object) -> None:
        with self._lock:
            self._pass_on()

    def _pass_on(self) -> None:
        self._queue.popleft()
        if self._queue and (turn := self._queue[0][1]):
            turn.set_result(None)
