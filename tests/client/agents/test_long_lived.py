"""Agents that outlast a turn or a worker: reported calls, checkpoints, keys and draining."""

import asyncio

import pytest

import runwire
import runwire_broker
from runwire import ToolCall
from tests.client.agents.support import ask, forever


async def test_a_reported_call_is_shown_while_it_runs_and_has_a_result_even_if_stopped(worker):
    histories = []

    @worker.agent
    async def agent(turn):
        histories.append(await turn.history())
        call = await turn.report_call(ToolCall("bash", {"command": turn.text}, provider_id="p"))
        await call.progress("Running")
        if turn.text == "hang":
            await forever()
        await call.finish("No such file", is_error=True)
        yield "Done"

    async with runwire_broker.testing.serve(worker) as client:
        run = await client.create_run(agents=["agent"])
        async with run.watch() as view:
            await run.send("hang")
            await view.until(
                lambda s: [(call.name, call.progress) for call in s.calls] == [("bash", "Running")]
            )
        await run.stop()
        assert [await ask(run, "ls"), await ask(run, "ls")] == ["Done", "Done"]
    roles = ["user", "assistant", "tool", "user", "assistant", "tool", "assistant", "user"]
    assert [message.role for message in histories[-1]] == roles
    call, result = (message.parts[0] for message in histories[-1][4:6])
    assert result == runwire.ToolResult("bash", "p", "No such file", True, call.id)


async def test_a_checkpoint_is_rolled_back_by_an_edit_and_by_regenerate(worker, serve, client):
    @worker.agent
    async def agent(turn):
        await turn.save_checkpoint((turn.checkpoint or "") + turn.text)
        yield turn.checkpoint
        await turn.save_checkpoint(turn.checkpoint + ".")

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    assert [await ask(run, text, id=text) for text in "abc"] == ["a", "a.b", "a.b.c"]
    assert (await (await run.regenerate()).result())[0].text == "a.b.c"
    assert await ask(run, "x", replaces="b") == "a.x"
    assert await ask(run, "y", replaces="a") == "y"


async def test_a_superseded_turn_cannot_save_a_checkpoint(worker, serve, client):
    started, refusals = asyncio.Event(), asyncio.Queue()

    @worker.agent
    async def agent(turn):
        if turn.text == "first":
            await turn.save_checkpoint("kept")
            try:
                started.set()
                await forever()
            finally:
                with pytest.raises(runwire.TurnEnded) as refused:
                    await turn.save_checkpoint("stale")
                refusals.put_nowait(refused.value.state)
        yield turn.checkpoint

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    await run.send("first")
    await started.wait()
    await ask(run)
    assert await refusals.get() == "superseded"
    assert await ask(run) == "kept"


@pytest.mark.parametrize("resumable", [True, False])
async def test_only_a_resumable_turn_outlives_its_worker_and_its_key_runs_nothing_twice(
    worker, serve, client, resumable
):
    paid, stuck = [], asyncio.Event()

    @worker.tool
    async def pay():
        paid.append(1)
        return "receipt"

    @worker.agent(resumable=resumable)
    async def agent(turn):
        (result,) = await turn.call_tools([ToolCall("pay", {})], key="payment")
        if turn.attempt == 1:
            await turn.save_checkpoint("paid")
            stuck.set()
            await forever()
        yield f"{turn.checkpoint} {result.output}"

    serving = await serve(worker)
    sent = await (await client.create_run(agents=["agent"])).send("Pay")
    await stuck.wait()
    serving.cancel()
    await asyncio.wait([serving])
    await serve(worker)
    if resumable:
        assert (await sent.result())[-1].text == "paid receipt"
    else:
        with pytest.raises(runwire.TurnEnded, match="worker_lost"):
            await sent.result()
    assert paid == [1]


@pytest.mark.parametrize(("timeout_s", "answers"), [(60, ["old", "new"]), (0.01, ["new", "new"])])
async def test_a_draining_worker_takes_nothing_new_and_finishes_or_hands_on_its_turns(
    worker, serve, client, timeout_s, answers
):
    started, go, successor = asyncio.Event(), asyncio.Event(), runwire.Worker()

    @worker.agent
    async def agent(turn):
        started.set()
        await go.wait()
        yield "old"

    @successor.agent(name="agent")
    async def newer(turn):
        yield "new"

    serving = await serve(worker)
    first = await (await client.create_run(agents=["agent"])).send("Hello")
    await started.wait()
    draining = asyncio.create_task(worker.drain(timeout_s=timeout_s))
    second = await (await client.create_run(agents=["agent"])).send("Hello")
    await serve(successor)
    await second.result()
    if answers[0] == "old":
        go.set()
    await asyncio.gather(draining, serving)
    assert [(await sent.result())[0].text for sent in (first, second)] == answers


@pytest.mark.settings(lease_s=300)
@pytest.mark.parametrize("drained", [True, False])
async def test_an_idle_worker_that_leaves_is_offered_nothing_more(worker, serve, client, drained):
    @worker.agent
    async def agent(turn):
        yield "old"

    serving = await serve(worker)
    if drained:
        await worker.drain()
    else:
        serving.cancel()
    await asyncio.wait([serving])
    assert not await client.agents()


@pytest.mark.parametrize("looks_first", [False, True])
async def test_the_next_attempt_is_given_the_steering_again_once(worker, serve, client, looks_first):
    turns = asyncio.Queue()

    @worker.agent
    async def agent(turn):
        turns.put_nowait(turn)
        await forever()

    async def steering(turn):
        return [message.text for message in await turn.take_steering()]

    served, run = await serve(worker), await client.create_run(agents=["agent"])
    await run.send("Write")
    first = await turns.get()
    await run.send("In French", mode="steer")
    assert await steering(first) == ["In French"]
    served.cancel()
    await asyncio.wait([served])
    await serve(worker)
    second = await turns.get()
    if looks_first:
        await second.history()
    await run.send("Briefly", mode="steer")
    assert [await steering(second), await steering(second)] == [["In French", "Briefly"], []]
    assert [message.text for message in await second.history()] == ["Write", "In French", "Briefly"]


async def test_a_long_title_is_cut(worker, serve, client):
    @worker.agent
    async def agent(turn):
        await turn.set_title("🦊" * 1001)
        yield "Done"

    await serve(worker)
    await ask(run := await client.create_run(agents=["agent"]))
    assert (await run.state()).title == "🦊" * 1000
