"""What a worker that drains waits for, and when it lets go of a resumable turn."""

import asyncio

import runwire
from runwire.agents import session
from tests.client.agents.support import forever
from tests.support.stage import until


async def test_a_turn_is_handed_back_only_when_its_running_call_has_finished(worker, serve, client):
    is_running, may_finish = asyncio.Event(), asyncio.Event()

    @worker.agent(resumable=True)
    async def payer(turn):
        async def pay(key):
            call = await turn.report_call(runwire.ToolCall("pay", {}), key=key)
            if await call.ask_approval():
                is_running.set()
                await may_finish.wait()
                await call.finish("paid")

        await asyncio.gather(pay("one"), pay("two"))

    await serve(worker)
    run = await client.create_run(agents=["payer"])
    await run.send("Pay")
    one, two = (await until(run, lambda state: len(state.questions) == 2)).questions
    await run.answer(one.id, True)
    await is_running.wait()
    draining = asyncio.create_task(worker.drain())
    await run.state()  # the drain has begun by now
    may_finish.set()
    await draining
    state = await run.state()
    assert [message.text for message in state.messages if message.role == "tool"] == ["paid"]
    assert state.questions == (two,)


async def test_a_drain_waits_for_a_stopped_turn_to_clean_up(worker, serve, client, monkeypatch):
    monkeypatch.setattr(session, "LEAVE_S", 0)
    is_cleaning_up, may_finish = asyncio.Event(), asyncio.Event()

    @worker.agent
    async def helper(turn):
        try:
            await turn.write("Half")
            await forever()
        finally:
            is_cleaning_up.set()
            await may_finish.wait()
            await turn.add_usage(input_tokens=7)

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Half")
    await run.stop()
    await is_cleaning_up.wait()
    draining = asyncio.create_task(worker.drain())
    await run.state()  # the drain has begun by now
    may_finish.set()
    await draining
    assert (await run.state()).usage == runwire.Usage(7, 0)


async def test_a_drain_waits_for_reports_of_usage_that_a_stop_has_overtaken(worker, serve, client):
    is_stopped = asyncio.Event()

    @worker.agent
    async def helper(turn):
        try:
            await turn.write("Half")
            await asyncio.gather(*(turn.add_usage(input_tokens=1) for _ in range(100)), forever())
        finally:
            is_stopped.set()

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Half")
    await run.stop()
    await is_stopped.wait()
    await worker.drain()
    assert (await run.state()).usage == runwire.Usage(100, 0)
