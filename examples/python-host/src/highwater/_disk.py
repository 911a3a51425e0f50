"""Writing files that only their user may read."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes) -> None:
    """Puts `data` at `path`, mode 0600. A crash leaves the old file or the new."""
    scratch = path.with_name(f".{path.name}.{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb", opener=private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(directory: Path) -> None:
    """Removes what `replace_file` left there when its process was killed."""
    for scratch in directory.glob(".*.tmp"):
        scratch.unlink(missing_ok=True)


def private(path: str, flags: int) -> int:
    """An opener for `open` that creates files with mode 0600."""
    return os.open(path, flags, 0o600)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
