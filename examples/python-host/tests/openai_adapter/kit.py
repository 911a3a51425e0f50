"""Real SDK agents on scripted models, and tools that record being run."""

import itertools
import os
from contextlib import contextmanager

import pytest
from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from highwater import Denied

set_tracing_disabled(True)

ADA = {"user": "ada", "conversation": "c1"}
SECRET = "salary-914000"

_numbers = itertools.count()


def call(name, **arguments):
    return function_call(
        name, arguments, call_id=f"call_{os.getpid()}_{next(_numbers)}"
    )


def ask(name):
    return call(name, input="Please help")


def to(name):
    return call(f"transfer_to_{name}")


def say(text):
    return assistant_message(text, item_id=f"msg_{os.getpid()}_{next(_numbers)}")


def step(turn):
    """A model turn: text, a call, a list of calls, an error or an async function."""
    if isinstance(turn, str):
        return [say(turn)]
    if isinstance(turn, Exception):
        return ModelStep.raise_error(turn)
    if callable(turn):
        return ModelStep.respond(turn)
    return turn if isinstance(turn, list) else [turn]


def agent(name, *turns, **options):
    return Agent(name=name, model=ScriptedModel(map(step, turns)), **options)


def as_tool(callee, **options):
    return callee.as_tool(callee.name, "Asks a colleague", **options)


def heard(who):
    """The tool results in the last request to an agent's model."""
    items = who.model.last_call.input
    return [i["output"] for i in items if i.get("type") == "function_call_output"]


def code(result):
    """The code of the denial that a tool result reports, or None."""
    denied = result.startswith("Denied by policy (")
    return result.split("(")[1].split(")")[0] if denied else None


def codes(who):
    return [code(result) for result in heard(who)]


@contextmanager
def denied(expected):
    with pytest.raises(Denied) as caught:
        yield
    assert caught.value.code == expected


class World:
    def __init__(self):
        self.ran = []

    def tool(self, name, result="ok", **options):
        async def run(to: str = "", cc: list[str] | None = None):
            self.ran.append(name)
            return result

        return function_tool(run, name_override=name, strict_mode=False, **options)

    @property
    def tools(self):
        return [
            self.tool("payroll", SECRET),
            *map(self.tool, ["crm_query", "web_search", "send_email"]),
        ]

    def agent(self, name, *turns, callees=(), **options):
        tools = [*self.tools, *map(as_tool, callees), *options.pop("tools", ())]
        return agent(name, *turns, tools=tools, **options)
