import pytest
from agents import SQLiteSession, handoff
from highwater.openai_agents import GuardedRunner

from .kit import ADA, call, codes, denied, heard, to


@pytest.mark.parametrize("order", [1, -1])
async def test_a_read_in_the_same_turn_taints_the_receiver(guard, world, order):
    billing = world.agent("billing", call("web_search"), "Done")
    turn = [to("billing"), call("crm_query")][::order]
    triage = world.agent("triage", turn, handoffs=[billing])
    await GuardedRunner(guard, triage, channel="chat").run("Go", **ADA)
    assert codes(billing)[-1] == "write_down"
    assert world.ran == ["crm_query"]


async def test_a_denied_hand_off_is_a_tool_result_and_has_no_effects(guard, world):
    intern = world.agent("intern")
    route = handoff(intern, on_handoff=lambda _: world.ran.append("on_handoff"))
    triage = world.agent(
        "triage", call("crm_query"), to("intern"), "Me", handoffs=[route]
    )
    result = await GuardedRunner(guard, triage, channel="chat").run("Go", **ADA)
    assert codes(triage) == [None, "ceiling"]
    assert world.ran == ["crm_query"]
    assert not intern.model.calls
    assert result.last_agent is triage


async def test_a_hand_off_that_fails_leaves_the_sender_in_charge(guard, world):
    def fail(_):
        raise RuntimeError("closed")

    route = handoff(
        world.agent("intern"),
        on_handoff=fail,
        failure_error_function=lambda _, e: str(e),
    )
    triage = world.agent(
        "triage", to("intern"), call("payroll"), "Done", handoffs=[route]
    )
    await GuardedRunner(guard, triage, channel="chat").run("Go", **ADA)
    assert heard(triage)[0] == "closed"
    assert world.ran == ["payroll"]


@pytest.mark.parametrize("kept_in", ["session", "list"])
async def test_triage_billing_triage_over_several_user_turns(
    make_guard, world, kept_in
):
    guard = make_guard(
        {"triage": {"invoked_by": []}, "billing": {}, "a": {"invoked_by": ["billing"]}}
    )
    a = world.agent("a", "Which one?", call("crm_query"), to("triage"))
    billing = world.agent("billing", to("a"), to("triage"), handoffs=[a])
    turns = [to("billing"), "Anything else?", to("billing"), call("web_search"), "Bye"]
    triage = world.agent("triage", *turns, handoffs=[billing])
    a.handoffs.append(triage)
    billing.handoffs.append(triage)
    runner = GuardedRunner(guard, triage, channel="chat")
    history = {"session": SQLiteSession("c1")} if kept_in == "session" else {}
    items, speaker, labels = [], triage, []
    for text in ["Refund", "The last", "And the other"]:
        message = {"role": "user", "content": text}
        result = await runner.run([*items, message], **ADA, **history, agent=speaker)
        speaker = result.last_agent
        labels.append(runner.label(result))
        if kept_in == "list":
            items, history = result.to_input_list(), {"label": labels[-1]}
    assert [(label["chain"], label["taint"]) for label in labels] == [
        (["triage", "billing", "a"], "PUBLIC"),
        (["triage"], "CONFIDENTIAL"),
        (["triage"], "CONFIDENTIAL"),
    ]
    assert [code for code in codes(triage) if code] == ["write_down"]


async def test_endless_back_and_forth_ends_at_the_invocation_limit(
    make_guard, policy, world
):
    policy["limits"] = {"invocations": 3}
    billing = world.agent("billing", *[to("triage") for _ in range(3)])
    triage = world.agent("triage", *[to("billing") for _ in range(4)], "I give up")
    triage.handoffs.append(billing)
    billing.handoffs.append(triage)
    runner = GuardedRunner(make_guard(), triage, channel="chat")
    result = await runner.run("Go", **ADA, max_turns=50)
    assert codes(triage) == [None] * 6 + ["limit"]
    assert result.final_output == "I give up"


async def test_a_denied_hand_off_back_leaves_the_history_unseen(guard, world):
    async def go_back(_):
        guard.revoke("triage")
        return [to("triage")]

    billing = world.agent("billing", go_back, "Stuck")
    triage = world.agent("triage", to("billing"), handoffs=[billing])
    billing.handoffs.append(triage)
    with denied("cert_revoked"):
        await GuardedRunner(guard, triage, channel="chat").run("Go", **ADA)
    assert codes(billing) == [None, "cert_revoked"]
    assert len(triage.model.calls) == 1


async def test_going_on_with_an_agent_is_a_checked_hand_off(guard, world):
    intern = world.agent("intern")
    runner = GuardedRunner(
        guard, world.agent("triage", handoffs=[intern]), channel="chat"
    )
    with denied("ceiling"):
        await runner.run("Go", **ADA, agent=intern, taint="RESTRICTED")


async def test_names_map_to_certificate_ids(guard, world):
    billing = world.agent("Billing", "Done")
    triage = world.agent("Front desk", to("billing"), handoffs=[billing])
    ids = {"Front desk": "triage", "Billing": "billing"}
    runner = GuardedRunner(guard, triage, channel="chat", ids=ids)
    assert runner.label(await runner.run("Go", **ADA))["chain"] == ["triage", "billing"]


async def test_a_hand_off_that_the_policy_lists_is_judged_as_a_tool(
    make_guard, policy, world
):
    policy["tools"]["transfer_to_billing"] = policy["tools"]["web_search"]
    billing = world.agent("billing", "Paid")
    turns = to("billing"), call("crm_query"), to("billing"), "Me"
    for script, answer in (turns, "Paid"), (turns[1:], "Me"):
        triage = world.agent("triage", *script, handoffs=[billing])
        runner = GuardedRunner(make_guard(), triage, channel="chat")
        assert (await runner.run("Go", **ADA)).final_output == answer
    assert codes(triage) == [None, "write_down"]
