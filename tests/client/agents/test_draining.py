"""When a worker that drains lets go of a resumable turn."""

import asyncio

import runwire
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
