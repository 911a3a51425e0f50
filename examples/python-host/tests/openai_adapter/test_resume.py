"""Runs that stop for an approval."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from agents import RunState, SQLiteSession
from highwater.openai_agents import GuardedRunner

from . import worker
from .kit import ADA, SECRET, agent, as_tool, ask, call, codes, denied, heard, to


@pytest.fixture
async def saved(guard, tmp_path):
    await worker.interrupt(guard, tmp_path / "saved.json")
    return tmp_path / "saved.json"


def test_taint_depth_and_results_survive_in_a_new_process(saved, make_project, is_open):
    assert not is_open()
    command = [sys.executable, "-m", worker.__name__, make_project(), saved]
    tests = Path(__file__).parents[worker.__name__.count(".")]
    output = subprocess.run(command, cwd=tests, stdout=subprocess.PIPE, check=True)
    assert json.loads(output.stdout) == {
        "ran": ["wiki"],
        "d": ["approved page", "write_down", "depth"],
        "b": ["d's answer", "write_down"],
        "output": "b's answer",
        "label": {
            "version": 2,
            "label": {"level": "CONFIDENTIAL"},
            "user": "ada",
            "taint": "CONFIDENTIAL",
            "chain": ["a", "b"],
        },
    }


@pytest.mark.parametrize("revoked", "abcd")
async def test_a_revocation_during_the_wait_stops_the_resume(
    guard, saved, is_open, revoked
):
    guard.revoke(revoked)
    with denied("cert_revoked"):
        await worker.resume(guard, saved)
    assert not is_open()


async def resume(runner, root, result, approve=None, **options):
    state = await RunState.from_string(root, result.to_state().to_string())
    for item in state.get_interruptions():
        (state.approve if approve in (None, item.name) else lambda _: None)(item)
    label = json.loads(json.dumps(runner.label(result)))
    return await runner.run(state, **ADA, label=label, **options)


@pytest.mark.parametrize("tightened", [False, True])
async def test_a_waiting_call_is_judged_as_written_under_todays_policy(
    guard, policy, world, tightened
):
    tools = [world.tool("payroll"), world.tool("web_search", needs_approval=True)]
    turn = [call("payroll"), call("web_search")]
    sales = agent("sales", turn, call("web_search"), "Done", tools=tools)
    runner, history = GuardedRunner(guard, sales, channel="chat"), SQLiteSession("c1")
    result = await runner.run("Go", **ADA, session=history)
    if tightened:
        del policy["tools"]["web_search"]
        guard.configure(policy)
    for _ in range(2):
        result = await resume(runner, sales, result, session=history)
    expected = ["unknown_tool"] * 2 if tightened else [None, "write_down"]
    assert codes(sales) == [None, *expected]


async def test_a_siblings_read_does_not_cost_a_waiting_callee_its_result(guard, world):
    tools = [world.tool("web_search", needs_approval=True)]
    intern = agent("intern", call("web_search"), "Found", tools=tools)
    analyst = world.agent("analyst", call("payroll"), SECRET)
    turns = [[ask("analyst"), ask("intern")], call("crm_query"), "Done"]
    sales = world.agent("sales", *turns, callees=[analyst, intern])
    runner = GuardedRunner(guard, sales, channel="chat")
    result = await runner.run("Go", **ADA)
    result = await resume(runner, sales, result, approve="nothing yet")
    await resume(runner, sales, result)
    assert heard(sales)[:2] == [SECRET, "Found"]
    assert codes(sales)[2] == "write_down"
    assert world.ran == ["payroll", "web_search"]


async def test_a_callee_and_a_hand_off_that_wait_are_still_guarded(guard, world):
    tool = as_tool(world.agent("analyst", call("payroll"), SECRET), needs_approval=True)
    turn = [ask("analyst"), to("intern")]
    sales = agent("sales", turn, "Done", tools=[tool], handoffs=[agent("intern")])
    runner = GuardedRunner(guard, sales, channel="chat")
    await resume(runner, sales, await runner.run("Go", **ADA))
    assert codes(sales) == [None, "ceiling"]


async def test_a_stream_resumes_with_a_streaming_callee(guard, world):
    tools = [world.tool("payroll", SECRET, needs_approval=True)]
    analyst = agent("analyst", call("payroll"), "Read", tools=tools)
    tool = as_tool(analyst, on_stream=lambda _: None)
    sales = world.agent(
        "sales", ask("analyst"), call("web_search"), "Done", tools=[tool]
    )
    runner = GuardedRunner(guard, sales, channel="chat")
    first = runner.run_streamed("Go", **ADA)
    assert [event async for event in first.stream_events()]
    state = first.result.to_state()
    state.approve(*state.get_interruptions())
    second = runner.run_streamed(state, **ADA, label=runner.label(first.result))
    assert [event async for event in second.stream_events()]
    assert (heard(sales)[0], codes(sales)[1]) == ("Read", "write_down")


async def test_a_state_needs_its_own_label(guard, world):
    tools = [world.tool("wiki", needs_approval=True)]
    sales = agent("sales", call("wiki"), call("wiki"), tools=tools)
    runner = GuardedRunner(guard, sales, channel="chat")
    one, two = await runner.run("One", **ADA), await runner.run("Two", **ADA)
    for label in (None, runner.label(one)):
        with pytest.raises(ValueError, match="label"):
            await runner.run(two.to_state(), **ADA, label=label)


async def test_a_label_from_before_a_partial_approval_is_refused(guard, world):
    analyst = as_tool(
        world.agent("analyst", call("payroll"), SECRET), needs_approval=True
    )
    tools = [analyst, world.tool("web_search", needs_approval=True)]
    sales = agent("sales", [ask("analyst"), call("web_search")], SECRET, tools=tools)
    runner = GuardedRunner(guard, sales, channel="chat")
    first = await runner.run("Go", **ADA)
    second = await resume(runner, sales, first, approve="analyst")
    state = second.to_state()
    state.approve(*state.get_interruptions())
    with pytest.raises(ValueError, match="label"):
        await runner.run(state, **ADA, label=runner.label(first))
    assert runner.label(await resume(runner, sales, second))["taint"] == "RESTRICTED"


async def test_a_request_for_approval_is_output(guard, world):
    mail = call("send_email", to="cfo@acme.example", body=SECRET)
    tools = [world.tool("crm_query"), world.tool("send_email", needs_approval=True)]
    sales = agent("sales", call("crm_query"), mail, tools=tools)
    with denied("write_down"):
        await GuardedRunner(guard, sales, channel="blog").run("Go", **ADA)


@pytest.mark.parametrize("waiting", ["the callee", "its tool"])
async def test_taint_given_on_a_resume_reaches_a_callee(guard, world, waiting):
    tools = [world.tool("crm_query", needs_approval=True), world.tool("web_search")]
    first = [call("crm_query")] if waiting == "its tool" else []
    analyst = agent("analyst", *first, call("web_search"), "Found", tools=tools)
    asks = as_tool(analyst, needs_approval=waiting == "the callee")
    sales = agent("sales", ask("analyst"), "Done", tools=[asks])
    runner = GuardedRunner(guard, sales, channel="chat")
    result = await runner.run("Go", **ADA)
    state = await RunState.from_string(sales, result.to_state().to_string())
    state.approve(*state.get_interruptions())
    await runner.run(state, **ADA, label=runner.label(result), taint="RESTRICTED")
    assert "taint RESTRICTED" in heard(analyst)[-1]
    assert "web_search" not in world.ran


async def test_taint_given_on_one_resume_reaches_a_later_callee(guard, world):
    search = world.tool("web_search")
    analyst = agent("analyst", call("web_search"), "Found", tools=[search])
    waits = {"needs_approval": True}
    tools = [world.tool("crm_query", **waits), as_tool(analyst, **waits)]
    sales = agent("sales", [call("crm_query"), ask("analyst")], "Done", tools=tools)
    runner = GuardedRunner(guard, sales, channel="chat")
    result = await runner.run("Go", **ADA)
    for name, taint in [("crm_query", "RESTRICTED"), ("analyst", "PUBLIC")]:
        state = await RunState.from_string(sales, result.to_state().to_string())
        state.approve(next(i for i in state.get_interruptions() if i.name == name))
        result = await runner.run(state, **ADA, label=runner.label(result), taint=taint)
    assert "taint RESTRICTED" in heard(analyst)[-1]
