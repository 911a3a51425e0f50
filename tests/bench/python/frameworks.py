"""Times a scripted run in OpenAI Agents and Pydantic AI, unguarded and guarded with the audit log.

A run is one request that takes ten model turns: eight call a tool whose recipient the
policy reads, one asks a subagent, which calls the tool and answers, and the last replies.
The model takes no time, so the ratio is the worst case. Both apps keep their history.

    python tests/bench/python/frameworks.py [--runs 100]
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time

import agents
import pydantic_ai
from agents.testing import assistant_message, function_call
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import Guard, public_key, sign_certificate
from highwater.openai_agents import GuardedRunner
from highwater.pydantic_ai import GuardedAgent
from pydantic_ai import messages
from pydantic_ai.models.function import FunctionModel

LOOKUP = "lookup", json.dumps({"query": "Acme", "desk": "sales@acme.example"})
ASK = "helper", json.dumps({"input": "Help"})
SCRIPTS = {"lead": [*[LOOKUP] * 4, ASK, *[LOOKUP] * 4], "helper": [LOOKUP]}
ROWS = "3 open deals"
RESULTS = [*[ROWS] * 4, "Done", *[ROWS] * 4]
WARM_UP = 3


async def lookup(query: str, desk: str) -> str:
    """Searches the customer database."""
    return ROWS


class Scripted(agents.Model):
    """The SDK's own scripted model copies each request, which would hide the guard's cost."""

    def __init__(self, name):
        self.script = SCRIPTS[name]

    async def get_response(self, system_instructions, input, *args, **options):
        turn = sum(item.get("type") == "function_call" for item in input)
        calls = [function_call(*c, call_id=str(turn)) for c in self.script[turn:][:1]]
        output = calls or [assistant_message("Done")]
        return agents.ModelResponse(output, agents.Usage(), None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


def openai_app(guard):
    tool = agents.function_tool(lookup)
    helper = agents.Agent("helper", model=Scripted("helper"), tools=[tool])
    tools = [tool, helper.as_tool("helper", "Helps")]
    lead = agents.Agent("lead", model=Scripted("lead"), tools=tools)
    runner = guard and GuardedRunner(guard, lead, channel="chat")

    async def run(conversation):
        history = agents.SQLiteSession(conversation)
        if runner:
            result = await runner.run(
                "Go", user="ada", conversation=conversation, session=history
            )
        else:
            result = await agents.Runner.run(lead, "Go", session=history)
        history.close()
        return [i.output for i in result.new_items if i.type == "tool_call_output_item"]

    return run


def pydantic_model(name):
    async def respond(history, info):
        turn = len(history) // 2
        calls = [messages.ToolCallPart(*c) for c in SCRIPTS[name][turn:][:1]]
        return messages.ModelResponse(calls or [messages.TextPart("Done")])

    return FunctionModel(respond)


def pydantic_app(guard):
    callee = pydantic_ai.Agent(pydantic_model("helper"), name="helper", tools=[lookup])

    async def helper(input: str) -> str:
        return (await callee.run(input)).output

    lead = pydantic_ai.Agent(
        pydantic_model("lead"), name="lead", tools=[lookup, helper]
    )
    if guard:
        lead = GuardedAgent(guard, lead, channel="chat", delegates={helper: callee})

    async def run(conversation):
        result = await lead.run("Go", user_id="ada", conversation_id=conversation)
        parts = [part for message in result.all_messages() for part in message.parts]
        return [p.content for p in parts if isinstance(p, messages.ToolReturnPart)]

    return run


def configure(guard):
    key, level = Ed25519PrivateKey.generate(), "CONFIDENTIAL"
    entry = {"integration": "app", "action": "use", "accepts": level, "returns": level}
    guard.configure(
        {
            "owners": {"it": [public_key(key)]},
            "tools": {"lookup": {**entry, "recipient_args": ["desk"]}},
            "channels": {"chat": {"level": level}},
            "recipients": {"*@acme.example": level},
        }
    )
    for agent in SCRIPTS:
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


async def medians(apps, runs):
    """Milliseconds of wall and CPU time for each app. They take turns, so drift hits both."""
    times = [[] for _ in apps]
    for run in range(WARM_UP + runs):
        for app, taken in zip(apps, times, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            results = await app(str(run))
            taken.append((time.perf_counter() - wall, time.process_time() - cpu))
            if results != RESULTS:
                raise SystemExit(f"the run left its script: {results}")
    return [
        [
            statistics.median(clock) * 1000
            for clock in zip(*taken[WARM_UP:], strict=True)
        ]
        for taken in times
    ]


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    agents.set_tracing_disabled(True)
    with tempfile.TemporaryDirectory() as logs, Guard(audit_dir=logs) as guard:
        configure(guard)
        for name, build in ("OpenAI Agents", openai_app), ("Pydantic AI", pydantic_app):
            plain, guarded = await medians([build(None), build(guard)], runs)
            print(
                f"{name:15}unguarded {plain[0]:6.1f} ms, guarded {guarded[0]:6.1f} ms, "
                f"{guarded[0] / plain[0]:.2f}x ({guarded[1] / plain[1]:.2f}x in CPU time)"
            )


if __name__ == "__main__":
    asyncio.run(main())
