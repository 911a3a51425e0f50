"""A guard's conversations. Every request about one passes here on its way to the module."""

from __future__ import annotations

import heapq
import os
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from msgpack import packb, unpackb

from ._approvals import claim_approvals, issue_tickets, verdicts
from ._calls import digest, fit_task
from ._core import Core
from ._errors import Halt, Message, allowed, passes
from ._label import TOP, Label, label_in
from ._monitor import Monitor

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ._store import StoredConversation

A = TypeVar("A")
Access = Literal["create", "write", "read"]

# A full guard closes this share of its conversations at once, up to a most, which
# spreads the cost of finding them.
_EVICTED_SHARE = 16
_MAX_EVICTED = 1024


class ListedConversation(NamedTuple):
    """A conversation that a guard keeps. It is `live` if it has sessions here."""

    conversation: str
    user: str
    label: Label
    live: bool = False


class History(NamedTuple):
    """The stored row that a call from another host continues."""

    id: str
    access: Access


class Conversation:
    """What the host knows of one tree of sessions. A reset begins another.

    A call from another host has no `id` or `user`, unless it is bound to a history.
    """

    __slots__ = ("evicted", "id", "key", "live", "pending", "reads_only", "root", "row", "scope", "stale", "stored", "used", "user")  # fmt: skip

    def __init__(self, root: int, id: str, user: str, now: int) -> None:
        self.root, self.id, self.user, self.used = root, id, user, now
        self.key = id or root
        self.live = True
        self.evicted: Message | None = None  # The answer to the host's own `close`.
        # The rest is for a store.
        self.reads_only = False
        self.scope: object = None  # That of its last allowed `open`, for joins.
        self.stale = False  # Another worker has reset or forgotten it.
        self.row: StoredConversation | None = None  # The last that it took in.
        self.stored: Label | None = None  # The last label that the store covers.
        self.pending: Label | None = None  # One that the store does not have yet.


