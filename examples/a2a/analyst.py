"""The Python host of run.sh. It serves the agent "analyst" until it is stopped."""

import signal
import socket
import sys
from pathlib import Path

import httpx
import uvicorn
from a2a.client import A2ACardResolver, ClientConfig
from a2a.helpers import get_message_text, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    Role,
    SendMessageRequest,
)
from starlette.applications import Starlette

# isort: split
from highwater import Denied, Guard, Session, load_key
from highwater.a2a import GuardedClient, GuardedHandler, extension, session_of


class Analyst(AgentExecutor):
    """Stands in for a model: it tries whatever it is told, and reports the verdict."""

    def __init__(self, go_url: Path) -> None:
        self.go_url = go_url

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        session, task = session_of(context), context.get_user_input()
        try:
            answer = f"ok: {await self.work(session, task)}"
        except Denied as denied:
            answer = f"{denied.code}: {denied.reason}"
        await event_queue.enqueue_event(new_text_message(answer))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Does nothing: this agent answers with messages, so it has no task."""

    async def work(self, session: Session, task: str) -> str:
        match task.split():
            case ["Post", *_, channel]:
                await session.aio.output(channel)
                return "posted"
            case ["Read", *_, tool]:
                await session.aio.tool(tool)
                return f"read {tool}, and am {session.taint}"
            case ["Ask", agent]:
                return await self.ask(session, agent)
        return "I know how to Post, Read and Ask"

    async def ask(self, session: Session, agent: str) -> str:
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            url = f"{self.go_url.read_text()}/{agent}"
            card = await A2ACardResolver(http, url).get_agent_card()
            client = GuardedClient(agent, card, ClientConfig(httpx_client=http))
            message = new_text_message("What do you know?", role=Role.ROLE_USER)
            events = client.send_message(session, SendMessageRequest(message=message))
            return "".join([get_message_text(event.message) async for event in events])


def card_at(url: str) -> AgentCard:
    return AgentCard(
        name="analyst",
        description="An agent of the Highwater example.",
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True, extensions=[extension()]),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            AgentSkill(id="work", name="Work", description="Obeys.", tags=["example"])
        ],
    )


def main(folder: Path) -> None:
    # Uvicorn raises the signal again once it has stopped. Exiting seals the log.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    key = load_key(folder / "python.key")
    with (
        Guard.load(
            folder / "project", host_key=key, audit_dir=folder / "python"
        ) as guard,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        card = card_at(url)
        inner = DefaultRequestHandler(
            Analyst(folder / "go.url"), InMemoryTaskStore(), card
        )
        handler = GuardedHandler(guard, "analyst", inner)
        routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")
        print(url, flush=True)
        config = uvicorn.Config(
            Starlette(routes=routes), log_level="warning", ws="none"
        )
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
