"""The guard: its policy, certificates and conversations."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from ._core import Core
from ._errors import Message, allowed, denial
from ._level import Level
from ._recipients import recipients_in
from ._remote import HostKey, IncomingCall, digest
from ._session import Session

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Options(TypedDict, total=False):
    audit_dir: str | os.PathLike[str] | None
    audit_key: Ed25519PrivateKey | None
    audit_fsync: bool
    audit_task_digests: bool
    audit_segment_bytes: int
    host_key: Ed25519PrivateKey | None
    observe_only: bool
    explain: bool
    clock: Callable[[], float]


class Guard:
    """One instance of the module. Make one for a process, and share it between threads.

    Args:
        audit_dir: Where to log every decision before its caller gets the answer.
        audit_key: Signs the log's checkpoints, in place of a key kept beside the log.
        audit_fsync: Have each record on the disk before the answer.
        audit_task_digests: Log the SHA-256 of each task in place of its text.
        audit_segment_bytes: The size at which the log starts a new file.
        host_key: Signs envelopes and receipts, for calls between hosts.
        observe_only: Log denials without enforcing them.
        explain: Fill `Denied.checks`.
        clock: Returns Unix seconds.
    """

    def __init__(
        self,
        *,
        audit_dir: str | os.PathLike[str] | None = None,
        audit_key: Ed25519PrivateKey | None = None,
        audit_fsync: bool = False,
        audit_task_digests: bool = False,
        audit_segment_bytes: int = 64 << 20,
        host_key: Ed25519PrivateKey | None = None,
        observe_only: bool = False,
        explain: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if audit_dir is None and (audit_key or audit_fsync or audit_task_digests):
            raise ValueError("the audit options need audit_dir")
        core = self._core = Core(clock, explain)
        core.forkable = host_key is None  # A copy would accept an envelope again.
        self._key = HostKey(host_key)
        self._session_type = Session
        # Each optional part is imported on demand, to keep start-up short.
        if observe_only:
            from ._observe_only import ObservedSession, announce

            self._session_type = ObservedSession
            announce()
        if audit_dir is not None:
            from ._audit import AuditLog

            core.record_to(
                AuditLog(
                    Path(audit_dir).absolute(),
                    module=core.machine.instance.sha256,
                    clock=clock,
                    key=audit_key,
                    fsync=audit_fsync,
                    task_digests=audit_task_digests,
                    segment_bytes=audit_segment_bytes,
                    observe_only=observe_only,
                )
            )

    @classmethod
    def load(cls, project: str | os.PathLike[str], **options: Unpack[_Options]) -> Self:
        """A guard with a project's policy, revocations and certificates.

        Takes the options of `Guard`. Raises LoadError, which names the file at fault.
        """
        from ._project import load_project

        guard = cls(**options)
        try:
            load_project(guard, Path(project))
        except BaseException:
            guard.close()
            raise
        return guard

    @property
    def observe_only(self) -> bool:
        """Whether denials are logged without being enforced."""
        return self._session_type is not Session

    def configure(self, policy: Mapping[str, Any]) -> None:
        """Replaces the policy. Sessions keep their taint."""
        allowed(self._core.ask({"op": "configure", "policy": dict(policy)}))

    def register(self, certificate: Mapping[str, Any]) -> None:
        """Makes a signed certificate its agent's current one."""
        allowed(self._core.ask({"op": "register", "certificate": dict(certificate)}))

    def revoke(self, agent: str, through: datetime | None = None) -> None:
        """Kills the agent's certificates created up to `through` (aware), or so far."""
        request: Message = {"op": "revoke", "agent": agent}
        if through is not None:
            request["through"] = (through - _EPOCH) // timedelta(milliseconds=1)
        allowed(self._core.ask(request))

    def open(
        self,
        agent: str,
        *,
        user: str,
        conversation: str,
        task: str = "",
        taint: Level | str | None = None,
        stored_user: str | None = None,
    ) -> Session:
        """The conversation's root session: the live one, or else a new one.

        To resume stored history, pass the `taint` and the user stored with it.
        """
        response = self._open(
            agent, user, conversation, task=task, taint=taint, stored_user=stored_user
        )
        if not response["allow"]:
            if not self.observe_only:
                raise denial(response)
            from ._observe_only import open_anyway

            return open_anyway(self._core, self._key, response, agent, taint)
        return self._session_type(self._core, self._key, response["session"], agent)

    def reset(
        self,
        agent: str,
        *,
        user: str,
        conversation: str,
        stored_user: str | None = None,
    ) -> Session:
        """`Session.reset`, also for a conversation that is too tainted to open."""
        response = self._open(agent, user, conversation, stored_user=stored_user)
        if "session" not in response or response["code"] == "conversation_conflict":
            raise denial(response)
        root = self._session_type(self._core, self._key, response["session"], agent)
        return root.reset(user)

    def accept(
        self,
        agent: str,
        envelope: str | None,
        payload: bytes,
        task: str = "",
        taint: Level | str | None = None,
    ) -> IncomingCall:
        """Asks to serve a call from another host. If denied, return `Denied.receipt`.

        Sleeps, for at most the allowed skew, if the caller's clock is ahead.
        """
        request = self._acceptance(agent, envelope, payload, task, taint)
        response = self._core.ask(dict(request))
        if "retry_at" in response:
            time.sleep(self._seconds_until(response["retry_at"]))
            response = self._core.ask(request)
        return self._incoming(agent, response)

    async def accept_async(
        self,
        agent: str,
        envelope: str | None,
        payload: bytes,
        task: str = "",
        taint: Level | str | None = None,
    ) -> IncomingCall:
        """`accept`, without blocking the event loop while it waits."""
        import asyncio

        request = self._acceptance(agent, envelope, payload, task, taint)
        response = self._core.ask(dict(request))
        if "retry_at" in response:
            await asyncio.sleep(self._seconds_until(response["retry_at"]))
            response = self._core.ask(request)
        return self._incoming(agent, response)

    def recipients(self, tool: str, arguments: Mapping[str, object]) -> list[str]:
        """The recipients in a call's arguments, by the tool's `recipient_args`."""
        listed = self._section("tools").get(tool) or {}
        return recipients_in(arguments, listed.get("recipient_args") or ())

    def has_agent(self, agent: str) -> bool:
        """Whether a certificate has been registered for the agent."""
        return agent in self._core.agents

    def has_tool(self, name: str) -> bool:
        """Whether the policy lists the tool."""
        return name in self._section("tools")

    def has_channel(self, name: str) -> bool:
        """Whether the policy lists the channel."""
        return name in self._section("channels")

    def close(self) -> None:
        """Seals the audit log. Every later request is denied."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _section(self, name: str) -> Message:
        return self._core.policy.get(name) or {}

    def _open(
        self, agent: str, user: str, conversation: str, **more: object
    ) -> Message:
        self._core.forkable = False
        request = {
            "op": "open",
            "agent": agent,
            "user": user,
            "conversation": conversation,
        }
        return self._core.ask(
            request | {k: v for k, v in more.items() if v is not None}
        )

    def _acceptance(
        self,
        agent: str,
        envelope: str | None,
        payload: bytes,
        task: str,
        taint: Level | str | None,
    ) -> Message:
        return {
            "op": "accept",
            "agent": agent,
            "key": self._key.public,
            "digest": digest(payload),
            "envelope": envelope or None,
            "task": task,
            "taint": taint,
        }

    def _seconds_until(self, milliseconds: int) -> float:
        return max((milliseconds + 1) / 1000 - self._core.clock(), 0)

    def _incoming(self, agent: str, response: Message) -> IncomingCall:
        if not response["allow"]:
            raise self._key.refusal(response)
        # Enforced even in observe-only mode: the data is another host's.
        return IncomingCall(Session(self._core, self._key, response["session"], agent))
