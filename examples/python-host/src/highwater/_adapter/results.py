"""Tools that label their own results."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import TypeVar

from .. import Denied, Label, Level, Session
from .asking import ask, uncancelled

T = TypeVar("T")

_labels: ContextVar[list[Label]] = ContextVar("highwater_result_labels")


def labelled(result: T, *labels: Label | Level | str) -> T:
    """For a tool's `return` statement: gives back `result`, and says what it holds.

    If the tool has `labels_results` in the policy, the labels take the place of its
    `returns`. Otherwise they add to it. Take them from your own records, never from
    the result's text.
    """
    found = [each if isinstance(each, Label) else Label(Level(each)) for each in labels]
    _labels.get([]).extend(found)
    return result


@asynccontextmanager
async def labelling(session: Session, returns: Label | None) -> AsyncIterator[None]:
    """Surrounds a tool. Raises Denied in place of what the session may not see.

    `returns` is a deferred call's label for an error, or for a result that has none.
    """
    labels: list[Label] = []
    fallback = [] if returns is None else [returns]
    token = _labels.set(labels)
    try:
        yield
    except BaseException as error:
        if seen := labels + fallback:
            try:
                await uncancelled(_observe(session, seen))
            except Denied as denial:
                if isinstance(error, Exception):  # Cancellation and exit must go on.
                    raise denial from None
        raise
    else:
        await _observe(session, labels or fallback)
    finally:
        _labels.reset(token)


async def _observe(session: Session, labels: list[Label]) -> None:
    for label in dict.fromkeys(labels):
        await ask(session).observe(label, withhold=True)
