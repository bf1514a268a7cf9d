"""Re-sending, through real sockets."""

import asyncio
from contextlib import suppress

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_protocol.wire import pack
from tests.support.puppet import Puppet, idle, says, texts


async def ending(sent):
    with pytest.raises(runwire.TurnEnded) as ended:
        await sent.result()
    return ended.value.state, ended.value.reason


@pytest.mark.parametrize("finished", [False, True], ids=["mid-answer", "later"])
@pytest.mark.parametrize("how", ["send", "edit", "regenerate"])
async def test_only_the_new_answer_follows_in_every_view_and_after_a_restart(site, worker, how, finished):
    puppet = Puppet(worker)
    async with (
        site.broker() as broker,
        serving(worker, broker.url),
        site.connect(broker) as client,
        site.connect(broker) as device,
    ):
        run = await client.create_run("chat", agents=["helper"])
        async with run.watch() as view, device.run("chat").watch() as other:
            first = await run.send("one")
            old = await puppet.turn()
            await old.write("old")
            await other.until(says("old"))
            if finished:
                await old.finish()
                await first.result()
            if how == "regenerate":
                await puppet.answer(await run.regenerate(), "new")
            else:
                await puppet.answer(
                    await run.send("two", replaces=first.id if how == "edit" else None), "new"
                )
            if not finished:
                await old.cancelled.wait()
                assert await ending(first) == ("superseded", "superseded")
            state = await run.state()
            for each in (view, other):
                assert await each.until(lambda s: s.position == state.position) == state
    before = {"send": ["one", *["old"] * finished, "two"], "edit": ["two"], "regenerate": ["one"]}[how]
    assert texts(state) == [*before, "new"]
    async with site.broker() as broker, site.connect(broker) as client:
        assert (await client.run("chat").state()).messages == state.messages


async def fail(turn):
    raise runwire.TurnFailed("stale")


LATE = {
    "write": lambda turn: turn.write("stale"),
    "finish": lambda turn: asyncio.sleep(0),
    "raise": fail,
    "call": lambda turn: turn.call_tools([runwire.ToolCall("tool", {})]),
    "ask": lambda turn: turn.ask("stale?"),
}


@pytest.mark.parametrize("late", LATE)
async def test_an_agent_that_swallows_its_cancellation_is_refused_and_counted(
    broker, worker, serve, run, late
):
    @worker.agent
    async def helper(turn):
        if turn.text == "two":
            await turn.write("new")
            return
        with suppress(asyncio.CancelledError):
            await turn.write("old")
            await asyncio.Event().wait()
        await LATE[late](turn)

    await serve(worker)
    async with run.watch() as view:
        await run.send("one")
        await view.until(says("old"))
        await (await run.send("two")).result()
        while not broker.counts.get("refused_writes"):
            await run.state()
    state = await run.state()
    assert (texts(state), [turn.state for turn in state.turns]) == (["one", "two", "new"], ["completed"])
    assert state.pending == state.calls == state.questions == ()


async def test_two_clients_that_send_at_once_see_one_order_and_one_answer(site, broker, worker, serve, run):
    both_sent = asyncio.Event()

    @worker.agent
    async def helper(turn):
        yield "Re: "
        await both_sent.wait()
        yield turn.text

    await serve(worker)
    async with (
        site.connect(broker) as device,
        run.watch() as view,
        device.run("chat").watch() as other,
    ):
        await asyncio.gather(run.send("mine"), device.run("chat").send("yours"))
        both_sent.set()
        state = await view.until(idle)
        assert await other.until(idle) == state
    assert texts(state) in (["mine", "yours", "Re: yours"], ["yours", "mine", "Re: mine"])


async def test_a_late_stop_lets_the_next_turn_go_on(puppet, run):
    await puppet.answer(first := await run.send("one"), "old")
    second = await run.send("two")
    assert not await run.stop(generation=first.generation)
    await puppet.answer(second, "new")
    assert texts(await run.state()) == ["one", "old", "two", "new"]


async def test_a_retried_send_is_one_message_and_one_turn_and_other_content_conflicts(site, broker, run):
    await run.send("one", id=7)
    before = await run.state()
    async with site.connect(broker) as again:
        assert (await again.run("chat").send("one", id="7")).generation == 1
        with pytest.raises(runwire.RunwireError) as raised:
            await again.run("chat").send("other", id=7)
    assert (raised.value.code, await run.state()) == ("id_conflict", before)


