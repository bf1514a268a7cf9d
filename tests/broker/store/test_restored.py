"""After a restore, nothing that may have run since the backup runs again."""

import asyncio

import pytest

import runwire
from runwire.internal import find_sent
from runwire_broker.testing import serving
from tests.broker.store.places import command
from tests.support.stage import refusal, until


@pytest.mark.parametrize("way", ["restore", "mark-restored"])
async def test_a_turn_that_paid_after_the_backup_does_not_pay_again(place, target, tmp_path, worker, way):
    paid, thought, file = [], asyncio.Event(), tmp_path / "backup"

    @worker.tool
    async def pay() -> None:
        paid.append(10)

    @worker.agent(resumable=True)
    async def payer(turn):
        if turn.text == "Pay":
            await turn.spawn("payer", "Pay below", background=True)
        if turn.text.startswith("Pay"):
            await thought.wait()
            await turn.call_tools([runwire.ToolCall("pay", {})], key="pay")
        yield "Done"

    async with place.broker() as broker, serving(worker, broker.url), runwire.connect(broker.url) as client:
        run = await client.create_run("chat", agents=["payer"])
        await run.send("Pay")
        await run.send("Pay twice", mode="queue", id="queued")
        await until(run, lambda state: state.children)
        await place.back_up(file)
        thought.set()
        await until(run, lambda state: len(paid) == 3 and state.activity == "idle")

    flags = ["--resume"] if way == "mark-restored" else []
    assert (await command("restore", file, *flags, *target.flags))[0] == 0
    if way == "mark-restored":
        assert (await command("mark-restored", *target.flags))[0] == 0
    async with target.broker() as broker, serving(worker, broker.url), runwire.connect(broker.url) as client:
        state = await (run := client.run("chat")).state()
        assert [(turn.state, turn.reason) for turn in state.turns] == [("failed", "restored")]
        assert (state.held, [entry.kind for entry in state.pending]) == (True, ["user", "subagent"])
        assert (await refusal((await find_sent(run, "queued")).result())).reason == "held"
        thought.clear()
        await run.send("Pay now")
        await until(run, lambda state: state.turns[0].state == "running")
    assert len(paid) == 3

    thought.set()  # an ordinary restart, after which work goes on as ever
    async with target.broker() as broker, serving(worker, broker.url), runwire.connect(broker.url) as client:
        await until(client.run("chat"), lambda state: state.turns[0].state == "completed")
    assert len(paid) == 4


async def test_marking_refuses_a_store_that_is_not_there_or_is_in_use(place):
    code, output = await command("mark-restored", *place.flags)
    assert (code, "holds no" in output, place.exists()) == (1, True, False)
    async with place.broker():
        code, output = await command("mark-restored", *place.flags)
    assert (code, "in use" in output) == (1, True)
