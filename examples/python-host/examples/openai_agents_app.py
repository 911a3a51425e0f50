"""A sales app on the OpenAI Agents SDK, guarded. The models are scripted: no key is needed.

The analyst reads the CRM. That taints the assistant who asked, so it can no longer search
the web, hand over to a less trusted agent, or answer on the blog, until the user resets.
"""

import asyncio

from agents import Agent, SQLiteSession, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import Denied, Guard, public_key, sign_certificate
from highwater.openai_agents import GuardedRunner


@function_tool
def crm_query() -> str:
    """Lists the open deals."""
    return "Globex: $2.4M, closing in March"


@function_tool
def web_search(query: str) -> str:
    """Searches the public web."""
    return f"Three pages about {query}"


def build_app() -> Agent:
    """The app as it was before the guard."""
    analyst_turns = [
        function_call("crm_query", {}, call_id="1"),
        assistant_message("Globex, at $2.4M"),
    ]
    sales_turns = [
        function_call("ask_analyst", {"input": "Our largest deal?"}, call_id="2"),
        function_call("web_search", {"query": "Globex $2.4M"}, call_id="3"),
        function_call("transfer_to_marketing", {}, call_id="4"),
        assistant_message("Globex, at $2.4M. I may not search for it or pass it on."),
        assistant_message("News: we are about to sign Globex!"),
        assistant_message("News: we are hiring."),
    ]
    analyst = Agent(
        name="analyst",
        tools=[crm_query],
        model=ScriptedModel([t] for t in analyst_turns),
    )
    return Agent(
        name="sales",
        tools=[web_search, analyst.as_tool("ask_analyst", "Analyses deals")],
        handoffs=[Agent(name="marketing", model=ScriptedModel())],
        model=ScriptedModel([t] for t in sales_turns),
    )


def build_guard() -> Guard:
    """A real app keeps all this in files, and calls Guard.load("project")."""
    key, guard = Ed25519PrivateKey.generate(), Guard()
    tools = {
        name: {
            "integration": name,
            "action": "read",
            "accepts": level,
            "returns": level,
        }
        for name, level in [("crm_query", "CONFIDENTIAL"), ("web_search", "PUBLIC")]
    }
    channels = {"chat": {"level": "RESTRICTED"}, "blog": {"level": "PUBLIC"}}
    guard.configure(
        {"owners": {"it": [public_key(key)]}, "tools": tools, "channels": channels}
    )
    for name in ["sales", "analyst", "marketing"]:
        certificate = {
            "agent_id": name,
            "agent_name": name,
            "created_at": "2000-01-01T00:00:00Z",
            "expires_at": "2200-01-01T00:00:00Z",
            "owner": {"type": "user", "id": "it"},
            "capabilities": {
                "integrations": list(tools),
                "actions": ["read"],
                "max_classification": "INTERNAL"
                if name == "marketing"
                else "CONFIDENTIAL",
            },
            "delegation": {
                "can_invoke_agents": name == "sales",
                "can_be_invoked_by": ["sales"],
                "max_delegation_depth": 2,
            },
        }
        guard.register(sign_certificate(certificate, key))
    return guard


async def main() -> None:
    set_tracing_disabled(True)  # Traces go to OpenAI without passing the guard.
    guard, sales, history = build_guard(), build_app(), SQLiteSession("c1")
    chat = GuardedRunner(guard, sales, channel="chat")
    blog = GuardedRunner(guard, sales, channel="blog")

    result = await chat.run(
        "Our largest deal?", user="u1", conversation="c1", session=history
    )
    for item in result.new_items:
        if item.type == "tool_call_output_item" and item.output.startswith("Denied"):
            print("model was told:", item.output)
    print(f"chat [{chat.label(result)['taint']}]:", result.final_output)

    try:
        await blog.run("Write a post", user="u1", conversation="c1", session=history)
    except Denied as denial:
        print("blog post withheld:", denial)

    await blog.reset(user="u1", conversation="c1", session=history)
    result = await blog.run(
        "Write a post", user="u1", conversation="c1", session=history
    )
    print(
        f"blog, after the user's reset [{blog.label(result)['taint']}]:",
        result.final_output,
    )


if __name__ == "__main__":
    asyncio.run(main())
