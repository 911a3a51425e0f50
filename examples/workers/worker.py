"""One worker of a sales app, as an ASGI app on uvicorn. It prints its port.

Arguments: PROJECT DATABASE_URL AUDIT_PARENT
"""

import asyncio
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import uvicorn
from highwater import Denied, Guard
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

reader = InMemoryMetricReader()  # A real app exports to its collector.
metrics.set_meter_provider(MeterProvider([reader]))


async def turn(guard: Guard, conversation: str, action: str) -> str:
    """One turn of a conversation. Any worker may get it, and none keeps it open."""
    # A real app takes the user from its authentication.
    sales = await guard.aio.open("sales", user="dana", conversation=conversation)
    try:
        match action:
            case "read-crm":
                await sales.aio.tool("crm_query")
            case "post-on-blog":
                await sales.aio.output("blog")
            case "ask-analyst":
                async with sales.delegate("analyst", "Search the wiki") as analyst:
                    await analyst.aio.tool("wiki_search")
            case _:
                return "no such action"
        return "ok"
    finally:
        await sales.aio.close()


def denials() -> str:
    data: Any = reader.get_metrics_data()
    return "\n".join(
        f"{metric.name} op={labels['highwater.op']} code={labels['highwater.code']}"
        f" {point.value}"
        for metric in data.resource_metrics[0].scope_metrics[0].metrics
        if metric.name == "highwater.decisions"
        for point in metric.data.data_points
        if (labels := point.attributes)["highwater.code"] != "ok"
    )


async def app(
    guard: Guard, scope: Any, _: object, send: Callable[[Any], Awaitable[None]]
) -> None:
    match scope["path"].split("/"):
        case ["", conversation, action]:
            try:
                text = await turn(guard, conversation, action)
            except Denied as denied:
                text = denied.code
        case _:
            text = denials()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})


def main(project: str, url: str, logs: str) -> None:
    with (
        Guard.load(
            project, store=url, audit_parent=logs, watch=True, telemetry=True
        ) as guard,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        print(listener.getsockname()[1], flush=True)
        config = uvicorn.Config(
            partial(app, guard), interface="asgi3", lifespan="off", log_level="warning"
        )
        asyncio.run(uvicorn.Server(config).serve([listener]))


if __name__ == "__main__":
    # uvicorn raises SIGTERM again once it has stopped. Exiting then seals the log.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    main(*sys.argv[1:])
