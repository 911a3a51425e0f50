"""What release 0.1.0 stored, which wrote the files in testdata."""

import json
from pathlib import Path

import pytest
from agents import SQLiteSession
from highwater.openai_agents import GuardedRunner

from . import worker
from .kit import ADA, call, codes, heard

TESTDATA = Path(__file__).with_name("testdata")
HISTORY = json.loads((TESTDATA / "history-v1.json").read_text())


@pytest.mark.parametrize("kept_in", ["a session", "a list"])
@pytest.mark.parametrize("uses_trust", [False, True])
async def test_a_history_opens_whole(make_guard, policy, world, kept_in, uses_trust):
    options = dict(ADA)
    label = {"level": "CONFIDENTIAL"}
    if uses_trust:
        policy["tools"]["wiki"]["returns_untrusted"] = True
        policy["compartments"] = {"unlabelled": {"channels": ["chat"]}}
        options["scope"] = ["unlabelled"]
        label |= {"untrusted": True, "compartments": ["unlabelled"]}
    given = [{"role": "user", "content": "And now?"}]
    if kept_in == "a session":
        options["session"] = SQLiteSession("c1")
        await options["session"].add_items(HISTORY["session"])
    else:
        given, options["label"] = HISTORY["items"] + given, HISTORY["label"]
    sales = world.agent("sales", call("web_search"), "Done")
    runner = GuardedRunner(make_guard(), sales, channel="chat")
    result = await runner.run(given, **options)
    assert (heard(sales)[0], codes(sales)[1]) == ("ok", "write_down")
    assert runner.label(result)["label"] == label


async def test_an_interrupted_run_resumes(guard):
    resumed = await worker.resume(guard, TESTDATA / "interrupted-v1.json")
    assert resumed["d"] == ["approved page", "write_down", "depth"]
    assert resumed["label"]["label"] == {"level": "CONFIDENTIAL"}
