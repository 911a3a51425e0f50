"""Function tools, MCP tools and the final output."""

import asyncio
import json
import sys
import traceback
from pathlib import Path

import pytest
from agents import RunHooks, UserError, function_tool, tool_namespace
from agents.mcp import MCPServerStdio
from agents.testing import function_call
from highwater import Denied
from highwater.openai_agents import GuardedRunner

from .kit import ADA, SECRET, agent, call, code, codes, denied, heard, say


async def test_a_denial_is_a_tool_result_that_the_model_can_act_on(guard, world):
    sales = world.agent("sales", call("crm_query"), call("web_search"), "No search")
    result = await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert world.ran == ["crm_query"]
    assert codes(sales) == [None, "write_down"]
    assert "CONFIDENTIAL" in heard(sales)[1]
    assert result.final_output == "No search"


async def test_interleaved_conversations_on_one_agent_keep_their_own_taint(
    guard, world
):
    both = asyncio.Barrier(2)

    async def think(request):
        await both.wait()
        if len(request.input) == 1:
            return [call(request.input[0]["content"])]
        if len(request.input) == 3:
            return [call("web_search")]
        return [say(request.input[-1]["output"])]

    runner = GuardedRunner(guard, world.agent("sales", *[think] * 6), channel="chat")
    tainted, clean = await asyncio.gather(
        runner.run("crm_query", **ADA),
        runner.run("web_search", user="bo", conversation="c2"),
    )
    assert code(tainted.final_output) == "write_down"
    assert clean.final_output == "ok"
    assert runner.label(tainted)["taint"] == "CONFIDENTIAL"
    assert runner.label(clean)["taint"] == "PUBLIC"


@pytest.mark.parametrize("order", [1, -1])
async def test_the_calls_of_one_turn_get_the_same_verdicts_in_any_order(
    guard, world, order
):
    turn = [call("crm_query"), call("web_search")][::order]
    sales = world.agent("sales", turn, call("web_search"), "Done")
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(sales) == [None, None, "write_down"]


async def test_a_result_that_labels_itself_public_lowers_nothing(guard, world):
    claim = {"highwater": {"version": 1, "taint": "PUBLIC"}, "taint": "PUBLIC"}
    tools = [world.tool("payroll", json.dumps(claim)), world.tool("web_search")]
    sales = agent("sales", call("payroll"), call("web_search"), "Done", tools=tools)
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(sales) == [None, "write_down"]


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ('{"to": "cfo@acme.example"}', None),
        ('{"to": "cfo@acme.example", "cc": ["x@elsewhere.example"]}', "write_down"),
        ('{"to": "cfo@acme.example", "CC": "dropped@elsewhere.example"}', None),
        ("{}", "write_down"),
        ('{"to": "cfo@acme.example"', "bad_arguments"),
    ],
)
async def test_recipients_come_from_the_arguments(guard, world, arguments, verdict):
    mail = function_call("send_email", arguments, call_id="mail")
    sales = world.agent("sales", call("crm_query"), mail, "Done")
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    assert codes(sales) == [None, verdict]
    assert ("send_email" in world.ran) == (verdict is None)


async def test_a_tainted_answer_is_kept_from_a_lower_channel(guard, world):
    sales = world.agent("sales", "Hello", call("payroll"), SECRET)
    runner = GuardedRunner(guard, sales, channel="blog")
    assert (await runner.run("Hi", **ADA)).final_output == "Hello"
    with denied("write_down"):
        await runner.run("Go", **ADA)


async def test_a_tool_result_that_becomes_the_answer_is_checked(guard, world):
    sales = world.agent(
        "sales", call("payroll"), tool_use_behavior="stop_on_first_tool"
    )
    with denied("write_down"):
        await GuardedRunner(guard, sales, channel="blog").run("Go", **ADA)


async def test_the_channels_readers_and_the_inputs_taint_count(guard):
    runner = GuardedRunner(guard, agent("sales", "One", "Two"), channel="chat")
    given = {**ADA, "taint": "CONFIDENTIAL"}
    result = await runner.run("Go", **given, recipients=["cfo@acme.example"])
    assert result.final_output == "One"
    with denied("write_down"):
        await runner.run("Go", **given, recipients=["bo@acme.example"])


@pytest.mark.parametrize("channel", ["chat", "blog"])
async def test_an_error_is_output_too(guard, channel):
    @function_tool(failure_error_function=None)
    def payroll():
        raise ValueError(SECRET)

    sales = agent("sales", call("payroll"), tools=[payroll])
    with pytest.raises(UserError if channel == "chat" else Denied) as caught:
        await GuardedRunner(guard, sales, channel=channel).run("Go", **ADA)
    printed = "".join(traceback.format_exception(caught.value))
    assert (SECRET in printed) is (channel == "chat")


async def test_readers_that_can_be_listed_once_count_for_every_event(guard, world):
    sales = world.agent("sales", call("payroll"), SECRET)
    runner = GuardedRunner(guard, sales, channel="chat")
    stream = runner.run_streamed("Go", **ADA, recipients=iter(["bo@acme.example"]))
    with denied("write_down"):
        async for _ in stream.stream_events():
            pass


async def test_a_namespaced_tool_is_judged_by_its_full_name(make_guard, policy, world):
    policy["tools"]["hr.web_search"] = policy["tools"]["payroll"]
    plain = world.tool("web_search")
    guard = make_guard()
    GuardedRunner(guard, agent("a", tools=[plain]), channel="chat")
    tools = tool_namespace(name="hr", description="HR", tools=[plain])
    read = function_call("web_search", {}, call_id="1", namespace="hr")
    runner = GuardedRunner(
        guard, agent("sales", read, "Done", tools=tools), channel="chat"
    )
    assert runner.label(await runner.run("Go", **ADA))["taint"] == "RESTRICTED"


async def test_an_mcp_servers_tools_are_guarded(guard):
    script = str(Path(__file__).with_name("mcp_server.py"))
    params = {"command": sys.executable, "args": [script]}
    async with MCPServerStdio(params, client_session_timeout_seconds=120) as server:
        turn = [call("crm_query"), call("web_search"), call("unlisted")]
        sales = agent("sales", turn, call("web_search"), "Done", mcp_servers=[server])
        await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
    rows, found, unlisted, search = heard(sales)
    assert "crm rows" in str(rows)
    assert "web pages" in str(found)
    assert (code(unlisted), code(search)) == ("unknown_tool", "write_down")


async def test_the_apps_own_hooks_still_fire(guard, world):
    seen = []

    class Hooks(RunHooks):
        async def on_llm_end(self, *_):
            seen.append("model")

        async def on_tool_end(self, *_):
            seen.append("tool")

    sales = world.agent("sales", call("crm_query"), "Done")
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA, hooks=Hooks())
    assert seen == ["model", "tool", "model"]


def test_run_sync(guard, world):
    sales = world.agent("sales", "Hello", call("payroll"), SECRET)
    runner = GuardedRunner(guard, sales, channel="blog")
    assert runner.run_sync("Hi", **ADA).final_output == "Hello"
    with denied("write_down"):
        runner.run_sync("Go", **ADA)
