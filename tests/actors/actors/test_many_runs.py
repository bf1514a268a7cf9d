"""Runs with many children, and spaces with many live runs."""

import asyncio

from runwire_actors.actors import feed as feed_actor
from runwire_actors.records.notices import ParentDeleted
from runwire_actors.rules.run.lifecycle import deleting
from runwire_actors.services import listings
from runwire_actors.services.outbox import Outbox
from tests.support.work import counting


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
