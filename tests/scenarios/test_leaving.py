"""Leaving and coming back, through real sockets."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count

import pytest

import runwire
from tests.support.puppet import idle, says, texts


def ids(rows):
    return [row.id for row in rows]


async def test_a_view_that_opens_mid_answer_starts_with_all_the_text_and_the_true_age(
    site, broker, puppet, run
):
    async with run.watch() as early:
        await run.send("one")
        started_at = (await early.until(bool)).turns[0].started_at
        turn = await puppet.turn()
        await turn.write("From the ")
        await turn.write("first word")
        await early.until(says("From the first word"))
    async with site.connect(broker) as device, device.run("chat").watch() as view:
        first = (await anext(view)).state
    assert (texts(first)[-1], first.activity) == ("From the first word", "working")
    assert first.turns[0].started_at == started_at


async def test_a_spawning_turn_looks_working_and_keeps_its_agents(run):
    await run.send("one")
    async with run.watch() as view:
        assert (view.state.turns[0].state, view.state.activity) == ("spawning", "working")
    with pytest.raises(runwire.RunwireError) as raised:
        await run.set_agents(["other"])
    assert raised.value.code == "run_busy"


async def test_when_a_turns_end_is_dropped_the_spinner_still_goes_everywhere(broker, client, puppet, run):
    await run.send("one")
    turn = await puppet.turn()
    async with run.watch() as view, client.watch_runs() as feed:
        assert view.state.activity == feed.state.runs[0].activity == "working"
        broker.tamper = lambda frame: ()
        await turn.finish("answer")
        assert texts(await view.until(idle)) == ["one", "answer"]
        assert (await feed.until(lambda s: idle(s.runs[0]))).runs[0].started_at is None


async def test_a_turn_goes_on_and_is_stored_when_every_view_has_closed(client, puppet, run):
    async with run.watch() as view:
        sent = await run.send("one")
        turn = await puppet.turn()
        await turn.write("an")
        await view.until(says("an"))
    await turn.finish("swer")
    await sent.result()
    async with run.watch() as view, client.watch_runs() as feed:
        assert texts(view.state) == ["one", "answer"]
        assert view.state.activity == feed.state.runs[0].activity == "idle"


async def test_a_slow_list_of_runs_does_not_undo_a_newer_event(site, broker, client, run, monkeypatch):
    connection, slow = client._subscriptions.connection, asyncio.Queue()
    submit = connection.submit

    def delay_the_reply(space, request, then, **options):
        if not space:
            return submit(space, request, then, **options)
        monkeypatch.undo()
        return submit(space, request, lambda reply: slow.put_nowait(lambda: then(reply)))

    async with client.watch_runs() as feed, site.connect(broker) as device:
        monkeypatch.setattr(connection, "submit", delay_the_reply)
        feed._follower._needs_snapshot = True
        feed._follower.request_sync()
        deliver = await slow.get()
        await device.run("chat").send("one")
        while not feed._follower._early:
            await run.state()
        deliver()
        assert feed.state.runs[0].activity == "working"


@pytest.mark.settings(buffer_chars=40)
async def test_a_late_view_of_a_capped_scratchpad_shows_none_of_it_and_the_result_is_whole(puppet, run):
    text = "```scratchpad\n" + "secret\n" * 20
    async with run.watch() as view:
        sent = await run.send("one")
        turn = await puppet.turn()
        await turn.write(text)
        await view.until(says(text[-40:]))
        late = (await run.state()).messages[-1]
        assert (late.dropped_chars, runwire.visible_text(late)) == (len(text) - 40, "")
        await turn.finish("```\nAfter\n```py\ncode")
        assert runwire.visible_text((await view.until(idle)).messages[-1]) == "After\n```py\ncode"
    assert (await sent.result())[0].text == text + "```\nAfter\n```py\ncode"


async def test_an_emoji_that_is_split_between_two_deltas_arrives_whole(puppet, run):
    async with run.watch() as view:
        await run.send("one")
        turn = await puppet.turn()
        await turn.write("Hi \ud83d")
        assert texts(await view.until(lambda s: len(s.messages) == 2))[-1] == "Hi "
        await turn.finish("\ude00")
        assert texts(await view.until(idle))[-1] == "Hi 😀"


async def test_a_view_says_that_it_is_cut_off_and_a_failed_send_leaves_no_spinner(site):
    running = AsyncExitStack()
    broker = await running.enter_async_context(site.broker())
    async with site.connect(broker, timeout_s=3) as client:
        run = await client.create_run(agents=["helper"])
        async with run.watch() as view:
            assert view.live
            await running.aclose()
            with pytest.raises(runwire.RunwireError) as raised:
                await run.send("one")
            state = await view.until(lambda s: not view.live)
    assert (raised.value.code, state.activity, state.messages) == ("unreachable", "idle", ())


@pytest.mark.parametrize(
    ("release_s", "process"), [(50, 1), (0.05, 2)], ids=["it lets go late", "it never lets go"]
)
async def test_what_a_warm_process_prints_for_a_replaced_turn_stays_out_of_the_next(
    serve, run, release_s, process
):
    worker, numbers, outputs = runwire.Worker(resource_release_s=release_s), count(1), []

    @asynccontextmanager
    async def start(_):
        outputs.append(output := asyncio.Queue())
        yield next(numbers), output

    @worker.agent(resource=start)
    async def helper(turn):
        number, output = turn.resource
        await turn.write(f"{number}: ")
        if turn.text == "two":
            output.put_nowait("new")
            await turn.write(await output.get())
            return
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        output.put_nowait("stale")
        await old_may_end.wait()
        output.get_nowait()

    old_may_end = asyncio.Event()
    await serve(worker)
    async with run.watch() as view:
        await run.send("one")
        await view.until(says("1: "))
        await run.send("two")
        await view.until(lambda s: s.turns[0].attempt)
        if process == 1:
            for _ in range(5):  # round trips in which the new turn would start, if it could
                assert (await run.state()).turns[0].state == "spawning"
            old_may_end.set()
        state = await view.until(idle)
        old_may_end.set()
    assert texts(state) == ["one", "two", f"{process}: new"]


async def test_a_resource_that_starts_more_slowly_than_it_may_idle_still_serves_its_turn(serve, run):
    worker, closed = runwire.Worker(resource_idle_s=0.01), asyncio.Event()

    @asynccontextmanager
    async def start(_):
        await asyncio.sleep(0.05)
        yield "ready"
        closed.set()

    @worker.agent(resource=start)
    async def helper(turn):
        yield turn.resource

    await serve(worker)
    assert (await (await run.send("one")).result())[0].text == "ready"
    await closed.wait()


@pytest.mark.parametrize("opened", ["before", "after"])
async def test_the_feed_has_every_busy_run_and_the_latest_200_others_and_refills(client, run, opened):
    async def fill():
        for number in range(205):
            await client.create_run(number, agents=["helper"])

    await run.send("one")
    if opened == "after":
        await fill()
    async with client.watch_runs() as feed:
        if opened == "before":
            await fill()
        assert ids((await feed.until(bool)).runs) == [*map(str, range(204, 4, -1)), "chat"]
        await client.run(204).delete()
        await client.run(203).delete()
        await client.run(202).send("one")
        assert ids((await feed.until(lambda s: len(s.runs) == 202)).runs) == [
            *map(str, range(202, 1, -1)),
            "chat",
        ]


@pytest.mark.parametrize(
    ("change", "rest"), [("r3", ["r2", "r1", "r0"]), ("r5", ["r2", "r1", "r0"]), ("r1", ["r2", "r0"])]
)
@pytest.mark.parametrize(
    "how", [lambda run: run.send("Hi"), lambda run: run.delete()], ids=["send", "delete"]
)
async def test_whatever_changes_between_pages_no_run_comes_twice_and_no_other_is_missed(
    client, how, change, rest
):
    for number in range(6):
        await client.create_run(f"r{number}", agents=["helper"])
    first = await client.list_runs(limit=3)
    async with client.watch_runs() as feed:
        assert (ids(first), list(feed.state.runs[:3])) == (["r5", "r4", "r3"], first)
    await how(client.run(change))
    second = await client.list_runs(cursor=first[-1].cursor, limit=3)
    assert (ids(second), await client.list_runs(cursor=second[-1].cursor)) == (rest, [])
