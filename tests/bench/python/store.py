"""Decisions on PostgreSQL, beside a bare upsert of the same database.

It starts its own server. With the package's `test` extra: python store.py [SECONDS]
"""

import asyncio
import itertools
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import psycopg
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import Guard, Session, public_key, sign_certificate

sys.path.insert(0, str(Path(__file__).parents[3] / "examples/python-host/tests/core"))
from postgres import Server

ROUNDS, STEPS = 5, 20
UPSERT = "INSERT INTO bare VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET label = excluded.label"

Steps = list[Callable[[], Any]]
ids = (f"c{number}" for number in range(sys.maxsize))
trips = itertools.count()


def counting(execute: Callable[..., Any]) -> Callable[..., Any]:
    def counted(*args: Any) -> Any:
        next(trips)
        return execute(*args)

    return counted


def make_guard(url: str) -> Guard:
    key, guard = Ed25519PrivateKey.generate(), Guard(store=url)
    crm = {
        "integration": "crm",
        "action": "read",
        "accepts": "INTERNAL",
        "returns": "INTERNAL",
    }
    guard.configure(
        {
            "owners": {"it": [public_key(key)]},
            "tools": {"crm": crm},
            "channels": {"chat": {"level": "INTERNAL"}},
        }
    )
    certificate = {
        "agent_id": "sales",
        "agent_name": "Sales",
        "created_at": "2000-01-01",
        "expires_at": "9000-01-01",
        "owner": {"type": "team", "id": "it"},
        "capabilities": {
            "integrations": ["crm"],
            "actions": ["read"],
            "max_classification": "INTERNAL",
        },
        "delegation": {
            "can_invoke_agents": False,
            "can_be_invoked_by": [],
            "max_delegation_depth": 1,
        },
    }
    guard.register(sign_certificate(certificate, key))
    return guard


def on_threads(work: list[Steps]) -> None:
    with ThreadPoolExecutor(len(work)) as pool:
        list(pool.map(lambda steps: [step() for step in steps], work))


async def as_tasks(work: list[list[Callable[[], Awaitable[object]]]]) -> None:
    async def caller(steps: Steps) -> None:
        for step in steps:
            await step()

    await asyncio.gather(*map(caller, work))


def measure(url: str, callers: int, seconds: float, stack: ExitStack) -> None:
    guard, runner = (
        stack.enter_context(make_guard(url)),
        stack.enter_context(asyncio.Runner()),
    )
    bare = [
        stack.enter_context(psycopg.connect(url, autocommit=True))
        for _ in range(callers)
    ]
    bare[0].execute("CREATE TABLE bare (id text PRIMARY KEY, label text NOT NULL)")

    def roots() -> list[Session]:
        return [
            guard.open("sales", user="u", conversation=next(ids)) for _ in range(STEPS)
        ]

    def upserts(caller: int) -> Steps:
        row = [next(ids), '{"level":"INTERNAL"}']
        return [partial(bare[caller].execute, UPSERT, row)] * STEPS

    lanes: dict[str, Callable[[int], Steps]] = {
        "bare upsert": upserts,
        "a decision that changes no label": lambda _: [
            partial(r.output, "chat") for r in roots()
        ],
        "a decision that raises the label": lambda _: [
            partial(r.tool, "crm") for r in roots()
        ],
        "changes no label, awaited": lambda _: [
            partial(r.aio.output, "chat") for r in roots()
        ],
        "raises the label, awaited": lambda _: [
            partial(r.aio.tool, "crm") for r in roots()
        ],
    }
    spent: dict[str, float] = dict.fromkeys(lanes, 0.0)
    made: Counter[str] = Counter()
    rounds, end = 0, perf_counter() + seconds
    while rounds < ROUNDS or perf_counter() < end:
        rounds += 1
        for name, lane in lanes.items():
            work = [lane(caller) for caller in range(callers)]  # This is not timed.
            before, start = next(trips), perf_counter()
            if name.endswith("awaited"):
                runner.run(as_tasks(work))
            else:
                on_threads(work)
            spent[name] += perf_counter() - start
            made[name] += next(trips) - before - 1
    steps = rounds * callers * STEPS
    for name in lanes:
        rate, ratio = steps / spent[name], spent["bare upsert"] / spent[name]
        print(
            f"| {name} | {callers} | {made[name] / steps:g} | {rate:.0f} | {ratio:.2f}× |"
        )


psycopg.Connection.execute = counting(psycopg.Connection.execute)
print("| Python, PostgreSQL | callers | round trips | a second | beside the upsert |")
print("|---|---|---|---|---|")
with Server() as server:
    for callers in (1, 8):
        with ExitStack() as stack:
            seconds = float(sys.argv[1]) if sys.argv[1:] else 5
            measure(server.new_database(), callers, seconds, stack)
