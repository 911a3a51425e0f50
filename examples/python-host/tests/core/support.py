import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from highwater import Denied

REPOSITORY = Path(__file__).resolve().parents[4]


@contextlib.contextmanager
def denied(code):
    with pytest.raises(Denied) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def start(guard, agent="sales", conversation="c1", **more):
    return guard.open(agent, user="dana", conversation=conversation, **more)


def records(directory):
    segments = sorted(directory.glob("audit-*.jsonl"))
    return [json.loads(line) for s in segments for line in s.read_bytes().splitlines()]


def wreck(guard):
    """Overwrites the module's memory, so that its next call really traps."""
    instance = guard._core.machine.instance
    instance._cover(0)
    instance._view[:] = b"\xff" * len(instance._view)


def run(*command, **options):
    done = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(script, *arguments, **options):
    return run(sys.executable, "-c", script, *arguments, **options)


def until(condition):
    """Waits for another thread or process."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
