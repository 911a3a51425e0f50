"""The bytes of audit records and checkpoints, as docs/audit-format.md gives them."""

import base64
import functools
import hashlib
import json
import time
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ._errors import Message
from ._keys import public_key, signature

HOST = "python"
CHECKPOINT = "checkpoint.json"
MAX_LINE = 64 << 20

_HASH_FIELD = b',"hash":"'
_TAIL = len(_HASH_FIELD) + 64 + len(b'"}\n')
_to_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":")
).encode


class Head(NamedTuple):
    """The last record of a log."""

    seq: int = 0
    hash: str = "0" * 64


def segment_path(directory: Path, seq: int) -> Path:
    return directory / f"audit-{seq:016d}.jsonl"


def snapshot_path(directory: Path, seq: int) -> Path:
    return directory / f"snapshot-{seq:016d}.bin"


def segments(directory: Path) -> list[tuple[int, Path]]:
    """Each segment with the seq of its first record, oldest first."""
    paths = directory.glob(f"audit-{'[0-9]' * 16}.jsonl")
    return sorted((int(path.stem.removeprefix("audit-")), path) for path in paths)


def timestamp(milliseconds: int) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{_second(seconds)}.{rest:03d}Z"


@functools.lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def encode_record(head: Head, fields: Message) -> tuple[bytes, Head]:
    """The line that follows `head`, and the new head."""
    record = {"v": 2, "seq": head.seq + 1, **fields, "prev": head.hash}
    body = _to_json(record)[:-1].encode()
    digest = hashlib.sha256(body).hexdigest()
    return _line(body, digest), Head(head.seq + 1, digest)


def decode_record(line: bytes) -> Message:
    """Raises ValueError unless the line is a whole record with the right hash."""
    body = line[:-_TAIL]
    if line != _line(body, hashlib.sha256(body).hexdigest()):
        raise ValueError("its hash does not match")
    if not line.startswith((b'{"v":1,"seq":', b'{"v":2,"seq":')):
        raise ValueError("it is not of format version 1 or 2")
    record: Message = json.loads(line)
    return record


def encode_checkpoint(
    head: Head, now: int, closed: bool, key: Ed25519PrivateKey
) -> bytes:
    fields = {"v": 1, **head._asdict(), "time": timestamp(now), "closed": closed}
    signed = f"ed25519:{signature(key, _signed_bytes(fields))}"
    return (
        f"{_to_json(fields | {'key': public_key(key), 'signature': signed})}\n".encode()
    )


def decode_checkpoint(data: bytes, key: Ed25519PrivateKey) -> tuple[Head, bool]:
    """Its head and whether it is closed. Raises ValueError unless `key` signed it."""
    try:
        fields = json.loads(data)
        if fields["v"] != 1 or not isinstance(fields["seq"], int):
            raise ValueError("it is not of format version 1")
        if fields["key"] != public_key(key):
            raise ValueError(f"it was signed by another key, {fields['key']!r}")
        signed = base64.b64decode(fields["signature"].removeprefix("ed25519:"))
        key.public_key().verify(signed, _signed_bytes(fields))
    except InvalidSignature as error:
        raise ValueError("its signature does not match") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("it is malformed") from error
    return Head(fields["seq"], fields["hash"]), fields["closed"] is True


def _line(body: bytes, digest: str) -> bytes:
    return b'%s%s%s"}\n' % (body, _HASH_FIELD, digest.encode())


def _signed_bytes(checkpoint: Message) -> bytes:
    seq, digest, when = checkpoint["seq"], checkpoint["hash"], checkpoint["time"]
    closed = _to_json(checkpoint["closed"])
    return f"highwater-checkpoint-v1\n{seq}\n{digest}\n{when}\n{closed}\n".encode()