async def test_queue_steer_reject_and_interrupt_each_do_their_part(puppet, run):
    async with run.watch() as view:
        await run.send("one")
        old = await puppet.turn()
        with pytest.raises(runwire.RunwireError) as raised:
            await run.send("last", mode="reject", id="last")
        assert raised.value.code == "run_busy"
        queued = await run.send("queued", mode="queue")
        await run.send("steer", mode="steer")
        assert [message.text for message in await old.turn.history()] == ["one", "steer"]
        await old.write("old")
        await view.until(says("old"))
    await puppet.answer(await run.send("two", mode="interrupt"), "new")
    assert [message.text for message in await queued.result()] == ["new"]
    await run.send("last", mode="reject", id="last")
    assert texts(await run.state()) == ["one", "steer", "old", "queued", "two", "new", "last"]


async def test_a_result_says_how_a_message_went_unanswered(run):
    first, held, recalled = [await run.send(text, mode="queue") for text in ("one", "two", "three")]
    waits = asyncio.gather(*map(ending, (first, held, recalled)))
    await run.recall(recalled.id)
    assert await run.stop()
    assert await waits == [("stopped", "stopped"), ("stopped", "held"), ("stopped", "recalled")]
    wait = asyncio.create_task(ending(await run.send("four")))
    await run.delete()
    assert await wait == ("stopped", "deleted")


async def test_a_silent_answer_goes_to_its_caller_only_and_context_to_the_next_turn(puppet, run):
    await run.add_context("note")
    before = await run.state()
    await puppet.answer(sent := await run.send("A title?", silent=True), "A title")
    assert [message.text for message in await sent.result()] == ["A title"]
    assert await run.state() == before
    await run.send("one")
    assert [message.text for message in await (await puppet.turn()).turn.history()] == ["note", "one"]


async def test_until_judges_no_state_older_than_an_acknowledged_command(broker, client, run):
    tab = await client.workspace("desk").open_tab(run=run)
    async with run.watch() as view, client.watch_runs() as feed, tab.watch() as tab_view:
        broker.tamper = lambda frame: ()
        await run.send("one")
        assert (await view.until(bool)).activity == "working"
        assert (await feed.until(bool)).runs[0].activity == "working"
        await tab.unbind()
        assert await tab_view.until(lambda state: True) is None


async def test_a_state_never_changes_once_it_is_returned(puppet, run):
    async with run.watch() as view:
        await run.send("one")
        turn = await puppet.turn()
        await turn.write("a")
        state = await view.until(says("a"))
        then = pack(state)
        await turn.finish("b")
        await view.until(idle)
    assert pack(state) == then
    with pytest.raises(AttributeError):
        state.messages[-1].status = "complete"


ANY_TEXT = "\0 \x1b[31m \r\n \u2028 \ufeff \uffff \U0010ffff e\u0301 עברית 👩‍👩‍👧"


@pytest.mark.parametrize(
    ("text", "stored"),
    [(ANY_TEXT, ANY_TEXT), ("a\ud83d b\ude00 \ud83d\ude00", "a\ufffd b\ufffd 😀")],
    ids=["as sent", "half a surrogate pair is replaced"],
)
async def test_any_text_is_stored_and_comes_back(puppet, client, text, stored):
    run = await client.create_run(agents=["helper"], title=text, metadata={text: text})
    await run.add_context(text)
    await puppet.answer(await run.send(text), text)
    state = await run.state()
    assert (state.title, state.metadata, texts(state)) == (stored, {stored: stored}, [stored] * 3)
    assert [message.text for message in await run.history()] == [stored] * 3


async def test_spaces_share_no_run_tab_or_feed(client, run):
    other = client.space("auth0|12")
    await client.workspace("desk").open_tab("left", run=run)
    await run.send("mine", id="one")
    assert await other.list_runs() == []
    assert (await other.workspace("desk").tab("left").resolve()).outcome == "gone"
    twin = await other.create_run("chat", agents=["another"])
    await twin.send("yours", id="one")
    assert texts(await twin.state()) == ["yours"]
    await twin.delete()
    assert texts(await run.state()) == ["mine"]
