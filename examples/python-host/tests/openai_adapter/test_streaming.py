import asyncio
from contextlib import aclosing

import anyio
import pytest
from agents import SQLiteSession
from highwater.openai_agents import GuardedRunner

from .kit import ADA, SECRET, agent, as_tool, ask, call, codes, denied, heard, to


async def drain(stream, events):
    async for event in stream.stream_events():
        events.append(event)


def text_of(events):
    """All that the events hold, apart from the agents, whose scripts hold the secret."""
    parts = [getattr(e, "data", None) or getattr(e, "item", None) for e in events]
    return repr([getattr(part, "raw_item", part) for part in parts])


async def test_a_stream_that_fits_the_channel_arrives_whole(guard, world, is_open):
    sales = world.agent("sales", call("payroll"), SECRET)
    runner = GuardedRunner(guard, sales, channel="chat")
    stream, events = runner.run_streamed("Go", **ADA), []
    await drain(stream, events)
    assert SECRET in text_of(events)
    assert stream.result.final_output == SECRET
    assert runner.label(stream.result)["taint"] == "RESTRICTED"
    assert not is_open()


async def test_a_tainted_conversation_streams_no_event_at_all(guard, world):
    history = SQLiteSession("c1")
    sales = world.agent("sales", call("payroll"), "Read", SECRET)
    await GuardedRunner(guard, sales, channel="chat").run("Go", **ADA, session=history)
    public, events = GuardedRunner(guard, sales, channel="blog"), []
    with denied("write_down"):
        await drain(public.run_streamed("Tell", **ADA, session=history), events)
    assert events == []


@pytest.mark.parametrize("reader", ["itself", "a callee", "a receiver"])
async def test_a_run_tainted_midway_leaks_nothing(guard, world, is_open, reader):
    analyst = world.agent("analyst", call("payroll"), SECRET)
    first = {
        "itself": call("payroll"),
        "a callee": ask("analyst"),
        "a receiver": to("analyst"),
    }
    sales = world.agent(
        "sales", first[reader], SECRET, callees=[analyst], handoffs=[analyst]
    )
    stream = GuardedRunner(guard, sales, channel="blog").run_streamed("Go", **ADA)
    events = []
    with denied("write_down"):
        await drain(stream, events)
    assert events
    assert SECRET not in text_of(events)
    assert not is_open()
    with pytest.raises(RuntimeError):
        _ = stream.result


@pytest.mark.parametrize("channel", ["chat", "blog"])
async def test_a_callees_own_stream_is_held_to_the_channel(guard, world, channel):
    events = []
    analyst = world.agent("analyst", call("payroll"), SECRET)
    tool = as_tool(analyst, on_stream=lambda payload: events.append(payload["event"]))
    sales = world.agent("sales", ask("analyst"), "Done", tools=[tool])
    run = GuardedRunner(guard, sales, channel=channel).run("Go", **ADA)
    if channel == "chat":
        await run
    else:
        with denied("write_down"):
            await run
    assert (SECRET in text_of(events)) == (channel == "chat")
    assert heard(sales) == [SECRET]


async def test_a_denied_streaming_tool_never_starts(guard, world):
    events = []
    intern = world.agent("intern")
    tool = as_tool(intern, on_stream=events.append)
    turns = [call("payroll"), [ask("intern"), call("web_search")], "Done"]
    sales = world.agent("sales", *turns, tools=[tool])
    await drain(
        GuardedRunner(guard, sales, channel="chat").run_streamed("Go", **ADA), []
    )
    assert codes(sales) == [None, "ceiling", "write_down"]
    assert (events, intern.model.calls, world.ran) == ([], (), ["payroll"])


async def test_nothing_streams_from_an_agent_that_lacks_the_channel(make_guard, world):
    guard = make_guard({"triage": {}, "billing": {"integrations": []}})
    billing = world.agent("billing", to("triage"))
    triage = world.agent("triage", to("billing"), "Done", handoffs=[billing])
    billing.handoffs.append(triage)
    stream = GuardedRunner(guard, triage, channel="team").run_streamed("Go", **ADA)
    events = []
    with denied("capability"):
        await drain(stream, events)
    assert "transfer_to_triage" not in text_of(events)


async def test_a_stream_that_is_dropped_stops_and_holds_no_session(
    guard, world, is_open
):
    async def hang(_):
        await asyncio.Event().wait()

    stream = GuardedRunner(
        guard, world.agent("sales", hang), channel="chat"
    ).run_streamed("Go", **ADA)
    assert not is_open()
    async with aclosing(stream.stream_events()) as events:
        await anext(events)
        assert is_open()
    assert not is_open()


async def test_a_hang_up_does_not_cut_the_guards_query_of_a_session(guard, is_open):
    finished = []

    class Remote(SQLiteSession):
        async def get_items(self, limit=None):
            scope.cancel()
            await asyncio.sleep(0.01)
            finished.append(limit)
            return []

    runner = GuardedRunner(guard, agent("sales", "Hello"), channel="chat")
    stream = runner.run_streamed("Go", **ADA, session=Remote("c1"))
    with anyio.CancelScope() as scope:
        await anext(stream.stream_events())
    assert (scope.cancelled_caught, finished, is_open()) == (True, [1], False)
