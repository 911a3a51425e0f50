"""Calls between hosts, over any transport. The module checks; this file only signs."""

from __future__ import annotations

import base64
import hashlib
import os
from typing import TYPE_CHECKING, Self

from ._core import Core
from ._errors import Denied, Message, Unguardable, allowed, denial
from ._keys import public_key, signature

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from ._session import Session


class HostKey:
    """The key that signs this host's envelopes and receipts, if it has one."""

    def __init__(self, key: Ed25519PrivateKey | None) -> None:
        self._pair = (key, public_key(key)) if key else None

    @property
    def public(self) -> str:
        return self._required()[1]

    def token(self, response: Message) -> str:
        body = response["sign"]
        return f"{body}.{signature(self._required()[0], base64.b64decode(body))}"

    def refusal(self, response: Message) -> Denied:
        """The denial in `response`, with the receipt that tells the caller of it."""
        error = denial(response)
        if "sign" in response:
            error.receipt = self.token(response)
        return error

    def _required(self) -> tuple[Ed25519PrivateKey, str]:
        if not self._pair:
            raise Unguardable("calls between hosts need a guard made with host_key")
        return self._pair


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class _Call:
    _ENDED_BY: str

    def __init__(self, core: Core, handle: int) -> None:
        self._core = core
        self._handle = handle
        self._ended = False

    def close(self) -> None:
        """Gives the call up if it has not ended. Leaving a `with` block does this."""
        if not self._ended:
            self._ended = True
            # The verdict does not matter: nothing is shown or sent on the strength of it.
            self._core.ask({"op": self._ENDED_BY, "session": self._handle})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class OutgoingCall(_Call):
    """A call to another host, from `Session.send`. Send `envelope` with the payload."""

    _ENDED_BY = "complete"

    def __init__(
        self,
        core: Core,
        key: HostKey,
        caller: int,
        agent: str,
        payload: bytes,
        task: str,
    ) -> None:
        request = {
            "op": "send",
            "session": caller,
            "agent": agent,
            "key": key.public,
            "id": os.urandom(16).hex(),
            "digest": digest(payload),
            "task": task,
        }
        response = allowed(core.ask(request))
        super().__init__(core, response["session"])
        self.envelope = key.token(response)

    def receive(self, result: bytes, receipt: str | None, final: bool = True) -> bool:
        """Asks to show a result, an error or, with `final=False`, a part of a stream.

        The caller's taint rises first. Returns whether the receipt was the last.
        """
        response = self._core.ask(
            {
                "op": "receive",
                "session": self._handle,
                "digest": digest(result),
                "receipt": receipt or None,
                "final": final,
            }
        )
        if response.get("final") or (final and "changed" in response):
            self._ended = True
        allowed(response)
        return self._ended


class IncomingCall(_Call):
    """A call from another host, from `Guard.accept`. The callee works in `session`."""

    _ENDED_BY = "close"

    def __init__(self, session: Session) -> None:
        super().__init__(session._core, session._handle)
        self.session = session

    def answer(self, result: bytes, final: bool = True) -> str:
        """Asks to return a result, an error or, with `final=False`, a part of a stream.

        Returns the receipt to send with it. If denied, send only `Denied.receipt`.
        """
        key = self.session._key
        response = self._core.ask(
            {
                "op": "answer",
                "session": self._handle,
                "key": key.public,
                "digest": digest(result),
                "final": final,
            }
        )
        if "sign" in response and (final or not response["allow"]):
            self._ended = True
        if not response["allow"]:
            raise key.refusal(response)
        return key.token(response)
