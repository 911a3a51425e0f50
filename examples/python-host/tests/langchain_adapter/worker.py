"""One worker process: PROJECT DATABASE MODE ACTION... Prints what happened."""

import asyncio
import json
import os
import signal
import sys

from highwater import Guard
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from . import kit
from .kit import agent


def build(action):
    """triage hands off to billing, which asks a, which reads, waits and asks b."""

    def after_reading(_):
        if action == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return ["wiki"]

    b = agent(
        "b", ["wiki", "ask_c", "web_search"], tools=[kit.whoami], asks=[agent("c")]
    )
    a = agent(
        "a", ["payroll"], after_reading, ["ask_b"], tools=[kit.ask_human], asks=[b]
    )
    return kit.swarm(
        agent("triage", ["to_billing"], hands_to=["billing"]),
        agent("billing", ["crm_query", "ask_a"], ["web_search"], asks=[a]),
    )


def steps(action):
    """The calls to make, as (method, arguments, options)."""
    paused, crashed, hello = (
        kit.config("paused"),
        kit.config("crashed"),
        kit.as_input("Hi"),
    )
    resume = Command(resume="approved")
    if action == "pause":
        return [("invoke", (hello, paused), {})]
    if action == "crash":
        return [("invoke", (hello, crashed), {"durability": "sync"})]
    return [
        ("invoke", (resume, paused), {}),
        ("invoke", (None, crashed), {}),
        ("invoke", (resume, crashed), {}),
        ("reset", (paused,), {}),
    ]


def report(state):
    state = state or {"messages": []}
    found = {"results": kit.results(state), "paused": "__interrupt__" in state}
    print(json.dumps({**found, "ran": sorted(kit.RAN)}), flush=True)
    kit.RAN.clear()


def run_sync(guard, database, postgres, actions):
    with (PostgresSaver if postgres else SqliteSaver).from_conn_string(
        database
    ) as saver:
        saver.setup()
        for action in actions:
            app = kit.guarded(guard, build(action), saver)
            for method, args, options in steps(action):
                report(getattr(app, method)(*args, **options))


async def run_async(guard, database, postgres, actions):
    kind = AsyncPostgresSaver if postgres else AsyncSqliteSaver
    async with kind.from_conn_string(database) as saver:
        await saver.setup()
        for action in actions:
            app = kit.guarded(guard, build(action), saver)
            for method, args, options in steps(action):
                report(await getattr(app, "a" + method)(*args, **options))


if __name__ == "__main__":
    project, database, mode, *actions = sys.argv[1:]
    given = Guard.load(project), database, database.startswith("host="), actions
    if mode == "sync":
        run_sync(*given)
    else:
        asyncio.run(run_async(*given))
