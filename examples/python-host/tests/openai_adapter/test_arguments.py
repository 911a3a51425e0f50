"""The guard judges what a tool gets, under the entry of whoever provides it."""

import sys
from pathlib import Path

import pytest
from adapter_cases import mail
from agents import function_tool
from agents.mcp import MCPServerStdio
from highwater.adapters import labelled
from highwater.openai_agents import GuardedRunner

from .kit import ADA, SECRET, agent, as_tool, ask, call, code, heard


def codes(who):
    return [code(str(result)) for result in heard(who)]


def server(name):
    script = str(Path(mail.__file__).with_name("search_server.py"))
    params = {"command": sys.executable, "args": [script, name]}
    return MCPServerStdio(params, name=name, client_session_timeout_seconds=120)


@pytest.mark.parametrize(("function", "leak", "honest"), mail.CALLS)
async def test_validated_arguments_are_judged(
    make_guard, policy, function, leak, honest
):
    policy["tools"]["send_email"]["recipient_args"] = mail.paths(leak)
    tool = function_tool(function, name_override="send_email", strict_mode=False)
    turns = [call("send_email", **leak), call("send_email", **honest), "Done"]
    sales = agent("sales", *turns, tools=[tool])
    runner = GuardedRunner(make_guard(), sales, channel="chat")
    await runner.run("Go", **ADA, taint="CONFIDENTIAL")
    assert codes(sales) == ["write_down", None]
    assert heard(sales)[1].startswith("sent")


async def test_an_entry_covers_one_servers_tool(make_guard, policy):
    async def verdicts(entries):
        tools = {name: policy["tools"][like] for name, like in entries.items()}
        guard = make_guard(policy={**policy, "tools": tools})
        search = [call("search", query="margins") for _ in range(2)]
        analyst = agent("analyst", search[0], "Found", mcp_servers=[public])
        turns = [search[1], ask("analyst"), "Done"]
        sales = agent("sales", *turns, mcp_servers=[wiki], tools=[as_tool(analyst)])
        await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA)
        return codes(sales)[0], codes(analyst)[0]

    async with server("wiki") as wiki, server("public") as public:
        assert await verdicts({"search": "crm_query"}) == ("unguardable",) * 2
        apart = {"wiki.search": "crm_query", "public.search": "web_search"}
        assert await verdicts(apart) == (None, "write_down")


async def test_a_servers_defaults_count_and_its_aliases_are_refused(guard):
    turn = [
        call("send_email", to=mail.INSIDE),
        call("send_email", to=mail.INSIDE, cc=mail.INSIDE, copy_to=mail.OUTSIDE),
        call("send_email", to=mail.INSIDE, cc=mail.INSIDE),
    ]
    async with server("mail") as post:
        sales = agent("sales", turn, "Done", mcp_servers=[post])
        runner = GuardedRunner(guard, sales, channel="chat")
        await runner.run("Go", **ADA, taint="CONFIDENTIAL")
    assert codes(sales) == ["write_down", "unguardable", None]


async def test_a_handled_error_has_the_tools_highest_label(make_guard, policy):
    policy["tools"]["search"] = {**policy["tools"]["payroll"], "labels_results": True}

    @function_tool(failure_error_function=lambda _, error: str(error))
    def search():
        labelled("the first page", "PUBLIC")
        raise ValueError(SECRET)

    sales = agent("sales", call("search"), "Done", tools=[search])
    runner = GuardedRunner(make_guard(), sales, channel="chat")
    result = await runner.run("Go", **ADA)
    assert (heard(sales), runner.label(result)["taint"]) == ([SECRET], "RESTRICTED")
