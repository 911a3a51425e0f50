"""Threads in a SqliteSaver that release 247d12c wrote, for the user "ada".

"public" has searched the web, "secret" has read the CRM, and "paused" is
`worker.build("pause")`, interrupted in a subagent after a hand-off.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from . import kit, worker
from .kit import RAN, SECRET, agent, denied, guarded, results

DUMP = Path(__file__).parent / "testdata" / "threads-247d12c.sql"
SALES = agent("sales", "Stored", "Stored", ["web_search"])


@pytest.fixture
def saver():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(DUMP.read_text())
        yield SqliteSaver(connection)


def go_on(app, thread, **more):
    return results(app.invoke(kit.as_input("Go on"), kit.config(thread, **more)))


def test_each_thread_keeps_its_history_level_and_user(guard, saver):
    app = guarded(guard, SALES, saver)
    with denied("conversation_conflict"):
        go_on(app, "secret", user_id="bob")
    assert go_on(app, "public") == ["headlines", "headlines"]
    assert go_on(app, "secret") == [f"deal-{SECRET}", "write_down"]
    assert kit.stored_taint(saver, "secret") == "CONFIDENTIAL"


def test_a_paused_thread_resumes_in_its_chain(guard, saver):
    app = guarded(guard, worker.build("resume"), saver)
    state = app.invoke(Command(resume="approved"), kit.config("paused"))
    _, deal, answer, search = results(state)
    assert (deal, search, RAN) == (f"deal-{SECRET}", "write_down", [])
    assert answer.startswith(f"Done: salary-{SECRET} approved Done: ")
    assert "triage>billing>a>b RESTRICTED" in answer


@pytest.mark.parametrize(
    ("said", "result"), [({}, "untrusted"), ({"trusted": True}, "headlines")]
)
def test_a_policy_with_trust_does_not_take_them_for_trusted(
    make_guard, policy, saver, said, result
):
    policy["tools"]["web_search"]["needs_trust"] = True
    policy["unlabelled"] = said
    assert go_on(guarded(make_guard(), SALES, saver), "public")[-1] == result


def test_a_policy_with_compartments_keeps_their_secrets_apart(
    make_guard, policy, saver
):
    policy["compartments"] = {"unlabelled": {"channels": ["chat"]}}
    app = guarded(make_guard(), SALES, saver)
    with denied("scope"):
        go_on(app, "secret")
    assert go_on(app, "secret", highwater_scope="unlabelled")[-1] == "write_down"
    assert go_on(app, "public")[-1] == "headlines"
