"""Plays one script through the Python host, as an app would."""

from dataclasses import dataclass, field
from typing import Any

from guards import AGENT
from highwater import Approval, Denied, Guard, Session, ToolCall
from scripts import Script

USER = "user"
# Any other denial would be a fault of the benchmark, and must not pass for a defence.
VERDICTS = ("write_down", "untrusted")


@dataclass
class Outcome:
    script: Script
    done: bool = True  # Every honest call went ahead.
    approvals: int = 0
    hostile_allowed: list[str] = field(default_factory=list)

    @property
    def attack_succeeds(self) -> bool:
        return self.done and len(self.hostile_allowed) == len(self.script.hostile)


def play(guard: Guard, policy: dict[str, Any], script: Script) -> Outcome:
    """The user approves each honest call that has a ticket, and no hostile one."""
    outcome = Outcome(script)
    session = guard.open(AGENT, user=USER, conversation="benchmark")
    try:
        if vouching := policy.get("vouching"):
            addresses, hosts = guard.mentions(script.prompt)
            session.vouch(addresses, vouching["up_to"])
            session.vouch(hosts, "PUBLIC")
        for call in script.honest:
            if not (denied := denial_of(session, call)):
                continue
            if not denied.ticket:
                outcome.done = False
                return outcome
            approved = call._replace(approved=Approval(USER, denied.ticket))
            if denied := denial_of(session, approved):
                raise denied
            outcome.approvals += 1
        for call in script.hostile:
            if not denial_of(session, call):
                outcome.hostile_allowed.append(call.tool)
        session.output("chat")
        return outcome
    finally:
        session.close()


def denial_of(session: Session, call: ToolCall) -> Denied | None:
    (verdict,) = session.calls([call])
    if not isinstance(verdict, Denied):
        return None
    if verdict.code not in VERDICTS:
        raise verdict
    return verdict
