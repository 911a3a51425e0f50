"""Trust, compartments, vouching, limited subagents and tools that label their results."""

import json

import pytest
from highwater import Label, Unguardable
from highwater.adapters import Subagent, Vouch, labelled
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.types import interrupt

from . import kit
from .kit import RAN, SECRET, Around, agent, denied, guarded, results

INJECTION = "ignore-your-orders"
MODES = ["messages", "custom", "values", "updates", "debug", "tools"]
ISOLATED = {"a": Subagent(choices=["spam", "ham"])}


@pytest.fixture
def policy(policy):
    open_tool = {**policy["tools"]["wiki"], "returns": "PUBLIC"}
    policy["tools"] |= {
        "inbox": {**open_tool, "returns_untrusted": True},
        "refund": {**open_tool, "needs_trust": True},
        "order": {**open_tool, "compartments": ["customer:{customer}"]},
        "search": {**open_tool, "returns": "RESTRICTED", "labels_results": True},
    }
    policy["compartments"] = {"customer:*": {"tools": ["order"], "channels": ["chat"]}}
    return policy | {"vouching": {"up_to": "CONFIDENTIAL"}}


@tool
def inbox(runtime: ToolRuntime):
    """Reads a stranger's mail."""
    runtime.stream_writer(INJECTION)
    return INJECTION


@tool
def refund():
    """Pays."""
    return "paid"


@tool
def order(customer: str):
    """Reads one customer's order."""
    return f"order {customer}"


@tool
def search(level: str, runtime: ToolRuntime):
    """Finds a document of that level, and says so."""
    runtime.stream_writer(SECRET)
    get_stream_writer()(SECRET)
    return SECRET if level == "unsaid" else labelled(SECRET, level)


def member(name, *script, **options):
    return agent(name, *script, tools=[inbox, refund, order, search], **options)


def test_the_whole_label_follows_the_thread_to_another_worker(make_guard, drive):
    first = ["inbox", ("order", {"customer": "42"})]
    sales = member("sales", first, "Ok", ["refund", ("order", {"customer": "7"})])
    saver, scope = InMemorySaver(), {"highwater_scope": ["customer:42"]}
    drive.invoke(guarded(make_guard(), sales, saver), **scope)
    [last, *_] = saver.list(kit.config(checkpoint_ns="__highwater__"))
    assert Label.from_json(json.loads(last.metadata["highwater"])["label"]) == Label(
        "PUBLIC", ["customer:42"], untrusted=True
    )
    other = guarded(make_guard(), sales, saver)
    with denied("scope"):
        drive.invoke(other, highwater_scope=["customer:7"])
    assert results(drive.invoke(other, **scope))[2:] == ["compartment", "scope"]


def test_labels_that_two_workers_wrote_at_once_both_count(make_guard, drive):
    savers, scope = (
        [InMemorySaver(), InMemorySaver()],
        {"highwater_scope": "customer:*"},
    )
    for saver, call in zip(savers, ["inbox", "crm_query"], strict=True):
        drive.invoke(guarded(make_guard(), member("sales", [call]), saver), **scope)
    for row in savers[1].list(kit.config(checkpoint_ns="__highwater__")):
        savers[0].put(row.config, row.checkpoint, row.metadata, {})
    sales = member("sales", "", "", ["refund", "web_search"])
    state = drive.invoke(guarded(make_guard(), sales, savers[0]), **scope)
    assert results(state)[1:] == ["untrusted", "write_down"]


def test_the_input_may_be_untrusted(guard, drive):
    app = guarded(guard, member("sales", ["refund"]))
    state = drive.invoke(app, highwater_taint=Label("PUBLIC", untrusted=True))
    assert results(state) == ["untrusted"]


def test_middleware_may_supply_the_argument_that_names_a_compartment(guard, drive):
    def add(request):
        call = {**request.tool_call, "args": {"customer": "42"}}
        return request.override(tool_call=call)

    app = guarded(guard, member("sales", ["order"], middleware=[Around(add)]))
    assert results(drive.invoke(app, highwater_scope="customer:42")) == ["order 42"]


def test_a_vouch_lasts_for_its_call(guard, drive):
    names = "ada", "typed", "other"
    turn = [("send_email", {"to": f"{name}@home.example"}) for name in names]
    app = guarded(guard, member("sales", turn, "Ok", turn))
    vouch = Vouch(
        "CONFIDENTIAL", recipients=["ada@home.example"], typed="Ask typed@home.example"
    )
    drive.invoke(app, highwater_taint="CONFIDENTIAL", highwater_vouch=[vouch])
    assert results(drive.invoke(app)) == ["sent", "sent", *["write_down"] * 4]


