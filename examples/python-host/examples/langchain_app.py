"""A LangChain sales assistant whose analyst reads the CRM. Only the model is scripted.

Run it with the `langchain` extra installed: python examples/langchain_app.py
"""

from collections.abc import Sequence
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import Denied, Guard, public_key, sign_certificate
from highwater.langchain import GuardedGraph, guard_middleware
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import tracing_context


class ScriptedModel(BaseChatModel):
    """Calls the tool listed for the user's message, then repeats its result."""

    script: dict[str, str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        return self

    def _generate(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> ChatResult:
        last = messages[-1]
        reply = AIMessage(last.text)
        if isinstance(last, HumanMessage):
            call = {"name": self.script[last.text], "args": {"query": last.text}}
            reply = AIMessage("", tool_calls=[{**call, "id": str(len(messages))}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def make_guard() -> Guard:
    """A real application keeps these in files, and calls Guard.load."""
    key, guard = Ed25519PrivateKey.generate(), Guard()
    tools = {"crm_query": ("crm", "CONFIDENTIAL"), "web_search": ("web", "PUBLIC")}
    guard.configure(
        {
            "owners": {"it": [public_key(key)]},
            "tools": {
                name: {
                    "integration": to,
                    "action": "read",
                    "accepts": at,
                    "returns": at,
                }
                for name, (to, at) in tools.items()
            },
            "channels": {"chat": {"level": "RESTRICTED"}, "blog": {"level": "PUBLIC"}},
        }
    )
    for agent, integration in ("sales", "web"), ("analyst", "crm"):
        certificate = {
            "agent_id": agent,
            "agent_name": agent.title(),
            "created_at": "2000-01-01T00:00:00Z",
            "expires_at": "2200-01-01T00:00:00Z",
            "owner": {"type": "team", "id": "it"},
            "capabilities": {
                "integrations": [integration],
                "actions": ["read"],
                "max_classification": "CONFIDENTIAL",
            },
            "delegation": {
                "can_invoke_agents": agent == "sales",
                "can_be_invoked_by": ["sales"],
                "max_delegation_depth": 1,
            },
        }
        guard.register(sign_certificate(certificate, key))
    return guard


DEALS, NEWS = "Which deal is largest?", "Look for news about it."


@tool
def crm_query(query: str) -> str:
    """Search the CRM."""
    return "Acme, at 2.4 million"


@tool
def web_search(query: str) -> str:
    """Search the web."""
    return "No news today"


analyst = create_agent(
    ScriptedModel(script={DEALS: "crm_query"}),
    [crm_query],
    middleware=guard_middleware("analyst"),
)


@tool
def ask_analyst(query: str) -> str:
    """Ask the analyst."""
    return str(analyst.invoke({"messages": [HumanMessage(query)]})["messages"][-1].text)


sales = create_agent(
    ScriptedModel(script={DEALS: "ask_analyst", NEWS: "web_search"}),
    [ask_analyst, web_search],
    middleware=guard_middleware("sales", subagents={"ask_analyst": analyst}),
    checkpointer=InMemorySaver(),
)


def main(guard: Guard) -> None:
    chat = GuardedGraph(guard, sales, channel="chat")
    blog = GuardedGraph(guard, sales, channel="blog")
    config: RunnableConfig = {"configurable": {"thread_id": "1", "user_id": "user_1"}}

    def say(text: str) -> None:
        result = chat.invoke({"messages": [HumanMessage(text)]}, config)["messages"][-2]
        print(f"{result.name:>11}: {result.text}")

    say(DEALS)
    say(NEWS)
    try:
        for token in blog.stream({"messages": [DEALS]}, config, stream_mode="messages"):
            print(token)
    except Denied as denied:
        print(f"{'blog':>11}: {denied}")
    chat.reset(config)
    print(f"{'reset':>11}: the user erased the history, and the taint with it")
    say(NEWS)


if __name__ == "__main__":
    with make_guard() as guard, tracing_context(enabled=False):
        main(guard)
