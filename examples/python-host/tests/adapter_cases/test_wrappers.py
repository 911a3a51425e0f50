"""What is particular to the wrappers for plain functions."""

import asyncio
import contextvars
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.message import EmailMessage
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from highwater import Approval, Denied, Unguardable
from highwater.adapters import GuardedApp, Subagent, labelled

from . import mail

ADA = {"user": "ada", "conversation": "c1"}
SECRET = {**ADA, "taint": "CONFIDENTIAL"}
OUTSIDE = "desk@outside.example"
WRITE_DOWN = "Denied by policy (write_down)"


@pytest.fixture
def app(make_guard, policy):
    policy["approvers"] = {"boss@acme.example": "CONFIDENTIAL"}
    return GuardedApp(make_guard(), "sales", channel="chat")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send_email(app, sent):
    @app.tool()
    def send_email(to, cc=""):
        sent.append(to)
        return "sent"

    return send_email


def test_an_approval_lets_the_same_call_through_once(app, send_email, sent):
    with app.run(**SECRET) as run:
        assert send_email(OUTSIDE).startswith(WRITE_DOWN)
    (call,) = run.pending
    assert json.loads(call["arguments"]) == {"to": OUTSIDE, "cc": ""}
    given = {
        **ADA,
        "label": run.label,
        "approvals": [Approval("boss@acme.example", call["ticket"])],
    }
    with app.run(**given):
        assert send_email("other@outside.example").startswith(WRITE_DOWN)
        assert send_email(**json.loads(call["arguments"])) == "sent"
        assert send_email(OUTSIDE).startswith(WRITE_DOWN)
    with app.run(**given):
        assert send_email(OUTSIDE).startswith(WRITE_DOWN)
    assert sent == [OUTSIDE]


def test_a_thread_needs_the_context_of_its_run(app, send_email, sent):
    with app.run(**ADA), ThreadPoolExecutor() as pool:
        with pytest.raises(Unguardable, match="copy_context"):
            pool.submit(send_email, OUTSIDE).result()
        context = contextvars.copy_context()
        assert pool.submit(context.run, send_email, OUTSIDE).result() == "sent"
    with pytest.raises(Unguardable, match="outside"):
        context.run(send_email, OUTSIDE)
    assert sent == [OUTSIDE]


def test_a_framework_that_swallows_errors_sends_nothing(app, send_email, sent):
    with suppress(Exception):
        send_email(OUTSIDE)
    with app.run(**SECRET), suppress(Exception):
        send_email(OUTSIDE)
    assert sent == []


def test_keywords_and_methods_are_judged_as_they_arrive(app):
    class Mailer:
        @app.tool("send_email", skip=["self"])
        def send(self, to, /, **more):
            return "sent"

    with app.run(**SECRET) as run:
        assert Mailer().send("cfo@acme.example") == "sent"
        assert Mailer().send("cfo@acme.example", cc=OUTSIDE).startswith(WRITE_DOWN)
        assert Mailer().send(OUTSIDE, to="cfo@acme.example").startswith(WRITE_DOWN)
    assert "Mailer" not in run.pending[0]["arguments"]


def test_one_entry_covers_one_function(app):
    for _ in range(2):
        app.tool("wiki")(lambda: "the wiki, built anew for each request")
    with pytest.raises(Unguardable, match="two functions"):
        app.tool("wiki")(lambda: "another")


def test_a_generator_is_refused(app):
    def wiki():
        yield "page"

    with pytest.raises(TypeError, match="generator"):
        app.tool()(wiki)


async def test_async_delegations_keep_their_own_labels(app):
    both = asyncio.Barrier(2)

    @app.tool()
    async def crm_query():
        return "rows"

    @app.tool()
    async def web_search():
        return "pages"

    @app.delegation("analyst")
    async def analyse():
        rows = await crm_query()
        await both.wait()
        await both.wait()
        return rows

    @app.delegation("intern")
    async def search():
        await both.wait()
        pages = await web_search()
        await both.wait()
        return pages

    async with app.run(**ADA) as run:
        assert await asyncio.gather(analyse(), search()) == ["rows", "pages"]
        assert (await web_search()).startswith(WRITE_DOWN)
    assert run.label["taint"] == "CONFIDENTIAL"


def test_a_plain_delegation_may_start_an_event_loop(app):
    @app.tool()
    async def crm_query():
        await asyncio.sleep(0)
        return "rows"

    analyse = app.delegation("analyst")(lambda: asyncio.run(crm_query()))
    with app.run(**ADA) as run:
        assert analyse() == "rows"
    assert run.label["taint"] == "CONFIDENTIAL"


def test_a_failed_run_leaves_its_label_and_withholds_its_error(guard):
    app = GuardedApp(guard, "sales", channel="blog")
    with pytest.raises(Denied) as caught, app.run(**ADA) as run:
        raise ValueError(app.tool("payroll")(lambda: "914000")())
    assert caught.value.__suppress_context__
    assert run.label["taint"] == "RESTRICTED"


