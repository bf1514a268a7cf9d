"""What a turn is told when it acts after its run or its worker has gone."""

import pytest

import runwire
from tests.support.stage import Stage


async def test_reading_a_deleted_run_ends_the_turn_and_reporting_usage_is_no_error(client, worker, serve):
    stage = Stage(worker)
    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Hello")
    played = await stage.turn("Hello")
    await run.delete()
    await played.turn.add_usage(input_tokens=1)
    with pytest.raises(runwire.TurnEnded):
        await played.turn.history()


async def test_a_turn_whose_worker_has_left_is_told_that_it_has_ended(client, worker, serve):
    stage = Stage(worker)
    serving = await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Hello")
    played = await stage.turn("Hello")
    await worker.drain(timeout_s=0)
    await serving
    for late in (played.turn.set_title("Late"), played.turn.add_usage(input_tokens=1)):
        with pytest.raises(runwire.TurnEnded):
            await late
