"""Agents that share one message list."""

import pytest
from highwater.langchain import current_session
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from . import kit
from .kit import RAN, agent, denied, guarded, pipeline, results, swarm, whoami


@pytest.mark.parametrize("order", [1, -1])
def test_a_read_in_the_turn_of_a_hand_off_taints_the_receiver(guard, drive, order):
    triage = agent("triage", ["crm_query", "to_billing"][::order], hands_to=["billing"])
    billing = agent("billing", ["web_search"], ["wiki"], tools=[whoami])
    state = drive.invoke(guarded(guard, swarm(triage, billing)))
    assert results(state)[-2:] == ["write_down", "triage>billing CONFIDENTIAL"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_denied_hand_off_is_a_tool_result(guard, drive, order):
    triage = agent("triage", ["crm_query", "to_intern"][::order], hands_to=["intern"])
    state = drive.invoke(guarded(guard, swarm(triage, agent("intern", "Here"))))
    assert results(state)[::order][1] == "ceiling"
    assert state["messages"][-1].name == "triage"


@pytest.mark.parametrize("root", ["triage", "sales"])
def test_hand_offs_there_and_back_over_several_turns(make_guard, drive, root):
    """Each agent accepts one caller only, and each turn has a new guard."""
    agents = {
        "sales": {},
        "triage": {"invoked_by": ["sales"]},
        "billing": {"invoked_by": ["triage"]},
        "a": {"invoked_by": ["billing"]},
    }
    common = {"tools": [whoami]}
    triage = ["to_billing"], ["wiki"], "Back", ["to_billing"]
    billing = "Billing here", ["to_a"], ["wiki"], "Billing again"
    refunds = "Refunds here", ["wiki"], ["crm_query"], ["to_triage"]
    graph = swarm(
        agent("triage", *triage, hands_to=["billing"], **common),
        agent("billing", *billing, hands_to=["a"], **common),
        agent("a", *refunds, hands_to=["triage"], **common),
    )
    saver, answers = InMemorySaver(), []
    for _ in range(4):
        state = drive.invoke(guarded(make_guard(agents), graph, saver, agent=root))
        answers.append(state["messages"][-1].text)
    assert answers == ["Billing here", "Refunds here", "Back", "Billing again"]
    chains = [r.removeprefix("sales>") for r in results(state) if "triage" in r[:12]]
    assert [chain for chain in chains if not chain.startswith("Now")] == [
        "triage>billing>a INTERNAL",
        "triage CONFIDENTIAL",
        "triage>billing CONFIDENTIAL",
    ]


def test_endless_back_and_forth_ends_at_the_invocation_limit(make_guard, policy, drive):
    policy["limits"] = {"invocations": 4}

    def bounce(name, to):
        def step(messages):
            return "I give up" if "limit" in messages[-1].text else [f"to_{to}"]

        return agent(name, *[step] * 50, hands_to=[to])

    graph = swarm(bounce("triage", "billing"), bounce("billing", "triage"))
    state = drive.invoke(guarded(make_guard(), graph))
    assert results(state) == ["Now billing", "Now triage"] * 4 + ["limit"]


def test_a_model_that_ignores_the_limit_ends_the_run(make_guard, policy, drive):
    policy["limits"] = {"invocations": 2}
    graph = swarm(
        agent("triage", *[["to_billing"]] * 50, hands_to=["billing"]),
        agent("billing", *[["to_triage"]] * 50, hands_to=["triage"]),
    )
    with denied("limit"):
        drive.invoke(guarded(make_guard(), graph))


def test_a_hand_back_from_a_revoked_agent_ends_the_run(guard, drive):
    def revoke(state):
        guard.revoke("billing")
        return Command(goto="triage")

    builder = StateGraph(kit.SwarmState)
    builder.add_node("triage", agent("triage", ["to_billing"], hands_to=["billing"]))
    builder.add_node("billing", agent("billing", "Answer"))
    builder.add_node(revoke).add_edge("billing", "revoke").add_edge(START, "triage")
    with denied("cert_revoked"):
        drive.invoke(guarded(guard, builder.compile(name="triage")))


def test_a_subagent_keeps_its_own_hand_offs_across_an_interrupt(make_guard, drive):
    team = swarm(
        agent("a", ["to_b"], hands_to=["b"]),
        agent("b", ["wiki"], ["ask_c"], tools=[kit.ask_human], asks=[_reporter("c")]),
    )
    sales, saver = agent("sales", ["ask_a"], asks=[team]), InMemorySaver()
    drive.invoke(guarded(make_guard(), sales, saver))
    state = drive.invoke(guarded(make_guard(), sales, saver), Command(resume="yes"))
    assert results(state)[0].endswith("yes Done: sales>a>b>c INTERNAL")


def _reporter(name):
    return agent(name, ["wiki"], tools=[whoami])


@pytest.mark.parametrize("root", ["a", "b", "sales"])
def test_what_one_agent_read_taints_the_next_on_the_same_list(guard, drive, root):
    graph = pipeline(agent("a", ["crm_query"]), agent("b", ["web_search"]))
    assert results(drive.invoke(guarded(guard, graph, agent=root)))[-1] == "write_down"
    assert RAN == ["crm_query"]


def test_an_agent_never_sees_a_list_above_its_ceiling(guard, drive):
    intern = agent("intern", lambda _: RAN.append("model"))
    with denied("ceiling"):
        drive.invoke(guarded(guard, pipeline(agent("a", ["crm_query"]), intern)))
    assert RAN == ["crm_query"]


def test_parallel_branches_taint_the_agent_that_joins_them(guard, drive):
    builder = StateGraph(MessagesState)
    for member in agent("a", ["payroll"]), agent("b", "Nothing"), _reporter("c"):
        builder.add_node(member.name, member)
    builder.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "c")
    state = drive.invoke(guarded(guard, builder.compile(), agent="sales"))
    assert results(state)[-1] == "sales>c RESTRICTED"


def test_a_plain_node_reports_what_it_reads(guard, drive):
    def retrieve(state):
        with current_session() as session:
            session.observe("CONFIDENTIAL")
        return {"messages": [("user", kit.SECRET)]}

    async def aretrieve(state):
        async with current_session() as session:
            session.observe("CONFIDENTIAL")
        return {"messages": [("user", kit.SECRET)]}

    node = retrieve if drive.mode == "sync" else aretrieve
    app = guarded(guard, pipeline(node, agent("b", ["web_search"])), agent="sales")
    assert results(drive.invoke(app)) == ["write_down"]
