"""One space's long answers keep no other space waiting."""

import asyncio
from contextlib import nullcontext

import pytest

import runwire
from runwire_broker.testing import serving
from tests.support.frames import eventually
from tests.support.postgres import LONG_LEASE_S, cluster, map_of, space_on


def with_talker(worker, **options):
    """Offer an agent that never ends when it is told "long". Gives the spaces of those turns."""
    running = []

    @worker.tool
    async def fill_up(count: int) -> None:
        await eventually(lambda: len(running) == count)

    @worker.agent(**options)
    async def talker(turn):
        if turn.text == "long":
            running.append(turn.space)
            await asyncio.Event().wait()
        if turn.text == "call":
            await turn.call_tools([runwire.ToolCall("fill_up", {"count": 10})])
        return "Done"

    return running


async def send(client, space, text):
    return await (await client.space(space).create_run(agents=["talker"])).send(text)


async def answer(sent):
    async with asyncio.timeout(20):
        return (await sent.result())[-1].text


@pytest.mark.parametrize("resource", [None, lambda run: nullcontext()], ids=["plain", "resource"])
async def test_a_space_that_fills_every_slot_keeps_no_other_waiting(client, serve, resource):
    worker = runwire.Worker(slots=10)
    running = with_talker(worker, resource=resource)
    await serve(worker)
    for _ in range(13):
        await send(client, "greedy", "long")
    await eventually(lambda: len(running) == 10)
    for space in ("one", "two"):
        assert await answer(await send(client, space, "short")) == "Done"
    assert running == ["greedy"] * 10


async def test_a_turn_that_comes_back_from_its_tools_gets_a_spare(client, serve):
    worker = runwire.Worker(slots=10)
    with_talker(worker)
    await serve(worker)
    sent = await send(client, "quiet", "call")
    for _ in range(12):
        await send(client, "greedy", "long")
    assert await answer(sent) == "Done"


@pytest.mark.parametrize(
    ("options", "own", "started"),
    [
        ({"slots": 1}, None, "a"),
        ({"slots": 1, "spare_slots": 2}, None, "abc"),
        ({"slots": 10, "spare_slots": 5}, 2, "aa"),
    ],
    ids=["too few for a spare", "one for each space", "none for an agent's own"],
)
async def test_only_the_spares_that_there_are_get_used(client, serve, options, own, started):
    worker = runwire.Worker(**options)
    running = with_talker(worker, slots=own)
    await serve(worker)
    for space in "aabbcd":
        await send(client, space, "long")
    await eventually(lambda: len(running) >= len(started))
    assert (len(worker._sessions[0]._jobs), "".join(running)) == (len(started), started)


@pytest.mark.parametrize("spares", [-1, 1.5, "2"])
def test_spare_slots_must_be_a_count(spares):
    with pytest.raises(runwire.RunwireError, match="spare_slots"):
        runwire.Worker(spare_slots=spares)


@pytest.mark.needs("postgres")
async def test_a_space_on_another_node_gets_a_spare(database):
    worker = runwire.Worker(slots=10)
    running = with_talker(worker)
    async with (
        cluster(database, node_lease_s=LONG_LEASE_S) as nodes,
        serving(worker, nodes[0].url),
        runwire.connect(nodes[0].url) as client,
    ):
        greedy, quiet = (space_on(map_of(node), node.url) for node in nodes[:2])
        for _ in range(12):
            await send(client, greedy, "long")
        await eventually(lambda: len(running) == 10)
        assert await answer(await send(client, quiet, "short")) == "Done"
