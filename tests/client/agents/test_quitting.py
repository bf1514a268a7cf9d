"""An app with an embedded broker is quit, and opened again. No lease runs out in these tests."""

import asyncio
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

import runwire
from runwire.agents.job import Job
from runwire_broker import Broker
from runwire_broker.testing import serving
from tests.support.stage import refusal, until

orders = pytest.mark.parametrize("first", ["worker", "broker"])


@pytest.fixture
def app(tmp_path, worker, first):
    @asynccontextmanager
    async def app():
        async with (
            AsyncExitStack() as later,
            Broker(data=tmp_path, lease_s=300) as broker,
            AsyncExitStack() as sooner,
            runwire.connect(broker.url) as client,
        ):
            stack = sooner if first == "worker" else later
            await stack.enter_async_context(serving(worker, broker.url))
            yield await client.create_run("chat", agents=["agent"])

    return app


@orders
@pytest.mark.parametrize("resumable", [False, True])
async def test_a_quit_costs_no_attempt(app, worker, resumable):
    @worker.agent(resumable=resumable)
    async def agent(turn):
        yield f"Attempt {turn.attempt}"
        await asyncio.Event().wait()

    for attempt in (1, 2, 3):
        async with app() as run:
            await run.send("Go", id="once")
            state = await until(
                run, lambda s, n=attempt: s.activity == "idle" or str(n) in s.messages[-1].text
            )
            assert [message.text for message in state.messages] == ["Go", f"Attempt {attempt}"]


@orders
@pytest.mark.parametrize("kind", ["resumable", "plain", "reported", "in a child"])
async def test_an_open_approval_goes_on_or_is_withdrawn_at_once(app, worker, kind):
    ran = []

    @worker.tool(approval=True)
    async def pay():
        ran.append("paid")

    @worker.agent(resumable=True)
    async def payer(turn):
        await turn.call_tools([runwire.ToolCall("pay", {})], key="pay")

    @worker.agent(resumable=kind == "resumable")
    async def agent(turn):
        if kind == "in a child":
            await (await turn.spawn("payer", "Pay")).result()
        elif kind == "reported":
            await (await turn.report_call(runwire.ToolCall("pay", {}))).ask_approval()
        else:
            await payer(turn)

    async with app() as run:
        await run.send("Go")
        (question,) = (await until(run, lambda state: state.questions)).questions
    async with app() as run:
        state = await run.state()
        if kind == "resumable":
            await run.answer(question.id, True)
            state = await until(run, lambda state: state.activity == "idle")
            assert (ran, state.turns[0].state) == (["paid"], "completed")
            return
        assert (state.questions, state.turns[0].reason) == ((), "worker_lost")
        assert (await refusal(run.answer(question.id, True))).code == "not_found"
        assert kind == "in a child" or "was not run" in state.messages[-1].text
        assert not ran


async def test_a_worker_that_outlives_the_broker_keeps_its_turn(tmp_path, worker):
    go_on = asyncio.Event()

    @worker.agent
    async def agent(turn):
        yield "Half"
        await go_on.wait()
        yield f" and half, in attempt {turn.attempt}"

    async with AsyncExitStack() as later:
        async with Broker(data=tmp_path) as broker:
            await later.enter_async_context(serving(worker, broker.url))
            client = await later.enter_async_context(runwire.connect(broker.url))
            sent = await (run := await client.create_run(agents=["agent"])).send("Go")
            await until(run, lambda state: state.messages[-1].text == "Half")
        async with Broker(data=tmp_path, listen=broker.url):
            go_on.set()
            assert (await sent.result())[0].text == "Half and half, in attempt 1"


CRASHING_APP = """
import asyncio, os, signal, sys, runwire, runwire_broker

worker = runwire.Worker()

@worker.agent
async def agent(turn):
    os.kill(os.getpid(), signal.SIGKILL)

async def main():
    async with runwire_broker.Broker(data=sys.argv[1], lease_s=300) as broker:
        async with runwire.connect(broker.url) as client:
            await (await client.create_run("chat", agents=["agent"])).send("Go", id="once")
        await worker.serve(broker.url)

asyncio.run(main())
"""


async def test_a_crash_is_known_at_once_and_does_cost_an_attempt(tmp_path):
    for _ in range(2):
        assert subprocess.run([sys.executable, "-c", CRASHING_APP, tmp_path]).returncode == -signal.SIGKILL
    async with Broker(data=tmp_path, lease_s=300) as broker, runwire.connect(broker.url) as client:
        assert [turn.reason for turn in (await client.run("chat").state()).turns] == ["worker_lost"]


@pytest.mark.settings(lease_s=300, max_attempts=1)
async def test_a_program_that_ends_with_its_worker_still_serving_fails_no_turn(broker, client, worker, serve):
    @worker.agent
    async def agent(turn):
        if turn.attempt == 1:
            working.put_nowait(asyncio.current_task())
            await asyncio.Event().wait()
        yield "Done"

    working, served = asyncio.Queue(), await serve(worker)
    sent = await (await client.create_run(agents=["agent"])).send("Go")
    for task in (await working.get(), served):  # as `asyncio.run` does with all that are left
        task.cancel()
    await asyncio.wait([served])
    await serve(worker)
    assert (await sent.result())[0].text == "Done"


@pytest.mark.settings(lease_s=300, max_attempts=1)
async def test_a_turn_whose_claim_crosses_the_quit_is_handed_back_too(client, worker, serve, monkeypatch):
    claim = Job.claim

    async def quit_and_claim(job, *arguments, **options):
        served.cancel()
        await claim(job, *arguments, **options)

    @worker.agent
    async def agent(turn):
        if turn.attempt == 1:
            await asyncio.Event().wait()
        yield "Done"

    served = await serve(worker)
    with monkeypatch.context() as patch:
        patch.setattr(Job, "claim", quit_and_claim)
        sent = await (await client.create_run(agents=["agent"])).send("Go")
        await asyncio.wait([served])
    await serve(worker)
    assert (await sent.result())[0].text == "Done"


@pytest.mark.settings(lease_s=300)
async def test_a_call_whose_approval_was_still_being_decided_has_not_run_and_runs_once(client, worker, serve):
    deciding, decided, ran = asyncio.Event(), asyncio.Event(), []

    async def needs_approval(call):
        deciding.set()
        await decided.wait()

    @worker.tool(approval=needs_approval)
    async def pay():
        ran.append("paid")
        return "Paid"

    @worker.agent(resumable=True)
    async def agent(turn):
        yield (await turn.call_tools([runwire.ToolCall("pay", {})], key="pay"))[0].output

    served = await serve(worker)
    sent = await (await client.create_run(agents=["agent"])).send("Go")
    await deciding.wait()
    served.cancel()
    decided.set()
    await asyncio.wait([served])
    await serve(worker)
    assert ((await sent.result())[-1].text, ran) == ("Paid", ["paid"])
