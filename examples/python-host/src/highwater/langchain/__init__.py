"""Guards LangChain agents, and the LangGraph graphs that they are part of."""

from ._current import current_session
from ._graph import GuardedGraph
from ._middleware import guard_middleware

__all__ = ["GuardedGraph", "current_session", "guard_middleware"]
