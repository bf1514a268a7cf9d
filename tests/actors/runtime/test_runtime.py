"""Eviction, waking, actors that raise, and the outbox."""

import asyncio

import pytest
from msgspec.structs import replace

import runwire
from runwire_actors.dispatch.dispatcher import Dispatcher
from runwire_actors.records import notices
from runwire_actors.records.keys import END, OUTBOX, TIMERS
from runwire_actors.rules.run.table import RUN_TABLE
from runwire_actors.services.clock import Clock
from runwire_protocol.commands import AddContext
from tests.support.frames import eventually
from tests.support.stage import Stage


def in_memory(broker):
    return {topic for _, topic in broker._server.runtime.actors}


def fail_once(monkeypatch, kind, error):
    """Have the rule for `kind` do its work and then raise."""
    rule = RUN_TABLE[kind].rule

    def failing(*arguments):
        RUN_TABLE[kind].rule = rule
        rule(*arguments)
        raise error

    monkeypatch.setattr(RUN_TABLE[kind], "rule", failing)


@pytest.mark.settings(idle_s=0.05)
async def test_an_idle_run_is_evicted_and_wakes_as_it_was_while_a_working_one_stays(broker, client):
    working, idle = [await client.create_run(id, agents=["absent"]) for id in ("working", "idle")]
    await working.send("Hello")
    await idle.add_context("A note")
    before = await idle.state()
    await eventually(lambda: "run/idle" not in in_memory(broker))
    assert "run/working" in in_memory(broker)
    after = await idle.state()
    assert after.position.epoch != before.position.epoch
    assert replace(after, position=before.position) == before


@pytest.mark.settings(idle_s=0.05)
async def test_a_view_follows_its_run_through_an_eviction(broker, client):
    run = await client.create_run("chat", agents=["absent"])
    async with runwire.connect(broker.url) as onlooker, onlooker.run("chat").watch() as view:
        await eventually(lambda: not in_memory(broker))
        await run.send("Hello")
        assert await view.until(lambda state: state.messages) == await run.state()


@pytest.mark.settings(idle_s=0.05)
async def test_a_silent_turn_is_skipped_by_ticks_and_has_a_stored_timer_until_it_ends(
    broker, client, worker, serve, monkeypatch
):
    monkeypatch.setattr("runwire_actors.services.timers.YOUNG_S", 0.02)
    stage = Stage(worker)
    await serve(worker)
    await (await client.create_run("chat", agents=["helper"])).send("Hello")
    turn = await stage.turn("Hello")
    runtime = broker._server.runtime

    def is_stored():
        return runtime.store._read("SELECT 1 FROM records WHERE owner = ? AND key LIKE '%/silence/%'", TIMERS)

    await eventually(is_stored)
    await eventually(lambda: runtime.actors["default", "run/chat"].check_at > runtime.clock.ticked_at + 1)
    await turn.finish("Done")
    await eventually(lambda: not is_stored() and not in_memory(broker))


async def test_the_broker_clears_expired_records_by_itself(broker):
    store = broker._server._store
    await store.commit([], [("space", "owner", "key", b"value", 1.0)])
    broker._server.runtime.fail(RuntimeError("start afresh, which sweeps at once"))
    await eventually(lambda: not store._read("SELECT 1 FROM records"))
    assert await store.get("space", "owner", "key") is None


@pytest.mark.parametrize("error", [ValueError(), asyncio.CancelledError()], ids=repr)
async def test_an_actor_that_raises_is_reloaded_and_no_other_run_notices(broker, client, monkeypatch, error):
    run, other = [await client.create_run(agents=["absent"]) for _ in range(2)]
    await run.add_context("Before")
    untouched = await other.state()
    async with run.watch() as view:
        fail_once(monkeypatch, AddContext, error)
        with pytest.raises(runwire.RunwireError) as refusal:
            await run.add_context("Half done")
        await run.add_context("After")
        state = await view.until(lambda state: True)
    assert (refusal.value.code, broker.counts["actor_errors"]) == ("internal", 1)
    assert [entry.text for entry in state.pending] == ["Before", "After"]
    assert await other.state() == untouched


@pytest.mark.parametrize("notice", [notices.ChildSpawned, notices.ChildAnswered])
async def test_a_notice_takes_effect_once_though_its_receiver_raises_and_then_leaves_the_outbox(
    broker, client, worker, serve, monkeypatch, notice
):
    @worker.agent
    async def parent(turn):
        yield await (await turn.spawn("child", "Hello")).result()

    @worker.agent
    async def child(turn):
        yield f"{len(await turn.history())} message"

    await serve(worker)
    fail_once(monkeypatch, notice, ValueError())
    run = await client.create_run(agents=["parent"])
    assert [message.text for message in await (await run.send("Go")).result()] == ["1 message"]
    assert broker.counts["actor_errors"] == 1
    assert await broker._server._store.scan("default", OUTBOX, "", END, limit=1) == []


async def test_the_clock_of_deadlines_counts_running_time_and_not_a_pause():
    clock, seconds = Clock(period_s=1), 0
    start = clock.ticked_at
    clock._monotonic = lambda: start + seconds
    for seconds in (1, 2, 3):
        clock.tick()
        assert clock.up() == pytest.approx(seconds)
    seconds = 3600
    clock.tick()
    assert clock.up() == pytest.approx(5)


async def test_the_wall_clock_never_repeats_or_goes_back(monkeypatch):
    clock = Clock(period_s=1)
    first = clock.now().wall
    monkeypatch.setattr("time.time", lambda: first - 100)
    assert first < clock.now().wall < clock.now().wall


async def test_an_exception_in_the_dispatcher_drops_no_actor_and_blames_no_store(
    broker, client, worker, serve, monkeypatch, caplog
):
    stage = Stage(worker)
    await serve(worker)
    run = await client.create_run(agents=["helper"])
    sent = await run.send("Hi")
    played = await stage.turn("Hi")
    before = await run.state()

    monkeypatch.setattr(Dispatcher, "_explain", None)
    with pytest.raises(runwire.RunwireError) as refusal:
        await run.why()
    await played.finish("Done")
    assert (await sent.result())[0].text == "Done"
    assert (await run.state()).position.epoch == before.position.epoch
    assert (refusal.value.code, broker.counts["actor_errors"]) == ("internal", 1)
    assert "store_unavailable" not in caplog.text
