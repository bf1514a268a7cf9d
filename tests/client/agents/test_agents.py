"""How an agent's function is run, and what its failures and waits do to its turn."""

import asyncio
from contextlib import suppress
from itertools import count

import pytest

import runwire
from runwire import Data, Reasoning, Text, ToolCall
from tests.support.rounds import answer


async def yields(turn):
    yield "Hel"
    yield Text("lo")


async def writes(turn):
    await turn.write("Hel")
    await turn.write("lo")


async def returns(turn):
    return "Hello"


@pytest.mark.parametrize("function", [yields, writes, returns])
async def test_an_agent_is_a_generator_or_a_coroutine(worker, serve, client, function):
    assert worker.agent(name="helper")(function) is function
    await serve(worker)
    state = await answer(client)
    assert (state.messages[-1].text, state.turns[0].state) == ("Hello", "completed")


@pytest.mark.parametrize(
    ("error", "reason", "shown"),
    [
        (runwire.TurnFailed("Out of credit"), "agent_failed", "Out of credit"),
        (runwire.TurnFailed(OSError("Disk full")), "agent_failed", "Disk full"),
        (runwire.TurnFailed("\ud800" * 5000), "agent_failed", "\ufffd" * 1000),
        (ValueError("secret"), "agent_error", None),
        (asyncio.CancelledError("secret"), "agent_error", None),
        (SystemExit("secret"), "agent_error", None),
    ],
    ids=["failed", "wrapped", "garbled", "raised", "cancelled", "exited"],
)
async def test_only_turn_failed_shows_its_text_to_a_view(worker, serve, client, caplog, error, reason, shown):
    @worker.agent
    async def helper(turn):
        yield "So far"
        raise error

    await serve(worker)
    state = await answer(client)
    assert (state.turns[0].state, state.turns[0].reason, state.turns[0].error) == ("failed", reason, shown)
    assert (state.messages[-1].text, state.messages[-1].status) == ("So far", "partial")
    assert "secret" not in repr(state)
    assert ("secret" in caplog.text) == (shown is None)


async def test_provider_data_reaches_the_history_and_no_view(worker, serve, client):
    @worker.agent
    async def helper(turn):
        await turn.write("Hmm", kind="reasoning")
        await turn.add_part(Reasoning("", provider_data="sig-1"))
        await turn.call_tools([ToolCall("missing", {}, provider_data="sig-2")])
        signatures.extend(part.provider_data for part in (await turn.history())[1].parts)

    signatures = []
    await serve(worker)
    assert "sig-" not in repr(await answer(client))
    assert signatures == ["sig-1", "sig-2"]


async def test_a_part_at_any_depth_past_the_limit_is_refused_and_the_turn_goes_on(worker, serve, client):
    @worker.agent
    async def helper(turn):
        value = []
        for depth in range(2, 1100):
            value = [value]
            if depth == 65 or depth > 900:
                with pytest.raises(runwire.RunwireError, match="max_json_depth"):
                    await turn.add_part(Data("deep", value))
        yield "Went on"

    await serve(worker)
    assert (await answer(client)).messages[-1].parts == (Text("Went on"),)


async def test_an_agent_that_never_awaits_is_seen_and_can_be_stopped(worker, serve, client):
    ended, breathed = asyncio.Future(), asyncio.Event()

    @worker.agent
    async def helper(turn):
        asyncio.get_running_loop().call_soon(breathed.set)
        try:
            for written in count():
                if written > 1_000_000 and not breathed.is_set():
                    return
                yield "x"
        finally:
            ended.set_result(breathed.is_set())

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    async with run.watch() as view:
        await run.send("Go")
        await view.until(lambda state: "x" in state.messages[-1].text)
    await run.stop()
    assert await ended
    assert (await run.state()).turns[0].state == "stopped"


async def test_a_wait_in_a_task_of_the_agents_own_ends_with_the_turn(worker, serve, client):
    asking = asyncio.Future()

    @worker.agent
    async def helper(turn):
        task = asyncio.create_task(turn.ask("Sure?"))
        await asyncio.sleep(0)
        await turn.set_title("Asked")
        asking.set_result(task)
        await asyncio.Future()

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Go")
    task = await asking
    await run.stop()
    with pytest.raises(runwire.TurnEnded):
        await asyncio.wait_for(task, 20)


@pytest.mark.parametrize(("slots", "own"), [(1, None), (100, 1)], ids=["worker", "agent"])
async def test_a_waiting_turn_lends_its_slot_and_must_wait_to_get_it_back(serve, client, slots, own):
    worker, gate, order = runwire.Worker(slots=slots), asyncio.Event(), []

    @worker.agent(slots=own)
    async def helper(turn):
        if turn.text == "ask":
            await turn.ask("Sure?")
        else:
            yield "Running"
            await gate.wait()
        order.append(turn.text)

    await serve(worker)
    asker, holder = [await client.create_run(agents=["helper"]) for _ in range(2)]
    async with asker.watch() as asking, holder.watch() as holding:
        sent = await asker.send("ask")
        (question,) = (await asking.until(lambda state: state.questions)).questions
        await holder.send("hold")
        await holding.until(lambda state: state.messages[-1].text == "Running")
    await asker.answer(question.id, "Yes")
    await holder.update(title="A commit later")
    assert [wait.waits_for for wait in await asker.why()] == ["a free slot"]
    gate.set()
    await sent.result()
    assert order == ["hold", "ask"]


@pytest.mark.settings(no_worker_s=0.2)
async def test_a_turn_that_no_worker_offers_fails_by_itself(client):
    assert (await answer(client)).turns[0].reason == "no_worker"


async def test_the_watchdog_fails_a_silent_agent_and_fences_it(worker, serve, client):
    refusal = asyncio.Future()

    @worker.agent(silence_s=0.2)
    async def helper(turn):
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        refusal.set_result(*await asyncio.gather(turn.add_part(Text("Late")), return_exceptions=True))

    await serve(worker)
    assert (await answer(client)).turns[0].reason == "silence"
    assert (await refusal).reason == "silence"
