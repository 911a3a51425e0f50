"""An interrupted run. `python -m openai_adapter.worker PROJECT FILE` resumes it.

The chain is a, hand-off to b, tool c, hand-off to d, which is as deep as it may go.
"""

import asyncio
import json
import sys
from pathlib import Path

from agents import RunState
from highwater import Guard
from highwater.openai_agents import GuardedRunner

from .kit import ADA, World, agent, ask, call, codes, heard, to


def build(world, resumed):
    tools = [world.tool("wiki", "approved page", needs_approval=True)]
    before = [call("crm_query"), call("wiki")]
    after = [[call("web_search"), ask("e")], "d's answer"]
    d = world.agent(
        "d", *(after if resumed else before), tools=tools, callees=[agent("e")]
    )
    c = agent("c", *([] if resumed else [to("d")]), handoffs=[d])
    after = [call("web_search"), "b's answer"]
    b = world.agent("b", *(after if resumed else [ask("c")]), callees=[c])
    return agent("a", *([] if resumed else [to("b")]), handoffs=[b]), b, d


async def interrupt(guard, file):
    runner = GuardedRunner(guard, build(World(), resumed=False)[0], channel="chat")
    result = await runner.run("Go", **ADA)
    saved = {"state": result.to_state().to_json(), "label": runner.label(result)}
    file.write_text(json.dumps(saved))


async def resume(guard, file):
    world = World()
    a, b, d = build(world, resumed=True)
    runner = GuardedRunner(guard, a, channel="chat")
    saved = json.loads(file.read_text())
    state = await RunState.from_json(a, saved["state"])
    state.approve(*state.get_interruptions())
    result = await runner.run(state, **ADA, label=saved["label"])
    return {
        "ran": world.ran,
        "d": [heard(d)[-3], *codes(d)[-2:]],
        "b": [heard(b)[-2], codes(b)[-1]],
        "output": result.final_output,
        "label": runner.label(result),
    }


if __name__ == "__main__":
    with Guard.load(sys.argv[1]) as loaded:
        print(json.dumps(asyncio.run(resume(loaded, Path(sys.argv[2])))))
