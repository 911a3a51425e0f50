import pytest
from highwater import Level

from .support import denied, records, start, wreck


@pytest.fixture
def guard(make_guard):
    return make_guard(observe_only=True)


def test_it_is_loud_and_the_log_says_so(make_guard, tmp_path, caplog):
    guard = make_guard(observe_only=True, audit_dir=tmp_path)
    assert guard.observe_only
    assert "OBSERVE-ONLY MODE" in caplog.text
    start(guard, taint="INTERNAL").output("blog")
    assert "NOT ENFORCED" in caplog.messages[-1]
    assert "write_down" in caplog.messages[-1]
    log = records(tmp_path)
    assert log[0]["observe_only"] is True
    assert log[-1]["response"]["code"] == "write_down"


def test_names_stay_text_in_the_warning(guard, caplog):
    start(guard).tool("evil\n\x1b[2J")
    assert caplog.messages[-1].isprintable()


@pytest.mark.parametrize(
    "read",
    [
        lambda session: session.tool("payroll"),
        lambda session: session.batch([("wiki", ()), ("payroll", ())]),
        lambda session: session.observe("RESTRICTED", withhold=True),
        lambda session: session.invoke("analyst", taint="RESTRICTED").complete(),
    ],
)
@pytest.mark.parametrize("agent", ["intern", "stranger"])
def test_a_read_that_goes_ahead_still_taints(guard, agent, read):
    session = start(guard, agent)
    assert not any(read(session) or ())
    assert session.taint is session.conversation_taint is Level.RESTRICTED
    assert session.close() is Level.RESTRICTED


def test_a_denied_message_or_completion_goes_ahead(guard):
    intern = start(guard, "intern")
    with intern.delegate("analyst") as analyst:
        analyst.observe("CONFIDENTIAL")
        analyst.message(intern)
        assert intern.taint is Level.CONFIDENTIAL
        analyst.observe("RESTRICTED")
    assert start(guard, "intern").taint is Level.RESTRICTED


def test_a_denied_callee_has_a_chain(guard):
    record = start(guard).invoke("stranger").chain()
    assert [link.agent_id for link in record.chain] == ["sales", "stranger"]


def test_a_denied_callee_has_none_of_the_roots_powers(guard):
    sales = start(guard)
    callee = sales.invoke("stranger")
    callee.tool("payroll")
    with denied("reset_forbidden"):
        callee.reset("dana")
    with denied("not_allowed"):
        callee.close()
    callee.complete()
    assert sales.taint is Level.RESTRICTED


def test_resets_and_failures_are_never_waved_through(guard):
    sales, stranger = start(guard), start(guard, "stranger", "c2")
    with denied("reset_forbidden"):
        sales.reset("lee")
    with denied("reset_forbidden"):
        stranger.reset("lee")
    wreck(guard)
    with denied("guard_failed"):
        sales.output("chat")
    guard.close()
    assert sales.batch([("wiki", ())])[0].code == "guard_failed"
    with denied("guard_failed"):
        stranger.tool("wiki")
    with denied("guard_failed"):
        start(guard)