def test_only_the_user_resets(make_guard, tmp_path):
    app = GuardedApp(make_guard(state_dir=tmp_path), "sales", channel="chat")
    with app.run(**SECRET), pytest.raises(RuntimeError, match="only the user"):
        app.reset(**ADA)
    with app.run(**ADA) as kept:
        pass
    app.reset(**ADA)
    with app.run(**ADA) as fresh:
        pass
    assert (kept.label["taint"], fresh.label["taint"]) == ("CONFIDENTIAL", "PUBLIC")


async def test_work_that_would_escape_its_callee_ends_the_run(app, send_email, sent):
    async def later():
        send_email(OUTSIDE)

    def pieces():
        yield send_email(OUTSIDE)

    for lazy in later, pieces:
        ask = app.delegation("intern")(lambda lazy=lazy: lazy())
        with pytest.raises(Unguardable, match="acts after"), app.run(**ADA):
            for swallowed in ask, lambda: send_email(OUTSIDE):
                with suppress(Exception):
                    swallowed()
    assert sent == []


@pytest.mark.parametrize("kind", [mail.Model, mail.Record, mail.Typed])
@pytest.mark.parametrize("held", [lambda k: k, lambda k: list[k] | None])
def test_a_path_is_checked_against_a_records_fields(make_guard, policy, kind, held):
    def send_email(message: held(kind)):
        return "sent"

    def decorate(*paths):
        policy["tools"]["send_email"]["recipient_args"] = paths
        return GuardedApp(make_guard(), "sales", channel="chat").tool()(send_email)

    decorate("message.to")
    with pytest.raises(Unguardable, match="message.bcc"):
        decorate("message.to", "message.bcc")


def test_one_approval_needs_no_list(app, send_email):
    with app.run(**SECRET) as run:
        send_email(OUTSIDE)
    approval = Approval("boss@acme.example", run.pending[0]["ticket"])
    with app.run(**SECRET, approvals=approval):
        assert send_email(OUTSIDE) == "sent"


def test_a_delegation_may_label_its_result(app):
    ask = app.delegation("analyst")(lambda: labelled("914000", "RESTRICTED"))
    with app.run(**ADA) as run:
        assert ask() == "914000"
    assert run.label["taint"] == "RESTRICTED"


async def test_a_stream_counts_what_a_callee_at_work_has_read(guard):
    app = GuardedApp(guard, "sales", channel="blog")
    payroll = app.tool("payroll")(lambda: "914000")
    chunks, shown = asyncio.Queue(), []

    @app.delegation("analyst")
    async def analyse():
        for chunk in (lambda: "Looking"), payroll:
            chunks.put_nowait(chunk())
            await chunks.join()

    with pytest.raises(Denied, match="write_down"):
        async with app.run(**ADA) as run:
            callee = asyncio.create_task(analyse())
            for _ in range(2):
                chunk = await chunks.get()
                with suppress(Denied):
                    await run.aoutput()
                    shown.append(chunk)
                chunks.task_done()
            await callee
    assert shown == ["Looking"]


class Pair(NamedTuple):
    to: str


def test_a_path_into_an_object_is_read_or_refused(make_guard, policy):
    policy["tools"]["send_email"]["recipient_args"] = ["to", "copies.to"]
    app = GuardedApp(make_guard(), "sales", channel="chat")
    send = app.tool("send_email")(lambda to, copies: "sent")
    letter = EmailMessage()
    letter["to"] = OUTSIDE
    with app.run(**SECRET):
        assert send(mail.INSIDE, Pair(mail.INSIDE)) == "sent"
        assert send(mail.INSIDE, Pair(OUTSIDE)).startswith(WRITE_DOWN)
        for hidden in letter, [SimpleNamespace(to=OUTSIDE)]:
            with pytest.raises(Unguardable, match="copies.to"):
                send(mail.INSIDE, hidden)


def test_what_a_labelling_tool_passes_on_has_its_highest_label(make_guard, policy):
    policy["tools"]["search"] = {**policy["tools"]["payroll"], "labels_results": True}
    app = GuardedApp(make_guard(), "sales", channel="blog")
    web_search = app.tool("web_search")(lambda: "found")
    summarize = app.delegation("analyst")(lambda: web_search())
    heard = []

    @app.tool()
    def search(then):
        heard.append(then())
        return labelled("salaries", "RESTRICTED")

    with suppress(Denied), app.run(**ADA):
        search(summarize)
    assert heard.pop().startswith(WRITE_DOWN)
    with suppress(Denied), app.run(**ADA) as run:
        search(run.output)
    assert heard == []


def test_a_chunk_is_not_judged_as_another_runs(guard):
    app, elsewhere = GuardedApp(guard, "sales", channel="blog"), contextvars.Context()

    def relay(first):
        with app.run(user="bob", conversation="c2"), pytest.raises(Unguardable):
            first.output()

    with pytest.raises(Denied), app.run(**SECRET) as run:
        elsewhere.run(relay, run)


def test_a_delegation_keeps_its_limits_in_another_apps_run(guard):
    limits = {"analyst": Subagent(tools=["wiki"])}
    narrow = GuardedApp(guard, "sales", channel="chat", subagents=limits)
    ask = narrow.delegation("analyst")(narrow.tool("payroll")(lambda: "salaries"))
    with (
        pytest.raises(Unguardable, match="other limits"),
        GuardedApp(guard, "sales", channel="chat").run(**ADA),
    ):
        ask()
