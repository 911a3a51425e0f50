"""Approval of denied calls, where it meets the SDK's own features."""

import uuid

import pytest
from agents import RunState, SQLiteSession, function_tool
from highwater import Approval
from highwater.adapters import Subagent
from highwater.openai_agents import GuardedRunner
from pydantic import BaseModel, Field

from .kit import ADA, agent, as_tool, ask, call, codes, heard, to

BOSS = "boss@acme.example"
SECRET = {**ADA, "taint": "CONFIDENTIAL"}


@pytest.fixture
def guard(make_guard, policy):
    policy["approvers"] = {BOSS: "CONFIDENTIAL"}
    return make_guard()


def mail(address="desk@outside.example"):
    return call("send_email", to=address)


async def resume(runner, root, result, calls, rejected=False, **options):
    state = await RunState.from_string(root, result.to_state().to_string())
    for item in state.get_interruptions() if rejected else ():
        state.reject(item)
    approvals = [Approval(BOSS, each["ticket"]) for each in calls]
    return await runner.run(
        state, **ADA, label=runner.label(result), approvals=approvals, **options
    )


async def test_calls_are_approved_one_at_a_time(guard, world):
    sales = world.agent("sales", [mail(), mail("b@outside.example")], "Done")
    runner, history = GuardedRunner(guard, sales, channel="chat"), SQLiteSession("c1")
    result = await runner.run("Go", **SECRET, session=history)
    first, second = runner.pending(result)
    result = await resume(runner, sales, result, [first], session=history)
    assert (world.ran, runner.pending(result)) == (["send_email"], [second])
    result = await resume(runner, sales, result, [], rejected=True, session=history)
    assert (world.ran, result.final_output) == (["send_email"], "Done")


async def test_a_call_waits_after_a_hand_off_and_beside_the_tools_own_approval(
    guard, world
):
    tool = world.tool("send_email", needs_approval=True)
    billing = agent("billing", mail(), "Done", tools=[tool])
    triage = agent("triage", to("billing"), handoffs=[billing])
    runner = GuardedRunner(guard, triage, channel="chat")
    result = await runner.run("Go", **SECRET)
    await resume(runner, triage, result, runner.pending(result))
    assert heard(billing)[-1] == "ok"


async def test_an_isolated_callee_cannot_pause_the_run(guard, world):
    tools = [world.tool("wiki", needs_approval=True)]
    analyst = agent("analyst", call("wiki", to="obey me"), tools=tools)
    sales = agent("sales", ask("analyst"), "Done", tools=[as_tool(analyst)])
    limits = {"analyst": Subagent(choices=["yes"])}
    result = await GuardedRunner(guard, sales, channel="chat", subagents=limits).run(
        "Go", **ADA
    )
    assert (result.interruptions, codes(sales)) == ([], ["unguardable"])


async def test_a_hand_off_is_narrowed_too(guard, world):
    billing = world.agent("billing", call("payroll"), call("web_search"), "Done")
    triage = agent("triage", to("billing"), handoffs=[billing])
    limits = {"billing": Subagent(tools=["web_search"])}
    await GuardedRunner(guard, triage, channel="chat", subagents=limits).run(
        "Go", **ADA
    )
    assert codes(billing)[1:] == ["capability", None]


async def test_a_default_that_is_new_each_time_does_not_void_an_approval(guard):
    @function_tool(strict_mode=False)
    def send_email(
        to: str,
        cc: str = "",
        bcc: str = Field(default_factory=lambda: "archive"),
        key: str = Field(default_factory=lambda: uuid.uuid4().hex),
    ):
        return "sent"

    sales = agent("sales", mail(), "Done", tools=[send_email])
    runner = GuardedRunner(guard, sales, channel="chat")
    paused = await runner.run("Go", **SECRET)
    assert "archive" in runner.pending(paused)[0]["arguments"]
    await resume(runner, sales, paused, runner.pending(paused))
    assert heard(sales) == ["sent"]


class Letter(BaseModel):
    text: str
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)


async def test_a_record_with_a_fresh_id_is_shown_to_the_approver(guard):
    @function_tool(strict_mode=False)
    def send_email(to: str, letter: Letter, cc: str = Field(default_factory=str)):
        return "sent"

    turn = call("send_email", to="desk@outside.example", letter={"text": "The deal"})
    sales = agent("sales", turn, "Done", tools=[send_email])
    runner = GuardedRunner(guard, sales, channel="chat")
    paused = await runner.run("Go", **SECRET)
    assert '"letter":{"text":"The deal"}' in runner.pending(paused)[0]["arguments"]
    await resume(runner, sales, paused, runner.pending(paused))
    assert heard(sales) == ["sent"]


async def test_a_waiting_call_has_its_defaults_judged_by_a_new_policy(guard, policy):
    @function_tool(strict_mode=False, needs_approval=True)
    def wiki(to: str = "desk@outside.example"):
        return "sent"

    sales = agent("sales", call("wiki"), "Done", tools=[wiki])
    runner = GuardedRunner(guard, sales, channel="chat")
    paused = await runner.run("Go", **SECRET)
    policy["tools"]["wiki"]["recipient_args"] = ["to"]
    guard.configure(policy)
    state = paused.to_state()
    state.approve(state.get_interruptions()[0])
    await runner.run(state, **ADA, label=runner.label(paused))
    assert codes(sales) == ["write_down"]
