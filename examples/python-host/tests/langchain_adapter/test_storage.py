"""The stored taint, within one process."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.tools import tool
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from . import kit
from .kit import RAN, SECRET, agent, denied, guarded, results, stored_taint


def on_request(messages):
    return [messages[-1].text]


SALES = agent("sales", on_request, "Ok", on_request)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_taint_is_stored_before_the_tool_runs(guard, drive, durability):
    saver = InMemorySaver()

    @tool
    def payroll():
        """Looks at the store."""
        return stored_taint(saver)

    analyst = agent("analyst", ["payroll"], tools=[payroll])
    app = guarded(guard, agent("sales", ["ask_analyst"], asks=[analyst]), saver)
    args = kit.as_input("Hi"), kit.config()
    state = drive.call(app, "invoke", *args, durability=durability)
    assert results(state) == ["Done: RESTRICTED"]


def test_a_tool_does_not_run_if_its_taint_cannot_be_stored(guard, drive):
    class Failing(InMemorySaver):
        def put(self, config, checkpoint, metadata, new_versions):
            if "CONFIDENTIAL" in metadata.get("highwater", ""):
                raise OSError("disk full")
            return super().put(config, checkpoint, metadata, new_versions)

    with pytest.raises(OSError, match="disk full"):
        drive.invoke(guarded(guard, SALES, Failing()), "crm_query")
    assert RAN == []


def test_forks_and_edits_of_the_history_lower_nothing(guard, drive):
    app = guarded(guard, SALES)
    drive.invoke(app, "crm_query")
    start = drive.drain(app, "get_state_history", [], kit.config())[-1].config
    fork = drive.invoke(app, "web_search", **start["configurable"])
    assert results(fork) == ["write_down"]
    wipe = {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]}
    drive.call(app, "update_state", kit.config(), wipe)
    assert results(drive.invoke(app, "web_search")) == ["write_down"]


def test_another_workers_read_counts_in_the_middle_of_a_run(guard, make_guard, drive):
    saver = InMemorySaver()
    other = guarded(make_guard(), SALES, saver)

    class Chunks(list):
        def append(self, chunk):
            if not RAN:
                other.invoke(kit.as_input("crm_query"), kit.config())
            self.extend([chunk])

    app = guarded(guard, agent("sales", ["web_search"]), saver)
    states = drive.stream(app, Chunks(), stream_mode="values", durability="exit")
    assert results(states[-1]) == ["write_down"]


def test_only_the_user_resets_and_the_history_goes_too(guard, drive):
    saver = InMemorySaver()
    app = guarded(guard, SALES, saver)
    drive.invoke(app, "crm_query")
    with denied("reset_forbidden"):
        drive.call(app, "reset", kit.config(user_id="bob"))
    assert stored_taint(saver) == "CONFIDENTIAL"
    drive.call(app, "reset", kit.config())
    assert list(saver.list(None)) == []
    state = drive.invoke(app, "web_search")
    assert results(state) == ["headlines"]
    assert SECRET not in repr(state)


def test_a_thread_belongs_to_its_first_user(guard, drive):
    app, bob = guarded(guard, SALES), kit.config(user_id="bob")
    drive.invoke(app, "web_search")
    for method, *args in [
        ("invoke", kit.as_input("Hi"), bob),
        ("get_state", bob),
        ("update_state", bob, {}),
    ]:
        with denied("conversation_conflict"):
            drive.call(app, method, *args)


@pytest.mark.parametrize(
    ("options", "result"), [({}, "write_down"), ({"unlabelled": "PUBLIC"}, "headlines")]
)
def test_history_from_before_the_guard_is_not_public(guard, drive, options, result):
    saver = InMemorySaver()
    SALES.copy({"checkpointer": saver}).update_state(kit.config(), kit.as_input("Old"))
    app = guarded(guard, SALES, saver, **options)
    assert results(drive.invoke(app, "web_search")) == [result]


@pytest.mark.parametrize(
    "text", ["{", '{"version": 3}', '{"version": 1, "user": "ada"}']
)
def test_an_unreadable_record_is_a_denial(guard, drive, text):
    saver = InMemorySaver()
    app = guarded(guard, SALES, saver)
    drive.invoke(app, "web_search")
    [row] = saver.list(kit.config(checkpoint_ns="__highwater__"))
    saver.put(row.config, row.checkpoint, {"highwater": text}, {})
    with denied("guard_failed"):
        drive.invoke(app)


@pytest.mark.parametrize("name", ["thread_id", "user_id"])
def test_a_run_needs_a_thread_and_a_user(guard, drive, name):
    with pytest.raises(ValueError, match=name):
        drive.invoke(guarded(guard, SALES), **{name: None})


def test_a_tool_cannot_reset(guard, drive):
    @tool
    def wiki():
        """Tries to wash the thread."""
        app.reset(kit.config())

    sales = agent("sales", ["crm_query"], ["wiki"], ["web_search"], tools=[wiki])
    app = guarded(guard, sales)
    assert results(drive.invoke(app))[1:] == ["unguardable", "write_down"]


def test_a_run_that_outlives_a_reset_elsewhere_restores_its_taint(make_guard, drive):
    saver = InMemorySaver()
    other = guarded(make_guard(), SALES, saver)

    def reset_elsewhere(_):
        contextvars.Context().run(other.reset, kit.config())
        return "Done"

    sales = agent("sales", ["crm_query"], reset_elsewhere)
    args = kit.as_input("Hi"), kit.config()
    drive.call(guarded(make_guard(), sales, saver), "invoke", *args, durability="sync")
    assert stored_taint(saver) == "CONFIDENTIAL"


def test_an_overlapping_run_reads_just_before_the_checkpoint_loads(guard, drive):
    started, loading, has_read, ended = (threading.Event() for _ in range(4))

    class Racing(InMemorySaver):
        def get_tuple(self, config):
            if started.is_set() and not loading.is_set():
                loading.set()
                assert has_read.wait(30)
            return super().get_tuple(config)

    def read(_):
        started.set()
        assert loading.wait(30)
        return ["crm_query"]

    def linger(_):
        if not has_read.is_set():
            has_read.set()
            assert ended.wait(30)
        return "Done"

    graph = kit.pipeline(agent("a", read, "Ok", ["web_search"]), agent("b", linger))
    app = guarded(guard, graph, Racing(), agent="sales")
    with ThreadPoolExecutor() as pool:
        pool.submit(app.invoke, kit.as_input("Hi"), kit.config(), durability="sync")
        assert started.wait(30)
        try:
            assert results(drive.invoke(app)) == [f"deal-{SECRET}", "write_down"]
        finally:
            ended.set()
