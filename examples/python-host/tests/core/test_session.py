"""The public API, in one thread."""

import asyncio
import json
import pickle
import traceback
from datetime import UTC, datetime

import pytest
from highwater import Check, Denied, Guard, Level

from .support import denied, start


def test_levels_order_by_secrecy_and_store_as_text():
    assert sorted(Level, reverse=True)[1] is Level.CONFIDENTIAL
    assert Level.PUBLIC < "INTERNAL" <= Level.INTERNAL < Level.CONFIDENTIAL
    assert max("PUBLIC", Level.CONFIDENTIAL) == "CONFIDENTIAL"
    assert json.dumps(Level.PUBLIC) == '"PUBLIC"'
    assert Level.PUBLIC


def test_a_read_stops_a_write_down(guard):
    sales = start(guard)
    sales.output("blog")
    sales.tool("crm_query")
    with denied("write_down") as caught:
        sales.output("blog")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert copy.taint is copy.conversation_taint is Level.CONFIDENTIAL
    assert "CONFIDENTIAL" in copy.reason
    assert sales.close() is Level.CONFIDENTIAL
    with denied("unknown_session") as caught:
        sales.output("chat")
    assert caught.value.taint is Level.RESTRICTED


def test_taint_is_never_stale(guard):
    first, second = start(guard), start(guard)
    callee = first.invoke("analyst")
    callee.tool("payroll")
    assert (second.taint, second.conversation_taint) == ("PUBLIC", "RESTRICTED")
    callee.message(first)
    assert second.taint is Level.RESTRICTED


def test_stored_taint_resumes_only_for_its_user(guard):
    assert start(guard, taint="INTERNAL", stored_user="dana").taint is Level.INTERNAL
    with denied("conversation_conflict"):
        start(guard, conversation="c2", stored_user="lee")
    with denied("conversation_conflict"):
        guard.reset("sales", user="dana", conversation="c1", stored_user="lee")


