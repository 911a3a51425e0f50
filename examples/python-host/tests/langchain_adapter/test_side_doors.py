"""Ways for an agent or a reader to come by data that its own calls did not fetch."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain.tools import tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from . import kit
from .kit import RAN, SECRET, agent, denied, guarded, results

READER = agent("sales", ["payroll"])


def test_a_reset_during_a_read_does_not_free_what_was_read(guard, make_guard, drive):
    meanwhile = []

    class Racing(InMemorySaver):
        def get_tuple(self, config):
            found = super().get_tuple(config)
            if meanwhile:
                meanwhile.pop()(kit.config())
            return found

    saver = Racing()
    elsewhere = guarded(make_guard(), READER, saver)
    drive.invoke(elsewhere)
    meanwhile.append(elsewhere.reset)
    with denied("write_down"):
        drive.call(guarded(guard, READER, saver, "blog"), "get_state", kit.config())


def test_an_error_from_an_edit_is_output(guard, drive):
    def route(state):
        if state["messages"][-1].text == "edit":
            raise ValueError(results(state))
        return "__end__"

    builder = StateGraph(MessagesState).add_node("sales", READER)
    builder.add_edge(START, "sales").add_conditional_edges("sales", route)
    graph, saver = builder.compile(name="sales"), InMemorySaver()
    drive.invoke(guarded(guard, graph, saver))
    blog = guarded(guard, graph, saver, "blog")
    with denied("write_down"):
        drive.call(blog, "update_state", kit.config(), kit.as_input("edit"), "sales")


def test_recipients_that_can_be_read_once_count_for_every_chunk(guard, drive):
    config = kit.config(highwater_recipients=iter(["bob@acme.example"]))
    with denied("write_down"):
        drive.drain(guarded(guard, READER), "stream", [], kit.as_input("Hi"), config)


@pytest.mark.parametrize("status", ["success", "error"])
def test_middleware_cannot_answer_for_a_subagent(guard, drive, status):
    class Cache(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            call = request.tool_call["id"]
            return ToolMessage("answer", tool_call_id=call, status=status)

        async def awrap_tool_call(self, request, handler):
            return self.wrap_tool_call(request, handler)

    team = [agent("analyst")]
    sales = agent("sales", ["ask_analyst"], asks=team, middleware=[Cache()])
    assert results(drive.invoke(guarded(guard, sales))) == ["unguardable"]


def test_parallel_calls_of_a_subagent_with_a_memory_share_taint(guard):
    invoked, stored, searched = (threading.Event() for _ in range(3))

    def read(_):
        assert invoked.wait(30)
        return ["payroll"]

    def step(messages):
        if messages[-1].text == "second":
            assert SECRET in kit.echo(messages)
            return ["web_search"]
        stored.set()
        assert searched.wait(30)
        return "Noted"

    analyst = agent("analyst", read, step, checkpointer=True)

    @tool
    def ask(task: str):
        """Asks."""
        if task == "second":
            invoked.set()
            assert stored.wait(30)
        try:
            return results(analyst.invoke(kit.as_input(task), durability="sync"))[-1]
        finally:
            searched.set()

    turn = [("ask", {"task": task}) for task in ("first", "second")]
    sales = agent("sales", turn, tools=[ask], subagents={"ask": analyst})
    state = guarded(guard, sales).invoke(kit.as_input("Hi"), kit.config())
    assert (results(state)[1], RAN) == ("write_down", ["payroll"])


def test_two_resumes_of_one_subagent_share_taint(guard):
    late, stored, mailed = (threading.Event() for _ in range(3))
    calls = []

    def step(messages):
        if stored.is_set():
            assert SECRET in kit.echo(messages)
            return [("send_email", {"to": "bob@acme.example"})]
        stored.set()
        assert mailed.wait(30)
        return "Noted"

    analyst = agent("analyst", ["wiki"], ["payroll"], step, tools=[kit.ask_human])

    @tool
    def ask():
        """Asks."""
        calls.append(None)
        if len(calls) == 2:
            late.set()
            assert stored.wait(30)
        return results(analyst.invoke(kit.as_input("Help"), durability="sync"))[-1]

    sales = agent("sales", ["ask"], tools=[ask], subagents={"ask": analyst})
    app = guarded(guard, sales)
    app.invoke(kit.as_input("Hi"), kit.config())
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(app.invoke, Command(resume="yes"), kit.config())
        assert late.wait(30)
        pool.submit(app.invoke, Command(resume="yes"), kit.config())
        try:
            assert (results(slow.result()), RAN) == (["write_down"], ["payroll"])
        finally:
            mailed.set()
