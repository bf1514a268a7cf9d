"""Runs with many children, and spaces with many live runs."""

import asyncio

import pytest

import runwire
from runwire_actors.actors import feed as feed_actor
from runwire_actors.records.keys import END, OUTBOX
from runwire_actors.records.notices import ChildStatus, ParentDeleted
from runwire_actors.rules.run.lifecycle import deleting
from runwire_actors.rules.run.table import RUN_TABLE
from runwire_actors.services import journal, listings
from runwire_actors.services.outbox import Outbox
from runwire_protocol.worker_commands import Offered
from tests.support.work import counting


@pytest.fixture
async def crowded(client, serve):
    """A run with 20 children, of which one holds the only slot for their agent."""
    worker, has_begun = runwire.Worker(), asyncio.Event()

    @worker.agent
    async def parent(turn):
        await asyncio.gather(*(turn.spawn("child", "Go", background=True) for _ in range(20)))

    @worker.agent(slots=1)
    async def child(turn):
        has_begun.set()
        await asyncio.Event().wait()

    await serve(worker)
    run = await client.create_run("chat", agents=["parent"])
    await (await run.send("Hello")).result()
    await has_begun.wait()
    await run.why()  # it returns once every child has been heard from
    return run


async def test_the_slot_that_a_stop_frees_is_not_offered_to_each_child_in_turn(broker, crowded, monkeypatch):
    monkeypatch.setattr(journal, "FULL_CHANGES", 1)  # so that the first child ends long before the last
    pushes = []
    monkeypatch.setattr(broker._server.runtime.dispatcher, "_push", lambda worker, push: pushes.append(push))
    await crowded.stop()
    offers = [push for push in pushes if type(push) is Offered]
    assert len(offers) <= 1  # offers go on as soon as the last child is halted, before its commit


async def test_a_parent_takes_the_statuses_that_wait_in_one_step(broker, crowded):
    before = await crowded.state()
    await crowded.stop()
    after = await crowded.state()
    assert (after.live_below, after.position.seq - before.position.seq) == (0, 2)
    assert await broker._server._store.scan("default", OUTBOX, "", END, limit=1) == []


async def test_a_status_on_which_the_parent_always_raises_costs_no_other_status(crowded, monkeypatch):
    rule = RUN_TABLE[ChildStatus].rule

    def failing(run, notice):
        assert notice.child.run_id != "chat~3"
        rule(run, notice)

    monkeypatch.setattr(RUN_TABLE[ChildStatus], "rule", failing)
    await crowded.stop()
    assert [child.run_id for child in (await crowded.state()).children if child.activity != "idle"] == [
        "chat~3"
    ]


async def test_children_are_deleted_a_few_at_a_time_and_past_those_that_are_gone(
    client, worker, serve, monkeypatch
):
    monkeypatch.setattr(deleting, "CHILDREN_DELETED_AT_ONCE", 3)
    told, send = [], Outbox.send

    def counted(post, space, sender, notices, cause):
        told.append(sum(isinstance(notice, ParentDeleted) for _, notice in notices))
        return send(post, space, sender, notices, cause)

    @worker.agent
    async def parent(turn):
        for _ in range(20 if turn.text == "Hello" else 0):  # a deleted child reports
            await turn.spawn("absent", "Go", background=True)

    await serve(worker)
    run = await client.create_run("chat", agents=["parent"])
    await (await run.send("Hello")).result()
    for gone in ("chat~1", "chat~4", "chat~5"):
        await client.run(gone).delete()
    monkeypatch.setattr(Outbox, "send", counted)
    await run.delete()
    assert not await client.list_runs()
    assert (max(told), sum(told)) == (3, 20)


async def test_filling_the_feed_up_does_not_read_its_live_rows_again(client, monkeypatch):
    monkeypatch.setattr(feed_actor, "IDLE_ROWS", 2)
    monkeypatch.setattr(listings, "ROWS_AT_ONCE", 4)

    async def start(space, id):
        await (await space.create_run(id, agents=["absent"])).send("Hello")

    async def lines(size):
        space = client.space(f"of-{size}")
        for id in "abcd":
            await space.create_run(id, agents=["absent"])
        await asyncio.gather(*(start(space, id) for id in range(size)))
        async with space.watch_runs() as feed:
            assert {row.id for row in feed.state.runs} == {"c", "d", *map(str, range(size))}
            with counting("actors/feed.py", "services/listings.py") as work:
                await space.run("d").delete()
                await feed.until(lambda state: state.runs[-1].id == "b")
            assert len(feed.state.runs) == size + 2
        return work.lines

    assert await lines(100) < 1.5 * await lines(10)
