"""Agents called as tools."""

import asyncio

import pytest
from agents import RunConfig, ToolExecutionConfig, function_tool
from agents.tool_context import ToolContext
from highwater.openai_agents import GuardedRunner

from .kit import ADA, SECRET, agent, as_tool, ask, call, codes, heard, say, to


async def test_a_callee_starts_with_its_callers_taint(guard, world):
    analyst = world.agent("analyst", call("web_search"), "No search")
    sales = world.agent(
        "sales", call("crm_query"), ask("analyst"), "Done", callees=[analyst]
    )
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(analyst) == ["write_down"]
    assert heard(sales)[1] == "No search"


@pytest.mark.parametrize("ending", ["answers", "throws", "times out", "is cancelled"])
async def test_a_callees_read_taints_its_caller_however_it_ends(guard, world, ending):
    async def last_turn(_):
        if ending == "throws":
            raise RuntimeError(SECRET)
        if ending == "is cancelled":
            asyncio.current_task().cancel()
        if ending != "answers":
            await asyncio.Event().wait()
        return [say(SECRET)]

    tool = as_tool(world.agent("analyst", call("payroll"), last_turn))
    tool.timeout_seconds = 2 if ending == "times out" else None
    sales = world.agent(
        "sales", ask("analyst"), call("web_search"), "Done", tools=[tool]
    )
    runner = GuardedRunner(guard, sales, channel="chat")
    result = await runner.run("Go", **ADA)
    assert world.ran == ["payroll"]
    assert codes(sales) == [None, "write_down"]
    assert runner.label(result)["taint"] == "RESTRICTED"


async def test_cancelling_the_whole_run_taints_the_root(guard, world):
    read = asyncio.Event()

    async def hang(_):
        read.set()
        await asyncio.Event().wait()

    async def search_afterwards(_):
        await asyncio.wait([doomed])
        return [call("web_search")]

    async def delegate(_):
        return [ask("analyst")]

    async def first_turn(request):
        waits = request.input[0]["content"] == "Wait"
        return await (search_afterwards if waits else delegate)(request)

    analyst = world.agent("analyst", call("payroll"), hang)
    sales = world.agent("sales", first_turn, first_turn, "Done", callees=[analyst])
    runner = GuardedRunner(guard, sales, channel="chat")
    doomed = asyncio.create_task(runner.run("Go", **ADA))
    other = asyncio.create_task(runner.run("Wait", **ADA))
    await read.wait()
    doomed.cancel()
    await other
    assert doomed.cancelled()
    assert codes(sales) == ["write_down"]


@pytest.mark.parametrize("first", ["a", "b"])
async def test_two_callees_finish_in_either_order(guard, world, first):
    finished = asyncio.Event()

    def callee(name, tool):
        async def answer(_):
            if name != first:
                await finished.wait()
                await asyncio.sleep(0.05)
            finished.set()
            return [say(name)]

        return world.agent(name, call(tool), answer)

    callees = [callee("a", "payroll"), callee("b", "crm_query")]
    sales = world.agent(
        "sales", [ask("a"), ask("b")], call("crm_query"), "Done", callees=callees
    )
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert heard(sales)[:2] == ["a", "b"]
    assert codes(sales)[2] == "write_down"
    assert "RESTRICTED" in heard(sales)[2]


@pytest.mark.parametrize("order", [1, -1])
async def test_callees_run_one_by_one_get_the_same_verdicts_in_any_order(
    guard, world, order
):
    callees = [
        world.agent("a", call("payroll"), "Read"),
        world.agent("intern", "Hello"),
    ]
    sales = world.agent(
        "sales", [ask("a"), ask("intern")][::order], "Done", callees=callees
    )
    serial = RunConfig(
        tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1)
    )
    await GuardedRunner(guard, sales, channel="chat").run(
        "Go", **ADA, run_config=serial
    )
    assert heard(sales)[::order] == ["Read", "Hello"]


@pytest.mark.parametrize("order", [1, -1])
async def test_a_turns_reads_come_before_its_invocations(guard, world, order):
    intern = world.agent("intern")
    turn = [ask("intern"), call("crm_query")][::order]
    sales = world.agent("sales", turn, "Done", callees=[intern])
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(sales)[::order] == ["ceiling", None]
    assert not intern.model.calls


async def test_depth_and_cycles_are_caught_in_middle_agents(guard, world):
    e = world.agent("e")
    d = world.agent("d", [ask("e"), ask("a")], to("b"), "d", callees=[e])
    c = world.agent("c", ask("d"), "c", callees=[d])
    b = world.agent("b", ask("c"), "b", callees=[c])
    a = world.agent("a", ask("b"), "a", callees=[b])
    d.tools.append(as_tool(a))
    d.handoffs.append(b)
    await GuardedRunner(guard, a, channel="chat").run("Go", **ADA)
    assert codes(d) == ["depth", "cycle", "cycle"]


@pytest.mark.parametrize("revoked", ["analyst", "billing"])
@pytest.mark.parametrize("throws", [False, True])
async def test_a_denied_completion_withholds_result_and_error(
    guard, world, revoked, throws
):
    async def answer(_):
        guard.revoke(revoked)
        if throws:
            raise RuntimeError(SECRET)
        return [say(SECRET)]

    analyst = world.agent(
        "analyst", to("billing"), handoffs=[world.agent("billing", answer)]
    )
    tool = as_tool(analyst, failure_error_function=None)
    sales = world.agent("sales", ask("analyst"), "Done", tools=[tool])
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(sales) == ["cert_revoked"]
    assert SECRET not in heard(sales)[0]


async def test_text_past_the_task_limit_is_cut_for_the_label_only(guard, world):
    text = "\U0001f600" * 70_000
    analyst = world.agent("analyst", "Got it")
    sales = world.agent("sales", call("analyst", input=text), "Done", callees=[analyst])
    await GuardedRunner(guard, sales, channel="chat").run("\ud83d" + text, **ADA)
    assert analyst.model.last_call.input[0]["content"] == text


async def test_a_labelling_tool_that_invokes_an_agent_tool_counts_its_returns_first(
    make_guard, policy, world
):
    policy["tools"]["search"] = {**policy["tools"]["crm_query"], "labels_results": True}
    analyst = world.agent("analyst", call("web_search"), "Found")
    asking = as_tool(analyst)

    @function_tool
    async def search(context: ToolContext):
        return await asking.on_invoke_tool(context, '{"input": "Figures"}')

    sales = agent("sales", call("search"), "Done", tools=[asking, search])
    await GuardedRunner(make_guard(), sales, channel="chat").run("Go", **ADA)
    assert codes(analyst) == ["write_down"]
