"""Ed25519 keys and signatures, in the spelling of policies and certificates."""

from __future__ import annotations

import base64
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import LoadError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def load_key(
    path: str | os.PathLike[str], passphrase: str | None = None
) -> Ed25519PrivateKey:
    """Reads an Ed25519 private key from an OpenSSH or PKCS #8 PEM file."""
    # Imported here so that a guard which signs nothing starts without them.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    if "PRIVATE KEY" in str(path):  # errors name the path
        raise LoadError("a private key was given in place of a file's path")
    password = passphrase.encode() if passphrase else None
    try:
        data = Path(path).read_bytes()
        key: object
        if b"OPENSSH PRIVATE KEY" in data:
            key = serialization.load_ssh_private_key(data, password)
        else:
            key = serialization.load_pem_private_key(data, password)
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise LoadError(f"{path}: cannot read a private key: {error}") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise LoadError(f"{path}: not an Ed25519 key")
    return key


def public_key(key: Ed25519PrivateKey) -> str:
    """The public half of `key` as a policy lists it: `ed25519:<base64>`."""
    return "ed25519:" + base64.b64encode(key.public_key().public_bytes_raw()).decode()


def signature(key: Ed25519PrivateKey, message: bytes) -> str:
    return base64.b64encode(key.sign(message)).decode()
