"""A broker that starts with unfinished work, in spaces that take long to wake."""

import asyncio

import pytest

import runwire
from runwire_actors.records.keys import OUTBOX
from runwire_actors.records.notices import RunFollowed, UsageSpent
from runwire_actors.records.store import StoreError
from runwire_actors.runtime import recovery
from runwire_broker.testing import serving
from runwire_protocol.state import Usage
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Heartbeat
from tests.support.frames import eventually
from tests.support.stage import Stage


class SlowReads:
    """Restarts the broker's runtime, and holds the reads of what `is_slow` until `go` is set."""

    def __init__(self, broker, is_slow):
        self.go, self.held, self.server = asyncio.Event(), asyncio.Event(), broker._server
        self._is_slow, self._scan = is_slow, self.server._store.scan
        self.server._store.scan = self.scan
        self.server.runtime.fail(StoreError("start afresh"))

    async def scan(self, space, owner, *span, **options):
        if self._is_slow(space, owner):
            self.held.set()
            await self.go.wait()
        return await self._scan(space, owner, *span, **options)


async def test_a_space_that_is_asked_for_does_not_wait_for_the_others(broker, client, monkeypatch):
    monkeypatch.setattr(recovery, "SPACES_AT_ONCE", 1)
    first, asked, last = [await client.space(name).create_run(name, agents=["absent"]) for name in "abc"]
    for run in (first, asked, last):
        await run.send("Hi")
    slow = SlowReads(broker, lambda space, _: space == "a")
    await slow.held.wait()
    waiting = asyncio.create_task(first.stop())
    assert await asked.stop()
    assert (waiting.done(), [*slow.server.runtime.recovery.spaces]) == (False, ["a", "c"])

    slow.go.set()
    assert await waiting
    await eventually(lambda: ("c", "run/c") in slow.server.runtime.actors)


@pytest.mark.settings(lease_s=1, silence_s=2, no_worker_s=2)
async def test_no_turn_is_cancelled_or_timed_out_while_its_space_is_recovered(broker, client, worker, serve):
    stage = Stage(worker)
    await serve(worker)
    runs = [await client.create_run(name, agents=["helper"]) for name in ("early", "late")]
    sends = [await run.send(run.id) for run in runs]
    played = [await stage.turn(run.id) for run in runs]
    await (await client.create_run("unserved", agents=["absent"])).send("Hi")
    slow = SlowReads(broker, lambda _, owner: owner == "run/late")
    await slow.held.wait()
    finishing = asyncio.gather(*(each.finish("Done") for each in played))
    await eventually(lambda: slow.server.runtime.clock.up() > 3)
    assert slow.server.runtime.actors["default", "run/unserved"].run.unfinished

    slow.go.set()
    await finishing
    assert [(await sent.result())[0].text for sent in sends] == ["Done", "Done"]
    assert len(stage.started) == 2


async def test_a_heartbeat_that_waits_while_a_space_is_recovered_cancels_none_of_its_turns(
    broker, client, worker, serve
):
    stage = Stage(worker)
    await serve(worker)
    sent = await (await client.create_run(agents=["helper"])).send("Hi")
    played = await stage.turn("Hi")
    slow = SlowReads(broker, lambda *_: True)
    await slow.held.wait()
    runtime, (session,) = slow.server.runtime, worker._sessions
    runtime.scheduler.hold(True)  # as a full commit does
    session._send_heartbeat()
    mail = runtime.dispatcher.actor_inbox.envelopes
    await eventually(lambda: any(type(each.message.message) is Heartbeat for each in mail))
    slow.go.set()
    await eventually(lambda: all(actor.awake for actor in runtime.actors.values()))

    runtime.scheduler.hold(False)
    await session._heartbeat_answered.wait()
    assert session._jobs
    await played.finish("Done")
    assert (await sent.result())[0].text == "Done"


async def test_a_new_notice_does_not_take_the_place_of_one_that_is_still_to_be_delivered(broker, client):
    run = await client.create_run("late", agents=["helper"])
    notices = [
        ("run/late", UsageSpent(Usage(1, 2))),
        ("run/gone", RunFollowed("desk", ())),
    ]  # which is answered
    rows = [("default", OUTBOX, f"{n:016}", pack(each), None) for n, each in enumerate(notices, 1)]
    await broker._server._store.commit([], rows)
    slow = SlowReads(broker, lambda _, owner: owner == "run/late")
    await slow.held.wait()
    runtime = slow.server.runtime
    await eventually(lambda: (desk := runtime.actors.get(("default", "workspace/desk"))) and desk.awake)
    await runtime.journal.latest.wait()

    runtime.fail(StoreError("start afresh"))
    await eventually(lambda: slow.server.runtime is not runtime)
    slow.go.set()
    await eventually(lambda: not slow.server.refusal)
    assert (await run.state()).usage == Usage(1, 2)


async def test_a_turn_is_told_of_a_tool_whose_worker_has_not_yet_found_a_new_broker(
    broker, client, serve, monkeypatch
):
    monkeypatch.setattr("runwire_actors.dispatch.dispatcher.INTRODUCTIONS_S", 60)
    agents, tools, asked = runwire.Worker(), runwire.Worker(), asyncio.Event()
    workers = broker._server.runtime.dispatcher.workers
    offers = workers.offers
    workers.offers = lambda: asked.set() or offers()

    @agents.agent(tools=["search"])
    async def helper(turn):
        return " ".join(tool.name for tool in await turn.tools())

    @tools.tool
    async def search() -> None: ...

    await serve(agents)
    sent = await (await client.create_run(agents=["helper"])).send("Hi")
    await asked.wait()
    async with serving(tools, broker.url):
        assert (await sent.result())[0].text == "search"
