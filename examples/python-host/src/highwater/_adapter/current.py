"""The frame that the running code works for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .frame import Frame

current: ContextVar[Frame | None] = ContextVar("highwater_frame", default=None)


@contextmanager
def entered(frame: Frame | None) -> Iterator[None]:
    """Makes frame current here, and in every task started from here."""
    token = current.set(frame)
    try:
        yield
    finally:
        current.reset(token)


def inside_a_run() -> bool:
    frame = current.get()
    return frame is not None and not frame.ended
