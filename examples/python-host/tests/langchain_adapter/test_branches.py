"""Work that runs side by side gets the same verdicts in either order."""

import threading

import pytest
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from . import kit
from .kit import SECRET, agent, guarded, results

NAMES = ("web_search", "crm_query")


def in_order(first):
    """An agent that calls the tool named in its input, after the `first` has done."""
    done = threading.Event()

    def call(messages):
        assert messages[0].text == first or done.wait(30)
        return [messages[0].text]

    return agent("analyst", call, lambda _: done.set() or "Done")


def fan_out(worker):
    builder = StateGraph(MessagesState).add_node("worker", worker)
    sends = [Send("worker", kit.as_input(name)) for name in NAMES]
    return builder.add_conditional_edges(START, lambda _: sends)


@pytest.mark.parametrize("first", NAMES)
def test_sent_branches_are_apart_and_the_next_step_has_both(guard, drive, first):
    builder = fan_out(in_order(first))
    builder.add_node("b", agent("b", ["web_search"])).add_edge("worker", "b")
    state = drive.invoke(guarded(guard, builder.compile(), agent="sales"))
    assert results(state) == ["headlines", f"deal-{SECRET}", "write_down"]


def test_a_later_fan_out_has_what_an_earlier_one_read(guard, drive):
    builder = fan_out(in_order("web_search"))
    builder.add_node("join", lambda _: None).add_edge("worker", "join")
    builder.add_node("b", agent("b", ["web_search"]))
    builder.add_conditional_edges("join", lambda state: [Send("b", state)])
    state = drive.invoke(guarded(guard, builder.compile(), agent="sales"))
    assert results(state)[-1] == "write_down"


def test_functional_tasks_may_pass_results_on_and_so_are_not_apart(guard):
    worker = agent("analyst", lambda messages: [messages[0].text])
    work = task(lambda name: worker.invoke(kit.as_input(name)))

    def both(_):
        work("crm_query").result()
        return work("web_search").result()

    app = guarded(guard, kit.pipeline(both), agent="sales")
    assert results(app.invoke(kit.as_input("Hi"), kit.config())) == ["write_down"]


@pytest.mark.parametrize("order", [1, -1])
def test_subagents_of_one_turn_do_not_inherit_from_each_other(guard, drive, order):
    team = [agent("a", ["crm_query"]), agent("b", ["web_search"])]
    app = guarded(guard, agent("sales", ["ask_a", "ask_b"][::order], asks=team))
    config = kit.config() | {"max_concurrency": 1}
    state = drive.call(app, "invoke", kit.as_input("Hi"), config)
    assert results(state)[::order] == [f"Done: deal-{SECRET}", "Done: headlines"]
