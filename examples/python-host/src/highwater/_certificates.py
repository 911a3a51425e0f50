"""Signing certificates."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from ._core import Core
from ._errors import allowed
from ._keys import signature

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def sign_certificate(
    certificate: Mapping[str, Any], key: Ed25519PrivateKey
) -> dict[str, Any]:
    """Returns `certificate` in its strict form, signed with its owner's `key`.

    Its times may be dates or aware datetimes. Raises Denied if it is malformed.
    """
    written = {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in certificate.items()
        if name != "signature"
    }
    parsed = allowed(Core().ask({"op": "parse", "certificate": written}))
    signed = signature(key, base64.b64decode(parsed["sign"]))
    return {**parsed["certificate"], "signature": f"ed25519:{signed}"}
