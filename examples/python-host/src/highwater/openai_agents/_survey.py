"""Finds the paths of an app that cannot be guarded."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agents import Agent, FunctionTool, Handoff, ModelSettings, Tool
from agents.sandbox import SandboxAgent

from ._app import App

_PASSED_THROUGH = (
    "tools",
    "web_search_options",
    "prompt",
    "conversation",
    "previous_response_id",
)


def callee_of(tool: Tool) -> Agent[Any] | None:
    """The agent behind a tool that `Agent.as_tool` made."""
    agent = tool._agent_instance if isinstance(tool, FunctionTool) else None
    return agent if isinstance(agent, Agent) else None


def reachable(root: Agent[Any]) -> list[Agent[Any]]:
    """Root and every agent that its tools and hand-offs lead to."""
    found, seen = [root], {id(root)}
    for agent in found:
        for other in (*map(callee_of, agent.tools), *map(_receiver_of, agent.handoffs)):
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                found.append(other)
    return found


def problems(app: App, agents: Iterable[Agent[Any]]) -> list[str]:
    """Everything that would get past the guard, or that it would deny every time."""
    found = []
    if not app.guard.has_channel(app.channel):
        found.append(f"channel {app.channel!r} is not in the policy")
    for agent in agents:
        receivers = (
            item.agent_name for item in agent.handoffs if isinstance(item, Handoff)
        )
        for name in (agent.name, *receivers):
            if not app.guard.has_agent(app.id_of(name)):
                found.append(
                    f"agent {name!r} has no certificate (id {app.id_of(name)!r})"
                )
        found.extend(bypasses(agent, agent.tools))
        found.extend(
            f"tool {tool.qualified_name!r} of agent {agent.name!r} is not in the policy"
            for tool in agent.tools
            if isinstance(tool, FunctionTool)
            and callee_of(tool) is None
            and not app.guard.has_tool(tool.qualified_name)
        )
    return list(dict.fromkeys(found))


def bypasses(agent: Agent[Any], tools: Iterable[Tool]) -> Iterator[str]:
    """The ways in which agent could act without the guard being asked."""
    owner = f"agent {agent.name!r}"
    for tool in tools:
        if not isinstance(tool, FunctionTool):
            yield f"{owner} has the hosted or built-in tool {tool.name!r}; use a function tool"
    if isinstance(agent, SandboxAgent):
        yield f"{owner} is a sandbox agent, whose capabilities run unguarded"
    if agent.prompt is not None:
        yield f"{owner} has a stored prompt, which can bring hosted tools; use instructions"
    yield from settings_bypasses(owner, agent.model_settings)


def settings_bypasses(owner: str, settings: ModelSettings | None) -> Iterator[str]:
    """Tools and history that settings would pass straight to the provider."""
    for extra in (settings.extra_body, settings.extra_args) if settings else ():
        for key in _PASSED_THROUGH:
            if isinstance(extra, Mapping) and key in extra:
                yield f"{owner} passes {key!r} to the provider in its model settings"


def _receiver_of(item: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | None:
    if isinstance(item, Agent):
        return item
    agent = item._agent_ref() if item._agent_ref else None
    return agent if isinstance(agent, Agent) else None
