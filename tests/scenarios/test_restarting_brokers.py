"""A deadline counts all the time that its run's broker was up, however often that restarts."""

import asyncio
from contextlib import suppress

import pytest

import runwire
from tests.support.processes import WorkerProcess
from tests.support.puppet import idle, says

DEADLINE_S = 3
LIFE_S = DEADLINE_S / 2
MOST_LIVES = 8


@pytest.fixture
async def broker(site, settings):
    async with site.process(**settings) as broker:
        yield broker


async def through_restarts(node, *views, until=idle):
    """Give `node` one short life after another, until every view has the state that is waited for."""
    waiting = asyncio.gather(*(view.until(until) for view in views))
    for _ in range(MOST_LIVES):
        await node.restart()
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(waiting), LIFE_S)
    waiting.cancel()
    pytest.fail(f"no deadline of {DEADLINE_S} s has passed in {MOST_LIVES} lives of {LIFE_S} s")


@pytest.mark.settings(lease_s=DEADLINE_S, max_attempts=1)
async def test_a_dead_worker_s_turn_ends(broker, client, tmp_path):
    run = await client.create_run(agents=["stubborn"])
    async with run.watch() as view:
        async with WorkerProcess("tests.support.crash_agents:worker", broker.url):
            await run.send(str(tmp_path))
            await view.until(lambda state: len(state.messages) == 2)
        (state,) = await through_restarts(broker, view)
    assert [(turn.state, turn.reason) for turn in state.turns] == [("failed", "worker_lost")]


@pytest.mark.settings(lease_s=60, silence_s=DEADLINE_S, tool_timeout_s=DEADLINE_S, no_worker_s=DEADLINE_S)
async def test_a_silent_turn_a_hung_call_and_a_turn_with_no_worker_end(broker, client, worker, serve):
    @worker.tool
    async def hang():
        await asyncio.Event().wait()

    @worker.agent
    async def caller(turn):
        await turn.write("Started")
        await turn.call_tools([runwire.ToolCall("hang", {})])

    @worker.agent
    async def silent(turn):
        await turn.write("Started")
        await hang()

    await serve(worker)
    runs = [await client.create_run(agents=[agent]) for agent in ("caller", "silent", "absent")]
    async with runs[0].watch() as calling, runs[1].watch() as quiet, runs[2].watch() as unserved:
        for run in runs:
            await run.send("Go")
        await calling.until(lambda state: state.calls)
        await quiet.until(says("Started"))
        called, *failed = await through_restarts(broker, calling, quiet, unserved)
    assert [message.parts[0].is_error for message in called.messages if message.role == "tool"] == [True]
    assert [state.turns[0].reason for state in failed] == ["silence", "no_worker"]
