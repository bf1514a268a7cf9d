"""Views on real sockets, of a broker whose broadcasts go wrong."""

import asyncio
import os
from itertools import count
from pathlib import Path

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_protocol import wire
from tests.support.frames import eventually
from tests.support.processes import Process

STEPS = 24
"""More than the conversation has."""


@pytest.fixture
async def run(client):
    return await client.create_run("a", agents=["absent"], mode="queue")


@pytest.fixture
async def onlooker(site, broker):
    """A client that sends no commands, because an acknowledgement makes a view check for itself."""
    async with site.connect(broker) as client:
        yield client


@pytest.mark.parametrize("fault", ["dropped", "doubled", "delayed"])
async def test_a_view_converges_whichever_step_goes_wrong(
    site, broker, client, onlooker, worker, serve, fault
):
    @worker.tool
    async def look():
        return "seen"

    @worker.agent
    async def helper(turn):
        yield "Looking. "
        await turn.call_tools([runwire.ToolCall("look", {}), runwire.ToolCall("missing", {})])
        yield "Done."

    counters = {wire.prefix(site.space, f"run/{n}"): (n, count(1)) for n in range(1, STEPS)}
    late = {}

    def tamper(frame):
        prefix = frame[: frame.index(0) + 1]
        victim, counter = counters[prefix]
        if next(counter) != victim:
            return [frame, *late.pop(prefix, [])]
        late[prefix] = [frame] if fault == "delayed" else []
        return [frame, frame] if fault == "doubled" else []

    async def converse(run):
        async with onlooker.run(run.id).watch() as view:
            await (await run.send("Hello")).result()
            truth = await run.state()
            assert truth.position.seq < STEPS
            assert await view.until(lambda state: state.position == truth.position) == truth
            return view.stats.gaps

    await serve(worker)
    runs = [await client.create_run(n, agents=["helper"]) for n in range(1, STEPS)]
    broker.tamper = tamper
    gaps = await asyncio.gather(*map(converse, runs))
    assert any(gaps) or fault == "doubled"


async def test_a_removal_whose_creation_was_missed_is_a_gap_and_is_repaired(broker, run, onlooker):
    async with onlooker.run("a").watch() as view:
        broker.tamper = lambda frame: [] if b"pending_added" in frame else [frame]
        await run.send("First")
        await run.recall((await run.send("Queued")).id)
        truth = await run.state()
        assert await view.until(lambda state: state.position == truth.position) == truth
        assert view.stats.gaps and not view.stats.resyncs


async def test_a_lost_last_step_is_found_by_the_head_check(broker, run, onlooker):
    await run.send("First")
    queued = await run.send("Queued")
    async with onlooker.run("a").watch() as view:
        broker.tamper = lambda frame: []
        await run.recall(queued.id)
        assert await view.until(lambda state: not state.pending) == await run.state()


async def test_a_step_that_lacks_one_of_its_pieces_is_repaired(broker, run, onlooker):
    async with onlooker.run("a").watch() as view:
        pieces = count()
        broker.tamper = lambda frame: [] if next(pieces) == 2 else [frame]
        await run.send("long " * 5000)
        assert await view.until(lambda state: state.messages) == await run.state()


async def test_a_view_of_a_gets_nothing_of_ab(client, run, monkeypatch):
    other = await client.create_run("ab", agents=["absent"])
    frames, add = [], wire.Assembler.add
    monkeypatch.setattr(wire.Assembler, "add", lambda self, frame: frames.append(frame) or add(self, frame))
    async with run.watch() as view:
        await other.send("Not yours")
        await run.send("Yours")
        await view.until(lambda state: state.messages)
        while not any(b"Yours" in frame for frame in frames):  # the subscription may not be in effect yet
            await run.add_context("Yours")
    assert not any(b"Not yours" in frame for frame in frames)


async def test_a_consumer_that_raises_on_an_entry_still_sees_it_leave(client, run):
    def render(state):
        if state.pending:
            raise ValueError("cannot draw it")

    await run.send("First")
    async with run.watch() as broken, run.watch() as other:
        broken._follower.listeners.insert(0, lambda step, size: render(broken.state))
        queued = await run.send("Queued")
        with pytest.raises(ValueError, match="cannot draw it"):
            await broken.until(render)
        await other.until(lambda state: state.pending)
        await run.recall(queued.id)
        for view in (broken, other):
            kinds = [(await anext(view)).type for _ in range(3)]
            assert kinds == ["resynced", "pending_added", "pending_removed"]


VIEWER = """
import asyncio, sys, runwire

async def main():
    async with runwire.connect(sys.argv[1], space=sys.argv[2]) as client, client.run("a").watch() as view:
        print("ready")
        state = await view.until(lambda state: (state.generation, state.activity) == (50, "idle"))
        print("caught up:", state == await client.run("a").state(), view.stats.resyncs > 0)

asyncio.run(main())
"""


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def test_a_frozen_subscriber_holds_up_nobody_costs_little_and_catches_up(site, worker):
    @worker.agent
    async def helper(turn):
        for _ in range(2000):
            yield "x" * 400

    small = {"snapshot_bytes": 2**20, "connection_queue_bytes": 2**20}
    async with (
        site.process(**small) as broker,
        serving(worker, broker.url),
        site.connect(broker) as client,
    ):
        run = await client.create_run("a", agents=["helper"])
        async with Process("-c", VIEWER, broker.url, site.space) as frozen, run.watch() as view:
            frozen.freeze()
            sizes = []
            for _ in range(50):  # 100,000 deltas, and 40 MB
                await run.send("More")
                await view.until(lambda state: state.activity == "idle")
                sizes.append(resident_bytes(broker))
            assert sizes[-1] - sizes[9] < 16_000_000  # of the 32 MB that it would have had to keep
            frozen.thaw()
            assert await frozen.logged("caught up") == "caught up: True True"


async def test_a_view_that_opens_after_an_outage_is_live(broker, client, run, monkeypatch):
    subscriptions = client._subscriptions
    monkeypatch.setattr("runwire.sync.receiver.CUT_OFF_S", 0)
    monkeypatch.setattr("runwire.sync.receiver.HEAD_CHECK_S", 0.01)
    with monkeypatch.context() as outage:
        async with run.watch() as view:
            outage.setattr(broker._server, "_send", lambda *_: None)
            await eventually(lambda: not view.live)
        await eventually(lambda: not any(each._timer for each in subscriptions._receivers.values()))
    monkeypatch.setattr("runwire.sync.receiver.HEAD_CHECK_S", 60)
    async with run.watch() as view:
        assert view.live
