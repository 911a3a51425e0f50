"""The one path of every request: lock, clock, module, recovery and audit log."""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgpack import Packer, packb, unpackb

from ._errors import LoadError, Message, denial, refusal
from ._machine import Machine
from ._module import TooLarge, Trapped

if TYPE_CHECKING:
    from ._audit import AuditLog

# These report data that has arrived or a restriction that was meant, so they must reach
# the module even if their caller was told that the guard failed.
_MUST_ARRIVE = frozenset(
    {"observe", "complete", "revoke", "receive", "register", "configure"}
)
_UNLOGGED = frozenset({"version", "parse", "status", "chain"})
_PAUSES = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.004, 0.008)
_UNPACKABLE = (TypeError, ValueError, OverflowError)


class Core:
    """Answers every request with a response, which is a denial if anything fails."""

    def __init__(self, clock: Callable[[], float] = time.time, explain: bool = False):
        self.clock = clock
        self.machine = Machine()
        self.policy: Message = {}
        self.agents: set[str] = set()
        self.forkable = True
        self._flags: Message = {"explain": True} if explain else {}
        self._log: AuditLog | None = None
        self._pack = Packer().pack
        self._lock = threading.RLock()
        self._busy = False
        self._damaged = False
        self._overdue: deque[tuple[Message, bytes]] = deque()
        self._stopped: Message | None = None
        _cores.add(self)

    def record_to(self, log: AuditLog) -> None:
        self._log = log
        self._flags["audit"] = True
        self.forkable = False
        weakref.finalize(self, log.close).atexit = False

    def ask(self, request: Message) -> Message:
        """Adds the common fields to `request` and returns the response."""
        if self._busy:
            self._stand_back()
        with self._lock:
            if self._stopped:
                return self._stopped
            request["now"] = int(self.clock() * 1000)
            if self._flags:
                request |= self._flags
            if self._busy:
                return self._reentered(request)
            try:
                self._busy = True
                response = self._decide(request)
            except BaseException:
                self._interrupted(request)
                raise
            finally:
                self._busy = False
        if self._log and self._log.fsync:
            try:
                self._log.sync()  # Outside the lock, so that callers share a sync.
            except OSError as error:
                return self._audit_failed(error)
        return response

    def check_running(self) -> None:
        if self._stopped:
            raise denial(self._stopped)

    def close(self) -> None:
        with self._lock:
            self._stop("guard_failed", "the guard is closed")
            if self._log:
                if self._busy:  # A signal handler: the last record may be half written.
                    self._log.fail(OSError("it was closed in mid-request"))
                self._log.close()

    def _stand_back(self) -> None:
        """Waits a little for a free guard before queueing on its lock.

        A queued thread takes the lock before it has the GIL, so the running one must
        queue too, and from then on every request costs a switch of threads.
        """
        for seconds in _PAUSES:
            time.sleep(seconds)
            if not self._busy:
                return

    def _decide(self, request: Message) -> Message:
        try:
            if self._damaged or self._overdue:
                self._recover()
                if self._stopped:
                    return self._stopped
            if self._log:
                self._log.redact(request)
            try:
                packed = self._pack(request)
            except _UNPACKABLE as error:
                reason = f"the request cannot be encoded ({type(error).__name__})"
                return self._refuse(request, "bad_request", reason)
            try:
                return self._send(request, packed)
            except TooLarge:
                return self._refuse(
                    request, "limit", "the request is larger than 8 MiB"
                )
            except Trapped as trap:
                self._damaged = True
                if request["op"] in _MUST_ARRIVE:
                    self._overdue.append((request, packed))
                response = self._refuse(
                    request, "guard_failed", f"the module failed: {trap}"
                )
                self._recover()
                return response
        except OSError as error:
            if not self._log:
                raise
            return self._audit_failed(error)

    def _send(self, request: Message, packed: bytes) -> Message:
        op, log = request["op"], self._log
        if log and log.full:
            log.rotate(self.machine.snapshot())
        response = self.machine.call(packed)
        if log and op not in _UNLOGGED:
            log.decision(request, packed, response)
        if op == "configure" and response["allow"]:
            self.policy = unpackb(packed)["policy"]
        elif op == "register" and response["allow"]:
            self.agents.add(unpackb(packed)["certificate"]["agent_id"])
        return response

    def _refuse(self, request: Message, code: str, reason: str) -> Message:
        response = refusal(code, reason)
        if self._log and request["op"] not in _UNLOGGED:
            self._log.refusal(request, response)
        return response

    def _recover(self) -> None:
        try:
            if self._damaged:
                self.machine.rebuild()
                self._damaged = False
            while self._overdue:
                self._send(*self._overdue[0])
                self._overdue.popleft()
        except (Trapped, TooLarge, LoadError) as error:
            self._stop("guard_failed", f"the module failed for good: {error}")

    def _reentered(self, request: Message) -> Message:
        """A signal handler or finalizer asked while its own thread was in mid-request."""
        self._postpone(request)
        return refusal(
            "guard_failed", "the guard was asked from inside another request"
        )

    def _interrupted(self, request: Message) -> None:
        """An exception such as KeyboardInterrupt cut the request at an unknown point."""
        self._damaged = True
        self._postpone(request)
        if self._log:
            self._audit_failed(OSError("a request was interrupted"))

    def _postpone(self, request: Message) -> None:
        if request["op"] in _MUST_ARRIVE:
            try:
                self._overdue.append((request, packb(request)))
            except _UNPACKABLE:
                pass  # The module would have refused it too.

    def _audit_failed(self, error: OSError) -> Message:
        if self._log:
            self._log.fail(error)
        return self._stop("audit_failed", f"the audit log cannot be written: {error}")

    def _stop(self, code: str, reason: str) -> Message:
        self._stopped = self._stopped or refusal(code, reason)
        return self._stopped

    def _forked(self) -> None:
        """In the child, two copies of one session or log would each miss the other's."""
        self._lock = threading.RLock()
        if self._busy or not self.forkable:
            self._stop(
                "guard_failed",
                "the guard was in use before this process forked: load it in the child",
            )
        if self._log:
            self._log.abandon()


_cores: weakref.WeakSet[Core] = weakref.WeakSet()


def _after_fork() -> None:
    for core in _cores:
        core._forked()


@atexit.register
def _close_logs() -> None:
    for core in list(_cores):
        if core._log:
            core.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
