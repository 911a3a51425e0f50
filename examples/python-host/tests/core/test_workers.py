"""Go, Node and Python workers on one database, and the example of two workers."""

import collections
import contextlib
import itertools
import os
import random
import shutil
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives import serialization as ser
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from highwater import Guard, public_key

from .support import REPOSITORY, run, start, until

SOURCES = REPOSITORY / "tests" / "hosts" / "workers"
NODE_HOST = REPOSITORY / "examples" / "node-host" / "dist" / "index.js"

pytestmark = pytest.mark.skipif(
    not (shutil.which("go") and shutil.which("node") and NODE_HOST.exists()),
    reason="needs Go, Node and a build of examples/node-host",
)


class Worker:
    def __init__(self, *command):
        self.command = command
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def tell(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def hear(self):
        """The code and the compartments, or no code if it died first."""
        line = self.process.stdout.readline()
        code, *compartments = line.split() if line.endswith("\n") else [None]
        return code, set(compartments)

    def stop(self):
        with self.process:
            self.process.kill()

    def restart(self):
        self.stop()
        self.start()
        assert self.hear()[0] == "ready"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    binary = tmp_path_factory.mktemp("go") / "worker"
    run("go", "build", "-o", binary, SOURCES, cwd=REPOSITORY)
    return [
        [binary],
        ["node", SOURCES / "worker.mjs"],
        [sys.executable, SOURCES / "worker.py"],
    ]


@pytest.fixture
def fleet(programs, postgres, make_project, policy, tmp_path):
    """A guard that calls the workers and reads their store, and the workers."""
    near, far = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    policy["remote"] = {
        "sales": {"hosts": [public_key(near)]},
        "analyst": {"hosts": [public_key(far)]},
    }
    project = make_project({"sales": "RESTRICTED", "analyst": "RESTRICTED"})
    url, key = postgres.new_database(), tmp_path / "far.pem"
    key.touch(0o600)
    key.write_bytes(
        far.private_bytes(ser.Encoding.PEM, ser.PrivateFormat.PKCS8, ser.NoEncryption())
    )
    with contextlib.ExitStack() as stack:
        # They start together, so they race to make the tables and the row.
        workers = [Worker(*program, project, url, key) for program in programs]
        for worker in workers:
            stack.callback(worker.stop)
        assert [worker.hear()[0] for worker in workers] == ["ready"] * 3
        yield (
            stack.enter_context(Guard.load(project, store=url, host_key=near)),
            workers,
        )


def test_no_acknowledged_rise_is_lost(fleet, postgres):
    guard, workers = fleet
    names, dice = (f"n{n}" for n in itertools.count()), random.Random(11)
    acknowledged = set()

    def rise_together(meanwhile=lambda: None):
        before, asked = set(acknowledged), [next(names) for _ in workers]
        for worker, name in zip(workers, asked, strict=True):
            worker.tell("rise", name)
        meanwhile()
        codes = []
        for worker, name in zip(workers, asked, strict=True):
            code, held = worker.hear()
            codes.append(code)
            if code == "ok":
                assert held >= before | {name}
                acknowledged.add(name)
        return codes

    def kill(worker):
        time.sleep(dice.uniform(0, 0.003))
        worker.process.kill()

    for turn in range(6):
        for _ in range(5):
            assert rise_together() == ["ok"] * 3
        victim = workers[turn % 3]
        assert set(rise_together(lambda victim=victim: kill(victim))) <= {"ok", None}
        victim.restart()
        if turn == 2:
            try:
                assert set(rise_together(postgres.stop)) <= {"ok", "store_failed"}
                assert rise_together() == ["store_failed"] * 3
            finally:
                postgres.start()
            assert any(rise_together() == ["ok"] * 3 for _ in range(20))
    (stored,) = guard.conversations()
    assert set(stored.label.compartments) >= acknowledged
    assert len(acknowledged) > 100


def test_replicas_accept_an_envelope_once(fleet, postgres):
    guard, workers = fleet
    caller = start(guard, conversation="caller")

    def offer(envelope, to):
        for worker in to:
            worker.tell("accept", envelope)
        return collections.Counter(worker.hear()[0] for worker in to)

    def new_envelope():
        return caller.send("analyst", b"").envelope

    for _ in range(20):
        assert offer(new_envelope(), workers) == {"ok": 1, "envelope_replayed": 2}

    # Each is taken by one worker, so after the crash only the database can tell the others.
    taken, late = [new_envelope() for _ in workers], new_envelope()
    for envelope, worker in zip(taken, workers, strict=True):
        assert offer(envelope, [worker]) == {"ok": 1}
    postgres.stop()
    postgres.start()
    for worker in workers:
        until(lambda worker=worker: offer(new_envelope(), [worker]) == {"ok": 1})
    for envelope in taken:
        assert offer(envelope, workers) == {"envelope_replayed": 3}
    assert offer(late, workers) == {"ok": 1, "envelope_replayed": 2}

    for worker in workers:
        worker.restart()
    assert offer(late, workers) == {"envelope_replayed": 3}
    assert offer(new_envelope(), workers) == {"ok": 1, "envelope_replayed": 2}


def test_the_example(postgres):
    script = REPOSITORY / "examples" / "workers" / "run.sh"
    printed = run(script, env=os.environ | {"PYTHON": sys.executable})
    assert "highwater.decisions op=invoke code=cert_revoked" in printed
