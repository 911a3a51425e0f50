"""Two hosts: the caller's runs "a" and "intern", and the callee's serves "c"."""

import os
import time
import uuid
from contextlib import AsyncExitStack

os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"

import grpc
import httpx
import pytest
from a2a.client import ClientConfig
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryPushNotificationConfigStore, InMemoryTaskStore
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import public_key
from highwater.a2a import GuardedClient, GuardedHandler

from .kit import Agent, Network, card_at, serving

KEYS = {name: Ed25519PrivateKey.generate() for name in ("caller", "relay", "callee")}
HOSTS = {"a": "caller", "intern": "caller", "b": "relay", "c": "callee", "d": "callee"}


class World:
    def __init__(self, make_guard, stack, transport, streaming):
        self.stack, self.transport, self.streaming = stack, transport, streaming
        self.keys = KEYS
        self.ahead = 0
        self.caller = make_guard(host_key=KEYS["caller"])
        self._make_guard = make_guard
        self.agent, self.network, self.store = Agent(), Network(), InMemoryTaskStore()

    async def serve(self, **options):
        """Starts a worker of the callee's, on the same task store, and dials it."""
        self.callee = self._make_guard(
            host_key=KEYS["callee"], clock=lambda: time.time() + self.ahead, **options
        )
        self.url = await self.stack.enter_async_context(
            serving(self._handler, self.transport)
        )
        self.card = card_at(self.url, self.transport)
        self.client = self.dial("c")

    def _handler(self, card):
        push = InMemoryPushNotificationConfigStore()
        inner = DefaultRequestHandler(
            self.agent, self.store, card, push_config_store=push
        )
        self.stack.push_async_callback(inner.aclose)
        return GuardedHandler(self.callee, "c", inner)

    def config(self, **options):
        http = httpx.AsyncClient(transport=self.network, timeout=60)
        self.stack.push_async_callback(http.aclose)
        return ClientConfig(
            streaming=self.streaming,
            httpx_client=http,
            grpc_channel_factory=grpc.aio.insecure_channel,
            supported_protocol_bindings=[self.transport],
            **options,
        )

    def dial(self, agent, **options):
        client = GuardedClient(agent, self.card, self.config(**options))
        self.stack.push_async_callback(client.close)
        return client

    def open(self, agent="a", taint=None, **options):
        name = str(uuid.uuid4())
        return self.caller.open(
            agent, user="user", conversation=name, taint=taint, **options
        )


@pytest.fixture
def transport():
    return "JSONRPC"


@pytest.fixture
def streaming():
    return False


@pytest.fixture
async def world(make_guard, policy, transport, streaming):
    policy["remote"] = {
        agent: {"hosts": [public_key(KEYS[host])]} for agent, host in HOSTS.items()
    }
    async with AsyncExitStack() as stack:
        world = World(make_guard, stack, transport, streaming)
        await world.serve()
        yield world
        world.agent.proceed.set()
