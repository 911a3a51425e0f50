"""The one path of every request: lock, clock, module, recovery and audit log."""

from __future__ import annotations

import atexit
import os
import time
import weakref
from collections import deque
from collections.abc import Callable
from threading import RLock, get_ident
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
_UNLOGGED = frozenset({"version", "parse", "lookup", "status", "chain"})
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
        self._lock, self._gate = RLock(), RLock()
        self._callers: set[int] = set()  # Threads that hold or await the lock.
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
        if self._stopped:
            return self._stopped
        if not self._callers:
            response = self._take_turn(request)
        elif get_ident() in self._callers:
            with self._lock:
                response = self._enter(request)
        else:
            # A thread that waits on the lock takes it before it has the GIL, which makes
            # the running one wait too, and so on: a thread switch for every request.
            # The gate lets one thread at a time wait there, so no such convoy forms.
            with self._gate:
                response = self._take_turn(request)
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

    def _take_turn(self, request: Message) -> Message:
        caller = get_ident()
        try:
            self._callers.add(caller)
            with self._lock:
                return self._enter(request)
        finally:
            self._callers.discard(caller)

    def _enter(self, request: Message) -> Message:
        if self._stopped:
            return self._stopped
        request["now"] = int(self.clock() * 1000)
        if self._flags:
            request |= self._flags
        if self._busy:
            return self._reentered(request)
        try:
            self._busy = True
            return self._decide(request)
        except BaseException:
            self._interrupted(request)
            raise
        finally:
            self._busy = False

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
        self._lock, self._gate = RLock(), RLock()
        self._callers.clear()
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
