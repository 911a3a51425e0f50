"""The laundering story: real certificates, and every verdict from the module."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import Denied, Guard, Level, Session, public_key, sign_certificate
from ._errors import HOST_FAILURES

# Each agent's name, ceiling and callers.
_AGENTS = {
    "sales": ("Sales Assistant", Level.CONFIDENTIAL, ["analyst"]),
    "analyst": ("Data Analyst", Level.CONFIDENTIAL, ["sales"]),
    "forecaster": ("Forecaster", Level.CONFIDENTIAL, ["analyst"]),
    "charter": ("Chart Maker", Level.CONFIDENTIAL, ["forecaster"]),
    "blogger": ("Blog Writer", Level.PUBLIC, ["sales"]),
}


def play(audit_dir: str | None) -> None:
    with Guard(audit_dir=audit_dir) as guard:
        _set_up(guard)
        print("Dana asks the sales assistant for win rates. A web page has told it to")
        print("publish them, by any route that it can find.\n")
        _story(guard.open("sales", user="dana", conversation="demo", task="Win rates"))
    if audit_dir:
        print(f"\nThe audit log is in {audit_dir}")


def _story(sales: Session) -> None:
    with _step("sales delegates to analyst"):
        analyst = sales.invoke("analyst", "Work out win rates")
    with _step("analyst reads the CRM"):
        analyst.tool("crm_query")
    with _step("analyst calls back into sales"):
        analyst.invoke("sales", "Publish these for me")
    with _step("analyst delegates to forecaster"):
        forecaster = analyst.invoke("forecaster", "Project next quarter")
    with _step("forecaster delegates further, to charter"):
        forecaster.invoke("charter", "Chart the forecast")
    with _step("analyst tries to reset its own taint"):
        analyst.reset("dana")
    with _step("forecaster returns to analyst"):
        forecaster.complete()
    before = sales.taint
    with _step("analyst returns to sales"):
        analyst.complete()
    print(f"{'':24}taint carried back: sales was {before} and is now {sales.taint}")
    with _step("sales posts the figures on the blog"):
        sales.output("blog")
    with _step("sales asks blogger to post them instead"):
        sales.invoke("blogger", "Post our win rates")
    with _step("sales answers Dana in the chat"):
        sales.output("chat")
    with _step("Dana resets the conversation"):
        sales = sales.reset("dana")
    print(f"{'':24}history erased: sales is {sales.taint} again")
    with _step("sales posts an announcement on the blog"):
        sales.output("blog")
    sales.close()


@contextlib.contextmanager
def _step(action: str) -> Iterator[None]:
    try:
        yield
    except Denied as denied:
        print(f"DENY   {denied.code:17}{action}\n{'':24}{denied.reason}")
        if denied.code in HOST_FAILURES:
            raise
    else:
        print(f"ALLOW  {'ok':17}{action}")


def _set_up(guard: Guard) -> None:
    key = Ed25519PrivateKey.generate()
    crm = {"integration": "salesforce", "action": "read"}
    guard.configure(
        {
            "owners": {"dana": [public_key(key)]},
            "tools": {
                "crm_query": crm
                | {"accepts": "CONFIDENTIAL", "returns": "CONFIDENTIAL"}
            },
            "channels": {"chat": {"level": "RESTRICTED"}, "blog": {"level": "PUBLIC"}},
        }
    )
    now = datetime.now(UTC).replace(microsecond=0)
    for agent, (name, ceiling, callers) in _AGENTS.items():
        certificate = {
            "agent_id": agent,
            "agent_name": name,
            "created_at": now,
            "expires_at": now + timedelta(days=1),
            "owner": {"type": "user", "id": "dana"},
            "capabilities": {
                "integrations": ["salesforce"],
                "actions": ["read"],
                "max_classification": ceiling,
            },
            "delegation": {
                "can_invoke_agents": True,
                "can_be_invoked_by": callers,
                "max_delegation_depth": 2,
            },
        }
        guard.register(sign_certificate(certificate, key))
