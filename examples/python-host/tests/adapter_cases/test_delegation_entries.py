"""A delegation whose tool the policy lists is judged as that tool too."""

import pytest

from .test_cases import DRIVERS, PROJECT, play_case, worker

__all__ = ["worker"]

OPEN = PROJECT["policy"]["tools"]["web_search"]
ASK, BOSS = [{"agent": "helper"}], "boss@acme.example"
SECRET = {"level": "CONFIDENTIAL"}
SEARCHES = [[{"tool": "web_search"}], "Found"]
CASES = {
    "accepts": (
        OPEN,
        [
            {
                "taint": SECRET,
                "script": {"lead": [ASK, "Done"]},
                "expect": {"heard": {"lead": ["write_down"]}},
            }
        ],
    ),
    **{
        f"returns, with labels_results {labels}": (
            {**OPEN, "returns": "CONFIDENTIAL", "labels_results": labels},
            [
                {
                    "script": {"lead": [ASK, "Done"], "helper": SEARCHES},
                    "expect": {"heard": {"helper": ["write_down"]}, "label": SECRET},
                }
            ],
        )
        for labels in (False, True)
    },
}


def listing(name, entry):
    return {"tools": {"task" if name == "deepagents" else "helper": entry}}


@pytest.mark.parametrize("name", DRIVERS)
@pytest.mark.parametrize("case", CASES)
async def test_the_entry_counts(name, case, worker, tmp_path):
    entry, runs = CASES[case]
    case = {"policy": listing(name, entry), "runs": runs}
    await play_case(DRIVERS[name], case, worker, tmp_path)


@pytest.mark.parametrize("name", sorted(DRIVERS.keys() - {"wrappers"}))
async def test_a_person_may_approve_it(name, worker, tmp_path):
    policy = {**listing(name, OPEN), "approvers": {BOSS: "CONFIDENTIAL"}}
    waits = {"pending": [{"agent": "lead", "waives": ["write_down"]}]}
    runs = [
        {"taint": SECRET, "script": {"lead": [ASK]}, "expect": waits},
        {
            "approve": BOSS,
            "script": {"lead": ["Done"], "helper": ["Found"]},
            "expect": {"heard": {"lead": ["Found"]}},
        },
    ]
    await play_case(DRIVERS[name], {"policy": policy, "runs": runs}, worker, tmp_path)


@pytest.mark.parametrize("name", ["openai_agents", "pydantic_ai"])
async def test_its_callee_can_wait_unless_the_call_itself_did(name, worker, tmp_path):
    def policy(accepts):
        entry = {**OPEN, "accepts": accepts}
        return {**listing(name, entry), "approvers": {BOSS: "CONFIDENTIAL"}}

    def runs(first, waiting, second, heard):
        waits = {"pending": [{"agent": waiting}]}
        return [
            {"taint": SECRET, "script": {"lead": [ASK], **first}, "expect": waits},
            {
                "approve": BOSS,
                "script": {"lead": ["Done"], "helper": second},
                "expect": {"heard": {"lead": ["Found"], "helper": [heard]}},
            },
        ]

    for accepts, played in {
        "CONFIDENTIAL": runs({"helper": SEARCHES[:1]}, "helper", ["Found"], "ok"),
        "PUBLIC": runs({}, "lead", SEARCHES, "write_down"),
    }.items():
        case = {"policy": policy(accepts), "runs": played}
        await play_case(DRIVERS[name], case, worker, tmp_path / accepts)
