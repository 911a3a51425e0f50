"""The official Python client, through the gateway, to the real filesystem and everything servers."""

import asyncio
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, types

Server = str | StdioServerParameters


@pytest.fixture
def arguments(tmp_path: Path) -> list[str]:
    return json.loads(subprocess.check_output(["node", Path(__file__).resolve().with_name("project.mjs"), tmp_path]))


@pytest.fixture(params=["stdio", "http"])
def gateway(request: pytest.FixtureRequest, arguments: list[str]) -> Iterator[Server]:
    if request.param == "stdio":
        yield StdioServerParameters(command="highwater", args=arguments)
        return
    command = ["highwater", *arguments, "--listen", "0", "--no-auth"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        yield next(line for line in process.stderr if "listening" in line).split("url=")[1].strip()
        process.terminate()


async def text(client: Client, tool: str, **arguments: str) -> str:
    return (await client.call_tool(tool, arguments)).content[0].text


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_a_leak_is_blocked_until_a_person_approves(
    gateway: Server, arguments: list[str], mode: str, version: str
) -> None:
    dialogs: list[str] = []
    steps: list[float] = []

    async def person(_: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        dialogs.append(params.message)
        return types.ElicitResult(action="accept", content={"approve": True})

    async def progress(done: float, _total: float | None, _message: str | None) -> None:
        steps.append(done)

    async def converse() -> None:
        async with Client(gateway, mode=mode) as client:
            assert client.protocol_version == version
            assert await text(client, "everything__echo", message="hi") == "Echo: hi"
            assert await text(client, "files__read_text_file", path="pay.txt") == "182,000"
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert "files__write_file" in names
            assert "everything__get-env" not in names
            assert "unknown_tool" in await text(client, "everything__get-env")
            slow = "everything__trigger-long-running-operation"
            await client.call_tool(slow, {"duration": 1, "steps": 4}, progress_callback=progress)
            assert steps[:2] == [1, 2]
            uri = (await client.list_resources()).resources[0].uri
            assert (await client.read_resource(uri)).contents[0].uri == uri
            prompt = await client.get_prompt("everything__args-prompt", {"city": "Oslo"})
            assert "Oslo" in prompt.messages[0].content.text

            denial = await text(client, "everything__echo", message="182,000")
            assert "write_down" in denial
            held = denial.split("gateway approve ")[1].split()[0]
            command = ["highwater", "gateway", "approve", held, "--yes", *arguments[1:]]
            await asyncio.to_thread(subprocess.run, command, check=True)
            assert await text(client, "everything__echo", message="182,000") == "Echo: 182,000"

        async with Client(gateway, mode=mode, elicitation_callback=person) as client:
            assert await text(client, "everything__echo", message="182,000") == "Echo: 182,000"

    asyncio.run(converse())
    assert len(dialogs) == 1
    assert 'Arguments: {"message":"182,000"}' in dialogs[0]
