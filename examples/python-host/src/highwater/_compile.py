"""Finding the module, checking its pin, and compiling it once per user."""

import contextlib
import functools
import hashlib
import mmap
import os
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import wasmtime
from wasmtime import _ffi

from ._disk import remove_scratch, replace_file
from ._errors import LoadError


class Compiled(NamedTuple):
    engine: wasmtime.Engine
    module: wasmtime.Module
    sha256: str


@functools.cache
def bundled() -> Compiled:
    """The package's module. An editable install has it in the repository's host/."""
    package = Path(__file__).resolve().parent
    editable = package.parts[-3:-1] == ("python-host", "src")
    return load(
        (package.parents[3] / "host" if editable else package) / "highwater.wasm"
    )


def load(path: Path) -> Compiled:
    """Compiles the module at `path` if it matches the pin beside it."""
    try:
        wasm = path.read_bytes()
        pin = Path(f"{path}.sha256").read_text("ascii", "replace").split()[:1]
    except OSError as error:
        raise LoadError(f"cannot read the module or its pin: {error}") from error
    digest = hashlib.sha256(wasm).hexdigest()
    if pin != [digest]:
        raise LoadError(f"{path} has SHA-256 {digest}, which does not match its pin")

    config = wasmtime.Config()
    config.memory_may_move = False  # Instance keeps a view of the memory across calls.
    if sys.platform == "darwin":
        config.macos_use_mach_ports = False  # Mach ports do not survive a fork.
    engine = wasmtime.Engine(config)

    entry = _cache_entry(digest)
    module = _read_cache(engine, entry) if entry else None
    if module is None:
        module = wasmtime.Module(engine, wasm)
        if entry:
            code = bytes(module.serialize())
            with contextlib.suppress(OSError):
                remove_scratch(entry.parent)  # A rival that loses its own has ours.
                replace_file(entry, code + _checksum(code))
    return Compiled(engine, module, digest)


def _cache_entry(digest: str) -> Path | None:
    """Where the compiled code belongs, or None if no private directory can be had."""
    try:
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        directory = Path(base, "highwater-python")
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _only_ours(directory.stat()):
            return None
    except (OSError, RuntimeError):
        return None
    # The size keeps wasmtime's releases apart; wasmtime itself refuses another's code.
    return directory / f"{digest}-{_ffi.filename.stat().st_size}.bin"


def _read_cache(engine: wasmtime.Engine, entry: Path) -> wasmtime.Module | None:
    try:
        with entry.open("rb") as file:
            # Native code: judge the file that was opened, not a path that can be swapped.
            status = os.fstat(file.fileno())
            if not _only_ours(status):
                return None
            with (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
                memoryview(mapped) as view,
            ):
                if view[-4:] != _checksum(view[:-4]):
                    return None
            # Mapped, not copied. wasmtime ignores the checksum at its end.
            return wasmtime.Module.deserialize_file(engine, f"/dev/fd/{file.fileno()}")
    except (OSError, ValueError, wasmtime.WasmtimeError):
        return None


def _only_ours(status: os.stat_result) -> bool:
    if sys.platform == "win32":
        return False  # Modes say nothing about who may write there.
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _checksum(code: bytes | memoryview) -> bytes:
    return zlib.crc32(code).to_bytes(4)
