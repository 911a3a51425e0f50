import httpx
import pytest
from a2a.client import (
    A2AClientError,
    A2AClientTimeoutError,
    ClientCallContext,
    ClientConfig,
)
from a2a.utils.errors import (
    InternalError,
    InvalidAgentResponseError,
    InvalidParamsError,
)
from highwater import Denied, Unguardable
from highwater.a2a import GuardedClient, extension

from .kit import (
    ON_EACH_TRANSPORT,
    OVER_HTTP,
    SECRET,
    STREAMED_OR_NOT,
    artifacts,
    ask,
    replace,
    texts,
    withheld,
)

STREAMED = pytest.mark.parametrize("streaming", [True])
URI = extension().uri


def reorder(*order):
    def edit(body):
        events = body.replace("\r\n", "\n").split("\n\n")
        return "".join(f"{events[i]}\n\n" for i in order)

    return edit


@ON_EACH_TRANSPORT
@STREAMED_OR_NOT
async def test_taint_crosses_both_ways(world):
    for taint, text, shown in [
        ("CONFIDENTIAL", "blog", ("write_down", "CONFIDENTIAL")),
        ("PUBLIC", "blog", ("blog", "PUBLIC")),
        ("PUBLIC", "payroll", (SECRET, "RESTRICTED")),
    ]:
        assert await texts(world.client, world.open(taint=taint), ask(text)) == [shown]


@STREAMED
async def test_taint_rises_before_each_part_is_shown(world):
    session, shown = world.open(), []
    async for response in world.client.send_message(session, ask("hi wait payroll")):
        for artifact in artifacts(response):
            shown.append((artifact.parts[0].text, session.taint))
            world.agent.proceed.set()
    assert shown == [("hi", "PUBLIC"), (SECRET, "RESTRICTED")]


@ON_EACH_TRANSPORT
@STREAMED_OR_NOT
async def test_errors_carry_taint_and_nothing_uncovered(world):
    for text, kind in [("throw", InvalidParamsError), ("crash", InternalError)]:
        session = world.open()
        with pytest.raises(kind, match=SECRET) as caught:
            await texts(world.client, session, ask(text))
        assert session.taint == "RESTRICTED"
        assert caught.value.data is None and caught.value.__context__ is None


@OVER_HTTP
@STREAMED_OR_NOT
async def test_a_result_above_the_callers_ceiling_never_leaves(world):
    bodies = []
    world.network.edit_response = lambda body: bodies.append(body) or body
    session = world.open("intern")
    assert await withheld(world.client, session, ask("leak")) == "ceiling"
    assert session.taint == "RESTRICTED"
    assert SECRET not in bodies[0]


@STREAMED_OR_NOT
async def test_nothing_leaves_without_the_card_and_the_guard(world):
    session = world.open(taint="CONFIDENTIAL")
    assert await withheld(world.dial("intern"), session, ask("hi")) == "ceiling"
    assert await withheld(world.dial("a"), session, ask("hi")) == "cycle"
    world.card.capabilities.extensions[0].required = False
    with pytest.raises(Unguardable, match=URI):
        world.dial("c")
    world.card.capabilities.ClearField("extensions")
    with pytest.raises(Unguardable, match=URI):
        world.dial("c")
    assert not world.network.requests


@STREAMED_OR_NOT
async def test_tokens_stay_out_of_sight(world):
    client = world.dial("c", accepted_output_modes=["text/plain"])
    request = ask("reply", metadata={"count": 1})
    [response] = [r async for r in client.send_message(world.open(), request)]
    assert response.message.parts[0].text == "hello"
    assert not response.message.HasField("metadata")
    assert list(request.message.metadata) == ["count"]
    assert list(world.agent.seen[0].metadata) == ["count"]
    assert world.network.requests[0].headers["A2A-Extensions"] == URI


async def test_answers_without_a_valid_receipt_are_withheld(world):
    for text, old, new, code in [
        ("payroll", URI, "other", "missing"),
        ("payroll", SECRET, SECRET + "0", "invalid"),
        ("payroll", '"text":"payroll"', '"text":"history"', "invalid"),
        ("payroll", '"metadata":{', '"metadata":{"note":"",', "invalid"),
        ("payroll", '"metadata":{', '"metadata":{"note":NaN,', "missing"),
        ("payroll", '"TASK_STATE_COMPLETED"', f'["{SECRET}"]', "missing"),
        ("payroll", '"result"', f'"{SECRET}"', "missing"),
        ("throw", "highwaterReceipt", "other", "missing"),
        ("throw", '"highwaterReceipt":"', '"highwaterReceipt":"\\ud800', "missing"),
        ("throw", SECRET, SECRET + "0", "invalid"),
        ("throw", "-32602", "-32001", "invalid"),
    ]:
        session = world.open()
        world.network.edit_response = replace(old, new)
        assert await withheld(world.client, session, ask(text)) == f"receipt_{code}"
        assert session.taint == "PUBLIC"


@STREAMED
@pytest.mark.parametrize(
    ("order", "expected", "code"),
    [
        ((0, 1, 2), ["one", "two"], "receipt_missing"),
        ((), [], "receipt_missing"),
        ((0, 2, 3), [], "receipt_invalid"),
        ((0, 1, 1, 2, 3), ["one"], "receipt_invalid"),
    ],
)
async def test_a_stream_must_be_whole_and_in_order(world, order, expected, code):
    world.network.edit_response, shown = reorder(*order), []
    with pytest.raises(Denied, match=code):
        await texts(world.client, world.open(), ask("one two"), shown)
    assert [text for text, _ in shown] == expected


@STREAMED
async def test_an_agent_that_stops_midway_is_an_error(world):
    with pytest.raises(InvalidAgentResponseError, match="unfinished"):
        await texts(world.client, world.open(), ask("one quit"))


@STREAMED
async def test_the_policy_can_count_an_answer_at_the_callees_ceiling(world, policy):
    policy["remote"]["c"]["without_receipt"] = "ceiling"
    world.caller.configure(policy)
    world.network.edit_response = replace(URI, "other")
    assert await texts(world.client, world.open(), ask("hi")) == [("hi", "RESTRICTED")]
    assert await withheld(world.client, world.open("intern"), ask("hi")) == "ceiling"
    world.network.edit_response = reorder(0)
    with pytest.raises(A2AClientError, match="stopped before its last part"):
        await texts(world.client, world.open(), ask("hi"))


@ON_EACH_TRANSPORT
async def test_a_refusal_keeps_its_receipt(world):
    assert await withheld(world.client, world.open("intern"), ask("leak")) == "ceiling"


async def test_the_default_client_waits_for_an_answer(world, monkeypatch):
    timeouts, send = [], httpx.AsyncClient.send

    def spy(client, request, **options):
        timeouts.append(request.extensions["timeout"]["read"])
        return send(client, request, **options)

    monkeypatch.setattr(httpx.AsyncClient, "send", spy)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for streaming in True, False:
        config = ClientConfig(streaming=streaming)
        async with GuardedClient("c", world.card, config) as client:
            assert await texts(client, world.open(), ask("hi")) == [("hi", "PUBLIC")]
    assert timeouts == [None, None]


@ON_EACH_TRANSPORT
async def test_a_timeout_is_reported_as_one(world):
    context = ClientCallContext(timeout=0.05)
    with pytest.raises(A2AClientTimeoutError):
        await anext(
            world.client.send_message(world.open(), ask("wait"), context=context)
        )
    world.agent.proceed.set()
