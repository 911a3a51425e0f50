"""Times a scripted LangChain and Deep Agents run, unguarded and guarded with the audit log.

A run is one request that takes ten model turns: eight call a tool, one asks a subagent,
which calls a tool and answers, and the last replies. The model takes no time, so the
ratio is the worst case. Both apps have an in-memory checkpointer.

    python tests/bench/python/langchain_runs.py [--runs 100]
"""

import argparse
import asyncio
import statistics
import tempfile
import time

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from deepagents import create_deep_agent
from highwater import Guard, public_key, sign_certificate
from highwater.langchain import GuardedGraph, guard_middleware
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import tracing_context

TOOLS = [
    "lookup",
    "ls",
    "read_file",
    "write_file",
    "edit_file",
    "delete",
    "glob",
    "grep",
    "execute",
]
LOOKUP = "lookup", {"query": "Acme"}
TASK = "task", {"subagent_type": "general-purpose", "description": "Help"}
SCRIPTS = {"Go": [*[LOOKUP] * 4, TASK, *[LOOKUP] * 4], "Help": [LOOKUP]}
WARM_UP = 3


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        script = SCRIPTS[next(m.text for m in messages if m.type == "human")]
        turn = sum(m.type == "ai" for m in messages)
        calls = [{"name": n, "args": a, "id": str(turn)} for n, a in script[turn:][:1]]
        reply = AIMessage("" if calls else "Done", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def lookup(query: str) -> str:
    """Searches the customer database."""
    return "3 open deals"


def langchain_app(guarded):
    middleware = guard_middleware("general-purpose") if guarded else []
    helper = create_agent(Scripted(), [lookup], middleware=middleware)

    def task(subagent_type: str, description: str) -> str:
        """Asks the helper."""
        return helper.invoke({"messages": [description]})["messages"][-1].text

    async def atask(subagent_type: str, description: str) -> str:
        return (await helper.ainvoke({"messages": [description]}))["messages"][-1].text

    tools = [lookup, StructuredTool.from_function(task, atask)]
    middleware = guard_middleware("lead", subagents={"task": helper}) if guarded else []
    return create_agent(
        Scripted(), tools, middleware=middleware, checkpointer=InMemorySaver()
    )


def deep_app(guarded):
    middleware = guard_middleware("lead") if guarded else []
    return create_deep_agent(
        Scripted(), [lookup], middleware=middleware, checkpointer=InMemorySaver()
    )


def configure(guard):
    key, level = Ed25519PrivateKey.generate(), "CONFIDENTIAL"
    entry = {"integration": "app", "action": "use", "accepts": level, "returns": level}
    guard.configure(
        {
            "owners": {"it": [public_key(key)]},
            "tools": dict.fromkeys(TOOLS, entry),
            "channels": {"chat": {"level": level}},
        }
    )
    for agent in "lead", "general-purpose":
        certificate = {
            "agent_id": agent,
            "agent_name": agent,
            "created_at": "2000-01-01T00:00:00Z",
            "expires_at": "2200-01-01T00:00:00Z",
            "owner": {"type": "team", "id": "it"},
            "capabilities": {
                "integrations": ["app"],
                "actions": ["use"],
                "max_classification": level,
            },
            "delegation": {
                "can_invoke_agents": True,
                "can_be_invoked_by": ["lead"],
                "max_delegation_depth": 2,
            },
        }
        guard.register(sign_certificate(certificate, key))


def medians(apps, call, runs):
    """Milliseconds for a run of each app. They take turns, so drift hits both alike."""
    times = [[] for _ in apps]
    for run in range(WARM_UP + runs):
        for app, taken in zip(apps, times, strict=True):
            config = {"configurable": {"thread_id": str(run), "user_id": "ada"}}
            start = time.perf_counter()
            state = call(app, {"messages": ["Go"]}, config)
            taken.append((time.perf_counter() - start) * 1000)
            results = [m.text for m in state["messages"] if m.type == "tool"]
            if results != [*[lookup("")] * 4, "Done", *[lookup("")] * 4]:
                raise SystemExit(f"the run left its script: {results}")
    return [statistics.median(taken[WARM_UP:]) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    with (
        tempfile.TemporaryDirectory() as logs,
        Guard(audit_dir=logs) as guard,
        tracing_context(enabled=False),
        asyncio.Runner() as runner,
    ):
        configure(guard)
        modes = {
            "sync": lambda app, *given: app.invoke(*given),
            "async": lambda app, *given: runner.run(app.ainvoke(*given)),
        }
        for name, build in ("LangChain", langchain_app), ("Deep Agents", deep_app):
            for mode, call in modes.items():
                apps = build(False), GuardedGraph(guard, build(True), channel="chat")
                plain, guarded = medians(apps, call, runs)
                print(
                    f"{name:12}{mode:6}unguarded {plain:6.1f} ms, "
                    f"guarded {guarded:6.1f} ms, {guarded / plain:.2f}x"
                )


if __name__ == "__main__":
    main()