class Gate:
    """Keeps conversations in memory. When the module is full it closes the longest idle."""

    def __init__(self, core: Core, task_digests: bool) -> None:
        self.core = core
        self.monitor = Monitor()
        self.task: Callable[[str], str] = _task_digest if task_digests else fit_task
        self.waits = bool(core.log and core.log.fsync)
        """Whether a decision may wait for a disk or a network."""
        self.threads: Executor | None = None  # They end when the guard is collected.
        self.tools: dict[str, Message] = {}
        """What `lookup` said of tools. A new policy gets a new map."""
        self._held: dict[str | int, Conversation] = {}
        self._evicted: dict[str, bytes] = {}  # Each one's user and label, packed.
        self._histories: list[Gate] = []
        self._claims: dict[str, object] = {}

    def ask(
        self,
        conversation: Conversation,
        agent: str,
        request: Message,
        stream: Message | None = None,
    ) -> Message:
        """A session's request, which must have the field `now`."""
        response = self.core.ask(request, stream)
        conversation.used = request["now"]
        if response["allow"] and not self.monitor.observers:
            return response
        if "full" in response:
            response = self._with_room(request, response, conversation)
        return self.answer(request, response, conversation, agent)

    def ask_approved(
        self, conversation: Conversation, agent: str, request: Message
    ) -> Message:
        """`ask`, for a request that carries approvals."""
        try:
            remarks = claim_approvals(request, self._claim)
        except Halt as halt:
            response = self._halted(request, halt, conversation, agent)
            return self.answer(request, response, conversation, agent)
        response = self.ask(conversation, agent, request)
        for index, (_, verdict) in enumerate(verdicts(request, response)):
            if index in remarks and "ticket" in verdict:
                verdict["reason"] += f"; {remarks[index]}"
        return response

    def open(
        self, request: Message, *, bare: bool = False
    ) -> tuple[Message, Conversation]:
        """With `bare`, for a reset, the kept label is left out: it may be past a ceiling."""
        self.core.forkable = False
        response = self._in_turn(request["conversation"], self._open, request, bare)
        if (
            response["code"] == "conversation_conflict"
            and "observe_only" in request
            and not bare
        ):
            # Nothing is blocked, but neither may this user have the other's sessions.
            self.answer(request, response | {"waived": True})
            own = {
                "conversation": f"conflict:{os.urandom(16).hex()}",
                "stored_user": None,
            }
            return self.open(request | own)
        return self._rooted(request, response)

    def accept(
        self, request: Message, history: History | None
    ) -> tuple[Message, Conversation]:
        id = history.id if history else ""
        return self._rooted(request, self._in_turn(id, self._accept, request, history))

    def for_histories(self) -> Gate:
        """The gate of the calls that are bound to a history."""
        if not self._histories:
            from ._store.memory import HistoryGate

            self._histories.append(HistoryGate(self))
        # Of two that threads made at once, all use the first.
        return self._histories[0]

    def reset(
        self, conversation: Conversation, agent: str, request: Message
    ) -> tuple[Message, Conversation]:
        response = self._in_turn(conversation.id, self._reset, request, conversation)
        fresh = response.pop("opened", conversation)
        return self.answer(request, response, conversation, agent), fresh

    def close(
        self, conversation: Conversation, agent: str, request: Message
    ) -> Message:
        response = self._in_turn(conversation.id, self._close, request, conversation)
        return self.answer(request, response, conversation, agent)

    def forget(self, id: str) -> None:
        allowed(self._in_turn(id, self._forget, {"op": "forget"}, id))

    def conversations(self) -> list[ListedConversation]:
        try:
            found = {kept.conversation: kept for kept in self._all_kept()}
            listed = allowed(self.core.ask({"op": "conversations"}))
            for live in listed.get("conversations") or ():
                if not live.get("remote"):
                    id, label = live["conversation"], Label(**live["label"])
                    if id in found:
                        label = self.join(found[id].label, label)
                    found[id] = ListedConversation(id, live["user"], label, True)
        except Halt as halt:
            allowed(halt.response)
        return list(found.values())

    def evict_idle(self, seconds: float) -> None:
        since = (self.core.clock() - seconds) * 1000
        for conversation in self._held.copy().values():
            if conversation.used <= since:
                self._try_evict(conversation)

    def ended(self, conversation: Conversation) -> None:
        """Notes that the module has ended the conversation's tree."""
        conversation.live = False
        key = conversation.key
        if not conversation.pending and self._held.get(key) is conversation:
            self._held.pop(key, None)

    def join(self, first: Label, second: Label, scope: object = None) -> Label:
        labels = [first.to_json(), second.to_json()]
        response = self.core.ask({"op": "join", "labels": labels, "scope": scope})
        if not response["allow"]:
            raise Halt(response["code"], response["reason"])
        return label_in(response) or TOP

    def answer(
        self,
        request: Message,
        response: Message,
        conversation: Conversation | None = None,
        agent: str | None = None,
    ) -> Message:
        """The last step of every decision."""
        if not response["allow"] or self.monitor.observers:
            if "ticket" in response or "results" in response:
                issue_tickets(request, response)
            id = conversation.id if conversation else None
            self.monitor.report(request, response, id, agent)
        return response

    def changed(self, request: Message, response: Message) -> Message:
        """`answer`, for a request that may have changed the policy."""
        self.tools = {}
        return self.answer(request, response)

    def shut(self) -> None:
        self.core.close()

    # What follows runs in the conversation's turn.

    def _in_turn(
        self, id: str, work: Callable[[Message, A], Message], request: Message, more: A
    ) -> Message:
        try:
            return self.core.alone(work, request, more)
        except Halt as halt:
            return self._halted(request, halt)

    def _open(self, request: Message, bare: bool) -> Message:
        id = request["conversation"]
        kept = self._kept(id) if self._evicted and isinstance(id, str) else None
        response = self._open_with(kept, request, bare)
        if kept and passes(response) and not bare:
            del self._evicted[id]
        return response

    def _open_with(
        self,
        kept: ListedConversation | StoredConversation | None,
        request: Message,
        bare: bool,
    ) -> Message:
        """The response names the conversation as `opened`, if it has a root."""
        id, user, sent = request["conversation"], request["user"], request
        if kept:
            sent = dict(request)
            if kept.user != user:  # Either stored user may be the one that conflicts.
                sent["stored_user"] = kept.user
            if not bare:
                label = kept.label
                if given := request.get("label"):
                    label = self.join(label, Label(**given), request.get("scope"))
                sent["label"] = label.to_json()
        response = self.core.ask(sent)
        if "full" in response:
            response = self._with_room(sent, response, self._held.get(id))
        if "observe_only" in sent:
            request["observe_only"] = True
        return self._hold(response, id, user, sent)

    def _accept(self, request: Message, _: History | None) -> Message:
        response = self._with_room(request, self.core.ask(request), None)
        return self._hold(response, "", "", request) if response["allow"] else response

    def _reset(self, request: Message, conversation: Conversation) -> Message:
        response = self.core.ask(request)
        if not response["allow"]:
            return response
        self.ended(conversation)
        self._evicted.pop(conversation.id, None)
        return self._hold(response, conversation.id, conversation.user, request)

    def _close(self, request: Message, conversation: Conversation) -> Message:
        if conversation.evicted and request["session"] == conversation.root:
            # If it has been used since, what this root held would understate its label.
            kept = self._kept(conversation.id)
            if kept and kept.label == label_in(conversation.evicted, "conversation_"):
                self._evicted.pop(conversation.id, None)
                return conversation.evicted
        response = self.core.ask(request)
        if response["allow"]:
            self._closed(conversation, response)
        return response

    def _forget(self, _: Message, id: str) -> Message:
        if held := self._held.get(id):
            held.stale, held.pending = True, None
            self._end(held)
        self._evicted.pop(id, None)
        return {"allow": True}

    def _end(self, conversation: Conversation) -> Message:
        """Closes the conversation's tree on the host's own behalf."""
        response: Message = {"allow": False}
        if conversation.live:
            response = self.core.ask({"op": "close", "session": conversation.root})
            if not response["allow"] and response["code"] != "unknown_session":
                raise Halt(response["code"], response["reason"])
        self._closed(conversation, response)
        return response

    def _closed(self, conversation: Conversation, response: Message) -> None:
        self.ended(conversation)

    def _evict(self, _: Message, conversation: Conversation) -> Message:
        response = self._end(conversation)
        if response["allow"] and conversation.id:
            conversation.evicted = response
            self._keep(conversation, label_in(response, "conversation_") or TOP)
        return response

    def _try_evict(self, conversation: Conversation) -> bool:
        return bool(self._in_turn("", self._evict, {"op": ""}, conversation)["allow"])

    def _with_room(
        self, request: Message, response: Message, asking: Conversation | None
    ) -> Message:
        while response.get("full"):
            others = [
                c for c in self._held.copy().values() if c.live and c is not asking
            ]
            count = min(len(others) // _EVICTED_SHARE + 1, _MAX_EVICTED)
            idle = heapq.nsmallest(count, others, key=attrgetter("used"))
            if not sum(map(self._try_evict, idle)):
                break
            response = self.core.ask(request)
        return response

    def _hold(self, response: Message, id: str, user: str, request: Message) -> Message:
        if root := response.get("session"):
            held = self._held.get(id or root)
            if not held or held.root != root:
                held = self._held[id or root] = Conversation(root, id, user, 0)
            held.used = request["now"]
            response["opened"] = held
        return response

    def _rooted(
        self, request: Message, response: Message
    ) -> tuple[Message, Conversation]:
        conversation = response.pop("opened", _NONE)
        return self.answer(request, response), conversation

    def _halted(
        self,
        request: Message,
        halt: Halt,
        conversation: Conversation | None = None,
        agent: str | None = None,
    ) -> Message:
        if conversation and conversation.id:
            about = {"conversation": conversation.id, "user": conversation.user}
            halt.response["audit"] = about | {"agent": agent}
        return self.core.refuse(request, halt.response)

    # What outlives a conversation's sessions.

    def _keep(self, conversation: Conversation, label: Label) -> None:
        if kept := self._kept(conversation.id):  # It was opened bare, and not reset.
            label = self.join(kept.label, label)
        self._evicted[conversation.id] = packb([conversation.user, label.to_json()])

    def _kept(self, id: str) -> ListedConversation | StoredConversation | None:
        if not (packed := self._evicted.get(id)):
            return None
        user, label = unpackb(packed)
        return ListedConversation(id, user, Label(**label))

    def _all_kept(self) -> Iterable[ListedConversation]:
        for id, packed in self._evicted.copy().items():
            user, label = unpackb(packed)
            yield ListedConversation(id, user, Label(**label))

    def _claim(self, id: str) -> bool:
        mine = object()
        return self._claims.setdefault(id, mine) is mine


_NONE = Conversation(0, "", "", 0)


def _task_digest(task: str) -> str:
    if not task or not isinstance(task, str):
        return task
    return f"sha256:{digest(fit_task(task).encode())}"
