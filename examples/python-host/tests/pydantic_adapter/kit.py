"""Real Pydantic AI agents on scripted models, and tools that record being run."""

import re
from contextlib import contextmanager

import pytest
from highwater import Denied
from highwater.pydantic_ai import GuardedAgent
from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

ADA = {"user_id": "ada", "conversation_id": "c1"}
SECRET = "salary-914000"


def call(name, **arguments):
    return ToolCallPart(name, arguments)


@contextmanager
def denied(expected):
    with pytest.raises(Denied) as caught:
        yield
    assert caught.value.code == expected


class World:
    def __init__(self):
        self.ran, self.asked, self.heard, self.delegates = [], [], {}, {}

    def model(self, name, turns):
        """A turn is text, a part, or a list of parts."""
        turns = list(turns)

        def parts(messages):
            self.asked.append(name)
            seen = [part for message in messages for part in message.parts]
            self.heard[name] = [_gist(p) for p in seen if isinstance(p, ToolReturnPart)]
            turn = turns.pop(0)
            turn = TextPart(turn) if isinstance(turn, str) else turn
            return turn if isinstance(turn, list) else [turn]

        async def respond(messages, info):
            return ModelResponse(parts(messages))

        async def stream(messages, info):
            for index, part in enumerate(parts(messages)):
                if isinstance(part, TextPart):
                    yield part.content
                else:
                    arguments, call_id = part.args_as_json_str(), part.tool_call_id
                    yield {
                        index: DeltaToolCall(
                            part.tool_name, arguments, tool_call_id=call_id
                        )
                    }

        return FunctionModel(respond, stream_function=stream)

    def tool(self, name, result="ok", **options):
        async def run(to: str = "", cc: str = "", tenant: str = ""):
            self.ran.append(name)
            return result

        return Tool(run, name=name, **options)

    def agent(self, name, *turns, tools=None, callees=(), **options):
        if tools is None:
            tools = [
                self.tool("payroll", SECRET),
                *map(self.tool, ["crm_query", "web_search", "send_email"]),
            ]
        tools = [*tools, *map(self.asking, callees)]
        return Agent(self.model(name, turns), name=name, tools=tools, **options)

    def asking(self, callee, **options):
        async def ask():
            return (await callee.run("Help", **options)).output

        self.delegates[ask] = callee
        return Tool(ask, name=callee.name)

    def guarded(self, guard, agent, channel="chat", **options):
        return GuardedAgent(
            guard, agent, channel=channel, delegates=self.delegates, **options
        )


def _gist(part):
    """A result, or its code if it is a denial."""
    denial = re.match(r"Denied by policy \((\w+)\)", str(part.content))
    return denial[1] if denial else part.content