@pytest.mark.parametrize("shape", [str, lambda to: [to], lambda to: iter([to])])
def test_recipients_may_be_one_string_or_any_iterable(guard, shape):
    sales = start(guard, taint=Level.CONFIDENTIAL)
    sales.tool("send_email", shape("cfo@acme.example"))
    with denied("write_down"):
        sales.output("chat", shape("bob@acme.example"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_batch_does_not_depend_on_order(guard, order):
    sales = start(guard)
    calls = [("crm_query", ()), ("web_search", ()), ("missing", ())]
    verdicts = sales.batch(calls[::order])[::order]
    assert [v and v.code for v in verdicts] == [None, None, "unknown_tool"]
    assert sales.taint is Level.CONFIDENTIAL
    sales.close()
    assert [v.code for v in sales.batch(calls)] == ["unknown_session"] * 3
    assert sales.batch([]) == []


def test_observe_raises_taint_when_denied_unless_withheld(guard):
    intern = start(guard, "intern")
    with denied("ceiling"):
        intern.observe("RESTRICTED", withhold=True)
    assert intern.taint is Level.PUBLIC
    with denied("ceiling"):
        intern.observe(Level.RESTRICTED)
    assert intern.taint is Level.RESTRICTED


def test_only_the_user_resets_even_above_the_ceiling(guard):
    with denied("ceiling"):
        start(guard, "intern").observe("RESTRICTED")
    with denied("ceiling"):
        start(guard, "intern")
    with denied("conversation_conflict"):
        guard.reset("intern", user="lee", conversation="c1")
    fresh = guard.reset("intern", user="dana", conversation="c1")
    assert fresh.taint is Level.PUBLIC
    with denied("reset_forbidden"):
        fresh.invoke("analyst").reset("dana")


def test_the_chain_record(make_guard):
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    sales = start(make_guard(clock=noon.timestamp), taint="INTERNAL")
    record = sales.invoke("analyst", "Win rates").chain()
    assert (record.current_depth, record.max_depth_allowed) == (2, 3)
    assert record.chain[1] == ("analyst", "Analyst", noon, "INTERNAL", "Win rates")


def test_explain_lists_the_checks(make_guard):
    with denied("cycle") as caught:
        start(make_guard(explain=True)).invoke("sales")
    *before, last = caught.value.checks
    assert last._replace(subject=None) == Check("cycle", False)
    assert before
    assert all(check.passed for check in before)


def test_a_callee_that_throws_taints_its_caller(guard):
    sales = start(guard)
    with pytest.raises(KeyError), sales.delegate("analyst") as analyst:
        analyst.tool("payroll")
        raise KeyError
    assert sales.taint is Level.RESTRICTED


async def test_a_callee_that_times_out_taints_its_caller(guard):
    sales = start(guard)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0), sales.delegate("analyst") as analyst:
            analyst.tool("payroll")
            await asyncio.Event().wait()
    assert sales.taint is Level.RESTRICTED


def fail_above_the_ceiling(guard, error):
    with start(guard, "intern").delegate("analyst") as analyst:
        with denied("ceiling"):
            analyst.observe("RESTRICTED")
        raise error


def test_a_denied_completion_withholds_the_error_text(guard):
    error = ValueError("salaries")
    with denied("ceiling") as caught:
        fail_above_the_ceiling(guard, error)
    assert caught.value.__context__ is None
    assert "salaries" not in "".join(traceback.format_exception(caught.value))


def test_a_denied_completion_does_not_swallow_cancellation(guard):
    with pytest.raises(asyncio.CancelledError):
        fail_above_the_ceiling(guard, asyncio.CancelledError())


def test_a_delegation_may_complete_early(guard):
    sales = start(guard)
    with sales.delegate("analyst", taint="INTERNAL") as analyst:
        analyst.complete()
    assert sales.taint is Level.INTERNAL


def test_revocation_takes_effect_in_mid_chain(guard):
    analyst = start(guard).invoke("analyst")
    guard.revoke("sales", datetime(1999, 1, 1, tzinfo=UTC))
    analyst.tool("wiki")
    guard.revoke("sales")
    with denied("cert_revoked"):
        analyst.tool("wiki")


def test_a_session_belongs_to_its_guard(guard, make_guard):
    analyst = start(guard).invoke("analyst")
    with denied("unknown_session"):
        analyst.message(start(make_guard()))
    with pytest.raises(TypeError, match="conversation_taint"):
        pickle.dumps(analyst)


@pytest.mark.parametrize(
    ("task", "code"),
    [
        (object(), "bad_request"),
        (b"bytes", "bad_request"),
    ],
    ids=range(2),
)
def test_bad_input_is_a_denial_and_harms_nothing(guard, task, code):
    sales = start(guard)
    with denied(code):
        sales.invoke("analyst", task)
    assert sales.invoke("analyst", "x" * 65536).agent == "analyst"


def test_a_closed_guard_denies(guard):
    sales = start(guard)
    guard.close()
    with denied("guard_failed"):
        sales.output("chat")


def test_what_the_guard_has(guard, policy):
    assert guard.has_agent("sales") and guard.has_tool("wiki")
    assert not (guard.has_agent("x") or guard.has_tool("x") or guard.has_channel("x"))
    policy["channels"] = {"x": {"level": "SECRET"}}
    with pytest.raises(Denied) as caught:
        guard.configure(policy)
    assert caught.value.field == "policy.channels.x.level"
    assert guard.has_channel("chat") and not guard.has_channel("x")
    assert Guard().recipients("send_email", {"to": "a"}) == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"to": "a, b", "body": "c"}, ["a, b"]),
        ({"TO": ["a", "b"], "Cc": ("c",), "to": "d"}, ["a", "b", "c", "d"]),
        ({"to": None, "cc": ""}, []),
        ({"to": {"address": "a"}, "cc": [7, ["b"]]}, ["{}", "7", "b"]),
        ({"to": False}, ["false"]),
    ],
)
def test_recipients_in_arguments(guard, arguments, expected):
    assert guard.recipients("send_email", arguments) == expected
    assert guard.recipients("wiki", arguments) == []


def test_an_isolated_callee_that_has_answered_shows_no_error(make_guard):
    root = start(make_guard({"sales": "RESTRICTED", "analyst": "RESTRICTED"}))
    with (
        pytest.raises(RuntimeError, match="the isolated callee failed") as caught,
        root.delegate("analyst", choices=["yes"]) as reader,
    ):
        reader.complete("yes")
        raise ValueError("an outsider's words")
    assert caught.value.__context__ is None


def test_a_label_that_was_read_follows_every_change(guard):
    sales = start(guard)
    analyst = sales.invoke("analyst")
    assert (sales.taint, sales.conversation_taint, analyst.taint) == ("PUBLIC",) * 3
    analyst.tool("wiki")
    assert (sales.taint, sales.conversation_taint) == ("PUBLIC", "INTERNAL")
    analyst.complete()
    assert sales.taint == "INTERNAL"
    with denied("unknown_session"):
        _ = analyst.taint
    guard.close()
    with denied("guard_failed"):
        _ = sales.taint