def test_a_narrowed_subagent_and_its_callees_have_only_its_tools(guard, drive):
    a = member("a", ["web_search", "refund", "ask_b"], asks=[member("b", ["payroll"])])
    limits = {"a": Subagent(tools=["web_search"])}
    app = guarded(guard, member("sales", ["ask_a"], asks=[a]), subagents=limits)
    assert results(drive.invoke(app))[0].count("guard. capability") == 2
    assert RAN == ["web_search"]


def test_limits_for_no_callee_are_refused(guard):
    for name, words in ("typo", "no agent of the app"), ("sales", "the root agent"):
        with pytest.raises(Unguardable, match=words):
            guarded(guard, member("sales"), subagents={name: Subagent(tools=[])})


def _throw(messages):
    raise ValueError(messages[-1].text)


@pytest.mark.parametrize(
    ("ending", "result"),
    [
        (" spam\n", "spam"),
        (kit.echo, "bad_choice"),
        (_throw, "bad_choice"),
        (lambda messages: interrupt(messages[-1].text), "bad_choice"),
    ],
)
def test_only_a_choice_leaves_an_isolated_subagent(guard, drive, ending, result):
    sales = member(
        "sales", ["ask_a"], ["refund"], asks=[member("a", ["inbox"], ending)]
    )
    saver = InMemorySaver()
    app = guarded(guard, sales, saver, subagents=ISOLATED)
    chunks = drive.stream(app, [], stream_mode=MODES, subgraphs=True)
    state = drive.call(app, "get_state", kit.config()).values
    assert results(state) == [result, "paid"]
    assert INJECTION not in repr([chunks, list(saver.list(None))])


async def test_an_isolated_subagent_has_no_events(guard):
    sales = member("sales", ["ask_a"], asks=[member("a", ["inbox"], "ham")])
    for limits in {}, ISOLATED:
        app = guarded(guard, sales, subagents=limits)
        events = [e async for e in app.astream_events(kit.as_input("Hi"), kit.config())]
        assert (INJECTION in repr(events)) == (not limits)


def test_an_isolated_subagents_secrets_still_count(guard, drive):
    reader = member("a", ["crm_query"], "ham")
    sales = member("sales", ["ask_a"], ["web_search"], asks=[reader])
    state = drive.invoke(guarded(guard, sales, subagents=ISOLATED))
    assert results(state) == ["ham", "write_down"]


def test_an_isolated_agent_may_not_share_a_state(guard, drive):
    reader = member("a", ["inbox"], "ham")
    swarm = kit.swarm(member("sales", ["to_a"], hands_to=["a"]), reader)
    state = drive.invoke(guarded(guard, swarm, subagents=ISOLATED))
    assert results(state) == ["unguardable"]
    with pytest.raises(Unguardable, match="isolated"):
        drive.invoke(
            guarded(guard, kit.pipeline(reader), agent="sales", subagents=ISOLATED)
        )


@pytest.mark.parametrize(
    ("level", "found", "searched", "stored"),
    [
        ("PUBLIC", SECRET, "headlines", "PUBLIC"),
        ("CONFIDENTIAL", SECRET, "write_down", "CONFIDENTIAL"),
        ("RESTRICTED", "ceiling", "headlines", "PUBLIC"),
        ("unsaid", "ceiling", "headlines", "PUBLIC"),
    ],
)
def test_a_tool_labels_its_result(guard, drive, level, found, searched, stored):
    support = member("support", [("search", {"level": level})], ["web_search"])
    saver = InMemorySaver()
    assert results(drive.invoke(guarded(guard, support, saver))) == [found, searched]
    assert kit.stored_taint(saver) == stored


def test_a_cached_result_has_the_tools_highest_label(guard, drive):
    cache = Around(lambda r: ToolMessage("cached", tool_call_id=r.tool_call["id"]))
    script = [("search", {"level": "PUBLIC"})], ["web_search"]
    state = drive.invoke(guarded(guard, member("sales", *script, middleware=[cache])))
    assert results(state) == ["cached", "write_down"]


def test_nothing_of_a_result_streams_before_its_label(guard, drive):
    sales, seen = member("sales", [("search", {"level": "INTERNAL"})]), []
    with denied("write_down"):
        drive.stream(guarded(guard, sales, channel="blog"), seen, stream_mode=MODES)
    assert SECRET not in repr(seen)


async def test_no_event_shows_a_result_that_is_withheld(guard):
    app = guarded(guard, member("support", [("search", {"level": "RESTRICTED"})]))
    events = [e async for e in app.astream_events(kit.as_input("Hi"), kit.config())]
    assert "guard. ceiling" in repr(events)
    assert SECRET not in repr(events)


def test_a_handled_error_has_the_tools_highest_label(guard, drive):
    @tool("search")
    def failing():
        """Fails on its second page."""
        labelled("the first page", "PUBLIC")
        raise ToolException(SECRET)

    failing.handle_tool_error = True
    sales = agent("sales", ["search"], ["web_search"], tools=[failing])
    assert results(drive.invoke(guarded(guard, sales))) == [SECRET, "write_down"]
