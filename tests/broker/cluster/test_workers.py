"""One worker serves every node, and no node knows of the others' turns."""

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_protocol.worker_commands import Cancelled, Heartbeat, Hold
from tests.support.frames import dealer, eventually
from tests.support.postgres import LONG_LEASE_S, cluster, map_of, space_on
from tests.support.puppet import Puppet
from tests.support.stage import Stage

pytestmark = pytest.mark.needs("postgres")


@pytest.fixture
async def nodes(database):
    async with cluster(database, node_lease_s=LONG_LEASE_S) as nodes:
        yield nodes


@pytest.fixture
async def runs(nodes):
    """One on each node."""
    async with runwire.connect(nodes[0].url) as client:
        spaces = [client.space(space_on(map_of(node), node.url)) for node in nodes]
        yield [await space.create_run(agents=["helper"]) for space in spaces]


async def beat(worker):
    """Return when every node has answered a new heartbeat."""
    (session,) = worker._sessions
    session._send_heartbeat()
    await session._heartbeat_answered.wait()


def jobs(worker):
    return len(worker._sessions[0]._jobs)


async def test_a_node_does_not_cancel_the_turns_that_a_worker_holds_for_others(nodes):
    """A worker whose map is stale names them to the wrong node."""
    own, other = (Hold(node.url, 1, 0, space_on(map_of(node), node.url)) for node in nodes[:2])
    with dealer(nodes[0].url) as worker:
        owed = await worker.ask(Heartbeat("worker", 1, 1, holds=(own, other)))
    assert owed.pushes == (Cancelled(own.job, 1),)


async def test_a_workers_slots_hold_across_nodes(nodes, runs):
    worker = runwire.Worker(slots=1)
    puppet = Puppet(worker)
    async with serving(worker, nodes[0].url):
        sends = [await run.send("Go") for run in runs]
        for left in (3, 2, 1):
            turn = await puppet.turn()
            await eventually(lambda left=left: jobs(worker) == left)
            await beat(worker)
            await turn.turn.set_title("Running")
            states = [(await run.state()).turns[0].state for run in runs]
            assert (states.count("running"), states.count("spawning")) == (1, left - 1)
            await turn.finish("Done")
        for sent in sends:
            assert [message.text for message in await sent.result()] == ["Done"]


async def test_a_turn_that_was_offered_to_a_worker_which_another_node_has_filled_goes_to_a_free_one(
    nodes, runs
):
    filled, free = runwire.Worker(slots=1), runwire.Worker(slots=1)
    at_filled, at_free = Stage(filled), Stage(free)
    async with serving(filled, nodes[0].url):
        first, busy = await runs[0].send("first"), await at_filled.turn("first")
        second = await runs[1].send("second")
        await eventually(lambda: jobs(filled) == 2)
        async with serving(free, nodes[0].url):
            moved = await at_free.turn("second")
            await busy.finish("One")
            await eventually(lambda: not jobs(filled))
            await moved.finish("Two")
            assert [(await sent.result())[0].text for sent in (first, second)] == ["One", "Two"]
    assert at_filled.started == [("helper", "first")]


async def test_a_full_worker_keeps_in_line_only_the_turns_that_are_still_on_offer(nodes, runs):
    worker = runwire.Worker(slots=1)
    stage = Stage(worker)
    async with serving(worker, nodes[0].url):
        await runs[0].send("long")
        busy = await stage.turn("long")
        await runs[2].send("patient")
        for number in range(5):
            await runs[1].send(f"edit {number}")
        for _ in range(2):  # the first makes sure that every offer has arrived
            await beat(worker)
        assert jobs(worker) == 3
        await busy.finish("Done")
        await (await stage.turn("patient")).finish("Done")
        await stage.turn("edit 4")
