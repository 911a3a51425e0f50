"""Python's client calls Go's server, whose client calls Python's server."""

import asyncio
import shutil
import subprocess

import pytest
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Part,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseDict
from highwater import Denied

from .kit import (
    GO_PACKAGE,
    OVER_HTTP,
    SECRET,
    VECTORS,
    artifacts,
    ask,
    card_at,
    replace,
    texts,
    withheld,
)

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="needs Go")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "relay"
    command = ["go", "build", "-buildvcs=false", "-o", path, "./testdata/relay"]
    subprocess.run(command, cwd=GO_PACKAGE, check=True)
    return path


@pytest.fixture
async def relay(world, program, make_project):
    seed = world.keys["relay"].private_bytes_raw().hex()
    process = await asyncio.create_subprocess_exec(
        *(program, make_project(), seed, world.url),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    url = (await process.stdout.readline()).decode().strip()
    world.card = card_at(url, world.transport)
    yield
    process.stdin.close()
    await process.wait()


@OVER_HTTP
@pytest.mark.usefixtures("relay")
async def test_both_sdks_agree(world):
    for world.streaming in (True, False):
        client = world.dial("b")
        await taint_crosses(world, client)
        await awkward_content_survives(world, client)
        await errors_and_refusals_cross(world, client)


@OVER_HTTP
@pytest.mark.usefixtures("relay")
async def test_both_sdks_agree_on_get_subscribe_and_cancel(world):
    request = ask("payroll ask")
    [sent] = [r async for r in world.dial("b").send_message(world.open(), request)]
    world.streaming = True
    client, task_id = world.dial("b"), sent.task.id
    reader, watcher = world.open(), world.open()

    for length in None, 0, 1:
        get = GetTaskRequest(id=task_id, history_length=length)
        task = await client.get_task(reader, get)
        assert (task.artifacts[0].parts[0].text, reader.taint) == (SECRET, "RESTRICTED")
    with pytest.raises(Denied, match="ceiling"):
        await client.get_task(world.open("intern"), get)
    with pytest.raises(TaskNotFoundError):
        await client.get_task(reader, GetTaskRequest(id="no-such-task"))

    events = client.subscribe(watcher, SubscribeToTaskRequest(id=task_id))
    assert ((await anext(events)).task.id, watcher.taint) == (task_id, "RESTRICTED")
    ended = await client.cancel_task(world.open(), CancelTaskRequest(id=task_id))
    assert ended.status.state == TaskState.TASK_STATE_CANCELED
    [last] = [event async for event in events]
    assert last.status_update.status.state == TaskState.TASK_STATE_CANCELED


async def taint_crosses(world, client):
    shown = await texts(client, world.open(taint="CONFIDENTIAL"), ask("blog"))
    assert shown == [("write_down", "CONFIDENTIAL")]
    assert await texts(client, world.open(), ask("payroll")) == [(SECRET, "RESTRICTED")]


async def awkward_content_survives(world, client):
    request = ask("echo")
    for vector in VECTORS:
        for form in [vector["covered"], *vector["same"]]:
            message = form.get("message", {})
            request.metadata.update(message.get("metadata", {}))
            for part in message.get("parts", []):
                request.message.parts.append(ParseDict(part, Part()))
    responses = [r async for r in client.send_message(world.open(), request)]
    [echoed] = [artifact for r in responses for artifact in artifacts(r)]
    assert len(echoed.parts) > 20
    sent = map(MessageToDict, request.message.parts)
    assert list(map(MessageToDict, echoed.parts)) == list(sent)


async def errors_and_refusals_cross(world, client):
    session = world.open()
    with pytest.raises(InvalidParamsError, match=SECRET):
        await texts(client, session, ask("throw"))
    assert session.taint == "RESTRICTED"
    assert await withheld(client, world.open("intern"), ask("leak")) == "ceiling"
    world.network.edit_request = replace("hello", "payroll")
    assert await withheld(client, world.open(), ask("hello")) == "envelope_digest"
    world.network.edit_request = None
