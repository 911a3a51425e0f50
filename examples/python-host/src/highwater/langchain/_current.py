"""The guard, for code in a tool, a middleware hook or a plain node."""

from __future__ import annotations

from contextlib import ExitStack

from langgraph.config import get_config

from .. import Session
from .._adapter.asking import blocking
from ._scope import Scope


def current_session() -> _SessionBlock:
    """For `with` or `async with`: the session of the agent that the code works for.

    Use it to report what no tool's label covers, such as a retriever's documents. The
    label is stored when the block ends, however it ends.
    """
    return _SessionBlock()


class _SessionBlock:
    def __init__(self) -> None:
        self._config = get_config()
        self._scope = Scope.of(self._config, "current_session()")
        self._stack = ExitStack()

    def __enter__(self) -> Session:
        return blocking(self.__aenter__())

    async def __aenter__(self) -> Session:
        await self._scope.run.pull()
        session = await self._scope.enter_acting(self._config)
        self._stack.enter_context(self._scope.run.tripwire.cleared(self._config))
        return session

    def __exit__(self, *_: object) -> None:
        blocking(self.__aexit__())

    async def __aexit__(self, *_: object) -> None:
        self._stack.close()
        await self._scope.run.push()
