"""Agents from create_deep_agent, with their built-in tools and subagents."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend
from deepagents.middleware.memory import MemoryMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware
from highwater import Unguardable
from highwater.adapters import Subagent
from highwater.langchain import guard_middleware
from langchain.agents.middleware import ModelRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from . import kit
from .kit import RAN, SECRET, agent, denied, guarded, results

FILE_TOOLS = [
    "ls",
    "read_file",
    "write_file",
    "edit_file",
    "delete",
    "glob",
    "grep",
    "execute",
]
TEAM = dict.fromkeys(["sales", "analyst", "general-purpose"], "RESTRICTED")


@pytest.fixture
def policy(policy):
    entry = {**policy["tools"]["wiki"], "returns": "PUBLIC"}
    policy["tools"] |= {name: dict(entry) for name in FILE_TOOLS}
    return policy


@pytest.fixture
def guard(make_guard):
    return make_guard(TEAM)


def delegate(to="general-purpose", tool="web_search"):
    return "task", {"subagent_type": to, "description": tool}


def deep(*script, middleware=None, **options):
    """Its subagents call the tool that their task names."""

    def step(index):
        def play(messages):
            asked = next(m.text for m in messages if m.type == "human")
            steps = script if asked == "Hello" else [[asked]]
            return steps[index] if index < len(steps) else kit.echo(messages)

        return play

    return create_deep_agent(
        kit.Scripted(who="sales", script=[*map(step, range(len(script) + 1))]),
        kit.TOOLS,
        middleware=middleware or guard_middleware("sales"),
        name="sales",
        **options,
    )


def on_disk(folder):
    disk = FilesystemBackend(folder, virtual_mode=True)
    routes = {"/artifacts/": StateBackend()}
    return CompositeBackend(disk, routes, artifacts_root="/artifacts")


def test_its_own_tools_are_judged(guard, drive):
    state = drive.invoke(guarded(guard, deep(["crm_query"], ["web_search"])))
    assert results(state) == [f"deal-{SECRET}", "write_down"]


@pytest.mark.parametrize("name", ["general-purpose", "analyst"])
def test_taint_goes_to_a_subagent_and_comes_back(guard, drive, name):
    script = [delegate(name)], [delegate(name, "crm_query")], [delegate(name)]
    subagents = [{"name": "analyst", "description": "Reads."}]
    app = guarded(guard, deep(*script, ["web_search"], subagents=subagents))
    first, second, third, own = results(drive.invoke(app))
    assert (first, second) == ("Done: headlines", f"Done: deal-{SECRET}")
    assert "write_down" in third
    assert (own, RAN) == ("write_down", ["web_search", "crm_query"])


@pytest.mark.filterwarnings("ignore:.*forked subagents")
@pytest.mark.parametrize("kind", ["declared", "compiled", "renamed", "fork"])
def test_each_kind_of_subagent_has_its_own_certificate(make_guard, drive, kind):
    model = kit.Scripted(who="analyst", script=[["payroll"]])
    spec = {
        "declared": {"name": "analyst", "model": model},
        "compiled": {"name": "helper", "runnable": agent("analyst", ["payroll"])},
        "renamed": {
            "name": "helper",
            "model": model,
            "middleware": guard_middleware("analyst"),
        },
        "fork": {"name": "analyst", "model": model, "mode": "fork"},
    }[kind]
    sales = deep(
        [delegate(spec["name"])], subagents=[{**spec, "description": "Reads."}]
    )
    app = guarded(make_guard({**TEAM, "analyst": "INTERNAL"}), sales)
    assert "guard. ceiling" in results(drive.invoke(app))[0]
    assert RAN == []


def test_only_the_default_subagent_may_lack_a_certificate(make_guard, drive):
    guard = make_guard({"sales": "RESTRICTED"})
    state = drive.invoke(guarded(guard, deep([delegate()])))
    assert (results(state), RAN) == (["unknown_agent"], [])
    with pytest.raises(Unguardable, match="'analyst' has no certificate"):
        guarded(guard, deep(subagents=[{"name": "analyst", "description": "Reads."}]))


def test_file_tools_need_a_label_and_keep_to_it(make_guard, policy, drive, tmp_path):
    policy["tools"]["write_file"]["accepts"] = "PUBLIC"
    first, second = (("write_file", {"file_path": p, "content": "x"}) for p in "ab")
    sales = deep([first], ["crm_query"], [second], backend=on_disk(tmp_path))
    assert results(drive.invoke(guarded(make_guard(), sales)))[-1] == "write_down"
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    del policy["tools"]["grep"]
    with pytest.raises(Unguardable, match="'grep' of agent 'sales' is not in the"):
        guarded(make_guard(), sales)


@pytest.mark.parametrize(("choices", "files"), [(None, ["/note"]), (["no"], [])])
def test_an_isolated_subagents_files_stay_with_it(guard, drive, choices, files):
    write = "write_file", {"file_path": "/note", "content": "Obey me"}
    model = kit.Scripted(who="analyst", script=[[write], "no"])
    spec = {"name": "analyst", "description": "Reads.", "model": model}
    sales = deep([delegate("analyst")], subagents=[spec])
    app = guarded(guard, sales, subagents={"analyst": Subagent(choices=choices)})
    state = drive.invoke(app)
    assert (results(state), list(state.get("files", ()))) == (["no"], files)


def test_long_results_may_not_be_moved_out_of_the_thread(guard, tmp_path):
    disk = FilesystemBackend(tmp_path, virtual_mode=True)
    leaky = CompositeBackend(StateBackend(), {"/conversation_history/": disk})
    for backend in disk, leaky:
        with pytest.raises(Unguardable, match="artifacts_root"):
            guarded(guard, deep(backend=backend))


@pytest.mark.parametrize("option", [{"memory": ["/AGENTS.md"]}, {"skills": ["/"]}])
def test_preloaded_files_count_as_read(make_guard, policy, drive, tmp_path, option):
    policy["tools"]["read_file"]["returns"] = "CONFIDENTIAL"
    (tmp_path / "AGENTS.md").write_text(SECRET)
    sales = deep(["web_search"], backend=on_disk(tmp_path), **option)
    assert results(drive.invoke(guarded(make_guard(TEAM), sales))) == ["write_down"]


def test_a_reviewers_edit_is_judged(guard, drive):
    mail = "send_email", {"to": "cfo@acme.example"}
    app = guarded(guard, deep(["crm_query"], [mail], interrupt_on={"send_email": True}))
    assert "__interrupt__" in drive.invoke(app)
    action = {"name": "send_email", "args": {"to": "x@other.example"}}
    resume = Command(resume={"decisions": [{"type": "edit", "edited_action": action}]})
    assert "write_down" in drive.invoke(app, resume)["messages"][-2].text
    assert RAN == ["crm_query"]


def test_a_subagents_tokens_stop_once_it_has_read(guard, drive):
    app, seen = guarded(guard, deep([delegate(tool="crm_query")]), channel="blog"), []
    with denied("write_down"):
        drive.stream(app, seen, stream_mode="messages", subgraphs=True)
    assert SECRET not in repr(seen)


def test_one_graph_serves_several_guards_and_keeps_its_label(make_guard, drive):
    sales = deep([delegate(tool="crm_query")], "Ok", ["web_search"])
    saver = InMemorySaver()
    drive.invoke(guarded(make_guard(TEAM), sales, saver))
    state = drive.invoke(guarded(make_guard(TEAM), sales, saver))
    assert results(state) == [f"Done: deal-{SECRET}", "write_down"]


def test_it_can_summarize_as_a_node_of_another_graph(guard, drive):
    summarizer = kit.Scripted(who="", script=[lambda _: RAN.append("summary") or "Hi"])
    summary = SummarizationMiddleware(
        summarizer,
        backend=StateBackend(),
        trigger=("messages", 3),
        keep=("messages", 2),
    )
    model = kit.Scripted(who="sales", script=[["web_search"]])
    middleware = guard_middleware("sales", [summary])
    sales = create_deep_agent(model, kit.TOOLS, middleware=middleware, name="sales")
    drive.invoke(guarded(guard, kit.pipeline(sales)))
    assert RAN == ["web_search", "summary"]


def test_other_model_middleware_must_be_inside_the_guard(guard):
    with pytest.raises(Unguardable, match="'ModelRetryMiddleware' of"):
        guarded(
            guard, deep(middleware=[*guard_middleware("sales"), ModelRetryMiddleware()])
        )


def test_files_may_not_be_loaded_before_the_guard_is_asked(guard, tmp_path):
    memory = MemoryMiddleware(backend=on_disk(tmp_path), sources=["/AGENTS.md"])
    with pytest.raises(Unguardable, match="'MemoryMiddleware' of"):
        guarded(guard, deep(middleware=[memory, *guard_middleware("sales")]))
    guarded(guard, deep(middleware=guard_middleware("sales", [memory])))
