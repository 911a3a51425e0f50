"""Carries taint over A2A, on the official SDK. docs/a2a.md specifies the binding."""

from ._client import GuardedClient
from ._extension import extension
from ._handler import GuardedHandler, session_of

__all__ = ["GuardedClient", "GuardedHandler", "extension", "session_of"]
