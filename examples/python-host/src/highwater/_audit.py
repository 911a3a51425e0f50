"""The audit log's writer."""

import contextlib
import hashlib
import io
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgpack import unpackb

from . import _audit_format as form
from . import _audit_open
from ._disk import private, replace_file, sync_directory
from ._errors import LoadError, Message
from ._keys import public_key

_CHECKPOINT_SECONDS = 1


class AuditLog:
    """Appends records for one caller at a time; `sync` is for any thread.

    A method that raises OSError leaves the log failed: nothing more is written.
    """

    def __init__(
        self,
        directory: Path,
        *,
        module: str,
        clock: Callable[[], float],
        key: Ed25519PrivateKey | None,
        fsync: bool,
        task_digests: bool,
        segment_bytes: int,
        observe_only: bool,
    ) -> None:
        self.fsync = fsync
        self.full = False
        self._directory = directory
        self._module = module
        self._clock = clock
        self._task_digests = task_digests
        self._segment_bytes = segment_bytes
        self._observe_only = observe_only
        self._syncing = threading.RLock()  # Over syncs, checkpoints and rotation.
        self._closing = threading.Event()
        self._failure: OSError | None = None
        self._room = self._synced = self._signed = 0
        try:
            with contextlib.ExitStack() as undo:
                self._lock = undo.enter_context(_audit_open.lock(directory))
                self._key = key or _audit_open.own_key(directory)
                self._head = _audit_open.find_head(directory, self._key)
                if self._head.seq:
                    self._sign(self._head, closed=False)
                self._segment = undo.enter_context(self._new_segment())
                self._start(b"")
                undo.pop_all()
        except OSError as error:
            raise LoadError(
                f"{directory}: cannot write the audit log: {error}"
            ) from error
        threading.Thread(target=self._tick, name="highwater-audit", daemon=True).start()

    def redact(self, request: Message) -> None:
        """Replaces the task by its digest, if so configured, before the module sees it."""
        task = request.get("task")
        if self._task_digests and task and isinstance(task, str):
            digest = hashlib.sha256(task.encode(errors="surrogatepass")).hexdigest()
            request["task"] = f"sha256:{digest}"

    def decision(self, request: Message, packed: bytes, response: Message) -> None:
        """Records the request as it was sent, whatever has become of its values since."""
        code = response["code"]
        if code == "bad_request" or (code == "limit" and "field" in response):
            self.refusal(request, response)
        else:
            self._decision(_without(unpackb(packed), "audit", "explain"), response)

    def refusal(self, request: Message, response: Message) -> None:
        """Records a denial whose request cannot be sent again."""
        kept: Message = {
            k: request[k] for k in ("op", "now", "session") if k in request
        }
        self._decision(kept, response, replay=False)

    def rotate(self, snapshot: bytes) -> None:
        with self._syncing, self._writing():
            self.sync()
            self._segment.close()
            self._segment = self._new_segment()
            self._start(snapshot)

    def sync(self) -> form.Head:
        """Puts all records so far on the disk, and returns the last of them."""
        wanted = self._head
        with self._syncing:
            if self._synced < wanted.seq:
                with self._writing():
                    seq = self._head.seq  # Also those written while we waited.
                    os.fsync(self._segment.fileno())
                    self._synced = seq
        return wanted

    def close(self) -> None:
        """Seals the log unless it has failed, and gives up the directory."""
        with self._syncing:
            if self._closing.is_set():
                return
            try:
                if not self._failure:
                    self._sign(self.sync(), closed=True)
            finally:
                self._release()

    def fail(self, error: OSError) -> None:
        """Stops the writing. The log stays unsealed, as after a crash."""
        self._failure = self._failure or error

    def abandon(self) -> None:
        """In a forked child: lets go of the parent's files without touching them."""
        self._syncing = threading.RLock()
        self._closing = threading.Event()
        self._release()

    def _release(self) -> None:
        self._closing.set()
        self.fail(OSError("it is closed"))
        self._segment.close()
        self._lock.close()

    def _decision(self, request: Message, response: Message, **more: object) -> None:
        self._append(
            "decision",
            request["now"],
            {
                **response.get("audit", {}),
                "request": request,
                "response": _without(response.copy(), "audit", "checks"),
                **more,
            },
        )

    def _new_segment(self) -> io.FileIO:
        path = form.segment_path(self._directory, self._head.seq + 1)
        return io.FileIO(str(path), "x", opener=private)

    def _start(self, snapshot: bytes) -> None:
        fields: Message = {"host": form.HOST, "key": public_key(self._key)}
        path = form.snapshot_path(self._directory, self._head.seq + 1)
        if snapshot:
            replace_file(path, snapshot)
            digest = hashlib.sha256(snapshot).hexdigest()
            fields["snapshot"] = {"file": path.name, "sha256": digest}
        else:
            path.unlink(missing_ok=True)  # Left by a crash in mid-rotation.
        if self._observe_only:
            fields["observe_only"] = True
        sync_directory(self._directory)
        self._append("start", self._now(), fields)
        self._sign(self.sync(), closed=False)
        # A segment at least as large as its snapshot bounds the cost of rotation.
        self._room, self.full = max(self._segment_bytes, len(snapshot)), False

    def _append(self, kind: str, now: int, fields: Message) -> None:
        if self._failure:
            raise OSError(*self._failure.args)
        common = {"type": kind, "time": form.timestamp(now), "module": self._module}
        line, head = form.encode_record(self._head, common | fields)
        try:
            written = self._segment.write(line)
            while written < len(line):
                written += self._segment.write(line[written:])
        except OSError as error:
            self.fail(error)
            raise
        self._head = head
        self._room -= written
        self.full = self._room <= 0

    def _sign(self, head: form.Head, closed: bool) -> None:
        checkpoint = form.encode_checkpoint(head, self._now(), closed, self._key)
        with self._writing():
            replace_file(self._directory / form.CHECKPOINT, checkpoint)
            sync_directory(self._directory)
        self._signed = head.seq

    def _tick(self) -> None:
        with contextlib.suppress(OSError):  # The next record reports it.
            while not self._closing.wait(_CHECKPOINT_SECONDS):
                with self._syncing:
                    if self._signed < self._head.seq:
                        self._sign(self.sync(), closed=False)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure:
            raise OSError(*self._failure.args)
        try:
            yield
        except OSError as error:
            self.fail(error)
            raise

    def _now(self) -> int:
        return int(self._clock() * 1000)


def _without(message: Message, *keys: str) -> Message:
    for key in keys:
        message.pop(key, None)
    return message
