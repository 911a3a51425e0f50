"""A guard that keeps classified data from leaking through agents that call agents."""

from ._certificates import sign_certificate
from ._errors import Check, Denied, LoadError, Unguardable
from ._guard import Guard
from ._keys import load_key, public_key
from ._level import Level
from ._remote import IncomingCall, OutgoingCall
from ._session import Chain, Link, Session

__all__ = [
    "Chain",
    "Check",
    "Denied",
    "Guard",
    "IncomingCall",
    "Level",
    "Link",
    "LoadError",
    "OutgoingCall",
    "Session",
    "Unguardable",
    "load_key",
    "public_key",
    "sign_certificate",
]
