"""What a worker does with a turn that waits."""

import asyncio
from contextlib import nullcontext

import runwire
from tests.support.rounds import answer
from tests.support.stage import until


async def test_a_claimed_turn_that_finds_its_worker_full_waits_for_a_slot_and_is_not_silent(client, serve):
    worker, release = runwire.Worker(slots=1), asyncio.Event()

    @worker.agent(resource=nullcontext)
    async def helper(turn):
        if turn.text == "Block":
            await release.wait()
        yield "Done"

    await serve(worker)
    warm, blocking = [await client.create_run(agents=["helper"]) for _ in range(2)]
    await (await warm.send("Open the resource, which draws the next turn here")).result()
    await blocking.send("Block")
    await until(blocking, lambda state: state.turns[0].state == "running")
    sent = await warm.send("Next")
    await until(warm, lambda state: state.turns[0].state == "waiting")
    (wait,) = await warm.why()
    assert wait.waits_for == "a free slot"
    release.set()
    assert [message.text for message in await sent.result()] == ["Done"]


async def test_a_long_loop_keeps_only_the_results_that_a_key_can_ask_for_again(client, worker, serve):
    @worker.tool
    async def look() -> str:
        return "seen"

    @worker.agent
    async def helper(turn):
        for key in (None, "kept", None, "kept"):
            (result,) = await turn.call_tools([runwire.ToolCall("look", {})], key=key)
        yield f"{result.output} {len(turn._job._outcomes)}"

    await serve(worker)
    assert (await answer(client)).messages[-1].text == "seen 1"
