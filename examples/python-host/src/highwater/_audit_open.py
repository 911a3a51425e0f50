"""Taking an audit directory: its lock, its key, and the end of the log that is there."""

import fcntl
import functools
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import _audit_format as form
from ._disk import private, remove_scratch, replace_file
from ._errors import LoadError
from ._keys import load_key


def take(path: Path, shared: bool) -> tuple[Path, io.FileIO]:
    """Holds a directory, until the file is closed or the process ends.

    If `path` is shared, that is the first folder beneath it that no worker holds.
    """
    folders = (path / f"{form.HOST}-{number}" for number in itertools.count(1))
    for directory in folders if shared else [path]:
        if held := _lock(directory):
            return directory, held
    raise LoadError(
        f"{path}: another writer has it open; give workers audit_parent in place of"
        " audit_dir"
    )


def _lock(directory: Path) -> io.FileIO | None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if directory.stat().st_mode & 0o077:
        if any(directory.iterdir()):
            raise LoadError(
                f"{directory}: others can reach it; chmod 700 or use a new one"
            )
        directory.chmod(0o700)
    file = io.FileIO(str(directory / "lock"), "a", opener=private)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    remove_scratch(directory)
    return file


def own_key(directory: Path) -> Ed25519PrivateKey:
    """The key that is kept beside the log. A new log gets a new one."""
    path = directory / "checkpoint.key"
    if not path.exists():
        if (directory / form.CHECKPOINT).exists():
            raise LoadError(f"{path} is missing: pass the log's key as audit_key")
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        replace_file(path, pem)
    return load_key(path)


def find_head(directory: Path, key: Ed25519PrivateKey) -> form.Head:
    """Checks the log from its checkpoint's segment on, and drops a torn last line."""
    path = directory / form.CHECKPOINT
    signed, closed = form.Head(), False
    if path.exists():
        try:
            signed, closed = form.decode_checkpoint(path.read_bytes(), key)
        except ValueError as error:
            raise LoadError(f"{path}: {error}") from error

    segments = form.segments(directory)
    start = max((seq for seq, _ in segments if seq <= signed.seq), default=0)
    head, reached = form.Head(), not signed.seq
    intact = 0  # The bytes of whole records in the last segment.
    for first, segment in (s for s in segments if s[0] >= start):
        intact = 0
        for number, line in enumerate(_lines(segment, segment == segments[-1][1])):
            try:
                head = _follow(head, line, first + number, number == 0)
            except ValueError as error:
                raise LoadError(
                    f"{segment}: record {first + number}: {error}"
                ) from error
            reached |= head == signed
            intact += len(line)

    if not reached:
        raise LoadError(f"{directory}: the log does not reach checkpoint {signed.seq}")
    if not signed.seq and head.seq > 1:
        raise LoadError(f"{path} is missing")
    if segments:
        last = segments[-1][1]
        torn = last.stat().st_size > intact
        if closed and (head != signed or torn):
            raise LoadError(f"{last}: something follows the closed checkpoint")
        with last.open("r+b") as file:
            file.truncate(intact)
            os.fsync(file.fileno())  # The next checkpoint vouches for all of it.
        if not intact:
            last.unlink()
    return head


def _lines(segment: Path, may_be_torn: bool) -> Iterator[bytes]:
    with segment.open("rb") as file:
        for line in iter(functools.partial(file.readline, form.MAX_LINE), b""):
            if may_be_torn and not line.endswith(b"\n") and not file.peek(1):
                return
            yield line


def _follow(head: form.Head, line: bytes, seq: int, begins_segment: bool) -> form.Head:
    record = form.decode_record(line)
    if record["seq"] != seq or (head.seq and head != (seq - 1, record.get("prev"))):
        raise ValueError("it does not follow the record before it")
    if begins_segment and record.get("host") != form.HOST:
        raise ValueError(f"this is the log of another host, {record.get('host')!r}")
    return form.Head(seq, record["hash"])
