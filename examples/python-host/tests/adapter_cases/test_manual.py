"""Runs each whole example in the Python pages, on the starter project."""

import os
import re
from importlib.util import find_spec

import pytest
from core.support import REPOSITORY, python, run

PAGES = ["python", "adapters", "langchain", "openai-agents", "pydantic-ai", "wrappers"]
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "CREWAI_TRACING_ENABLED": "false",
}
DENYING_HOOK = """
from crewai.hooks import register_before_tool_call_hook
from highwater import Denied

def deny(context):
    print("hook denied", context.tool_name)
    raise Denied("write_down", "no tool may run")

register_before_tool_call_hook(deny)
"""
needs_crewai = pytest.mark.skipif(not find_spec("crewai"), reason="needs CrewAI")


def blocks(page):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def examples(page):
    """Each program that has its output after it, with the policy that was added above it."""
    added, code = "", ""
    for language, text in blocks(page):
        if language == "yaml":
            added += text
        elif language == "python":
            code = text
        elif language == "text":
            yield added, code, text


@pytest.mark.parametrize(
    ("added", "code", "printed"),
    [
        pytest.param(
            *example,
            id=f"{page}-{number}",
            marks=[needs_crewai] * ("crewai" in example[1]),
        )
        for page in PAGES
        for number, example in enumerate(examples(page))
    ],
)
def test_an_example_prints_what_its_page_says(cli, tmp_path, added, code, printed):
    run(cli, "init", tmp_path / "project")
    with (tmp_path / "project" / "policy.yaml").open("a") as policy:
        policy.write(added)
    assert python(code, cwd=tmp_path, env=os.environ | NO_TELEMETRY) == printed


@needs_crewai
def test_crewai_runs_a_tool_that_a_hook_denied(cli, tmp_path):
    """The reason for the page's warning. The wrappers beneath the hook still hold."""
    _, code, printed = next(e for e in examples("wrappers") if "crewai" in e[1])
    run(cli, "init", tmp_path / "project")
    output = python(DENYING_HOOK + code, cwd=tmp_path, env=os.environ | NO_TELEMETRY)
    assert "hook denied crm_query" in output
    assert output.endswith(printed)


@pytest.mark.parametrize(
    "page", ["langchain", "deepagents", "openai-agents", "pydantic-ai"]
)
def test_the_guard_takes_at_most_five_lines(page):
    _, code, _ = next(examples(page))
    ours = [
        line for line in code.splitlines() if re.search("(?i)highwater |guard", line)
    ]
    assert 0 < len(ours) <= 5
    assert all(line.endswith("# guard") for line in ours)


def test_the_deep_agents_page(cli, tmp_path):
    [(tools, code, printed)] = examples("deepagents")
    run(cli, "init", tmp_path / "project")
    policy = tmp_path / "project" / "policy.yaml"
    policy.write_text(policy.read_text().replace("\ntools:\n", f"\ntools:\n{tools}"))
    assert python(code, cwd=tmp_path, env=os.environ | NO_TELEMETRY) == printed


def test_the_a2a_page(cli, tmp_path):
    [(_, code, printed)] = examples("a2a")
    _, _, after_install = blocks("a2a")[0][1].partition("\n")
    path = {"PATH": f"{cli.parent}{os.pathsep}{os.environ['PATH']}"}
    run("sh", "-ec", after_install, cwd=tmp_path, env=os.environ | path)
    assert python(code, cwd=tmp_path, env=os.environ | NO_TELEMETRY) == printed
