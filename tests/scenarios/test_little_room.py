"""A store that is nearly full, and a space that has used its quota."""

import asyncio
import os

import pytest

import runwire
from runwire import File
from runwire_actors.services.free_space import FULL
from runwire_broker.testing import serving
from runwire_protocol.commands import GetStatus
from runwire_protocol.limits import MIB
from tests.support.frames import dealer
from tests.support.stage import refusal

QUOTA_BYTES = 300_000
quota = pytest.mark.settings(max_space_bytes=QUOTA_BYTES)


def photo(size):
    return [File("image/png", os.urandom(size))]


async def until_refusal_is(broker, *wanted):
    with dealer(broker.url) as asker:
        while (await asker.ask(GetStatus())).refusal not in wanted:
            await asyncio.sleep(0.02)


async def test_a_result_that_the_disk_has_no_room_for_is_an_error_and_others_go_on(site, worker):
    @worker.tool
    async def export():
        return "x" * 3 * MIB

    @worker.agent
    async def helper(turn):
        (result,) = await turn.call_tools([runwire.ToolCall("export", {})])
        yield result.output if result.is_error else "It fitted"

    async with site.process() as broker, site.connect(broker) as client, serving(worker, broker.url):
        other = await client.space(site.neighbour).create_run(agents=["absent"])
        run = await client.create_run(agents=["helper"])
        with site.room_for(2 * MIB, broker):
            assert "has no room for that" in (await (await run.send("Export")).result())[-1].text
            await other.send("Small")
        # PostgreSQL tells how little room it has only by failing one commit.
        assert broker.log.count("store_unavailable") == (0 if site.space == "default" else 1)


async def test_a_full_store_lets_a_run_be_deleted_and_then_has_room(site):
    async with site.process() as broker, site.connect(broker) as client:
        kept, large = [await client.create_run(agents=["absent"]) for _ in range(2)]
        with site.room_for(MIB, broker):
            with pytest.raises(runwire.RunwireError, match="cannot write to its store"):
                for _ in range(100):
                    await large.send("Look", files=photo(50_000))
            await until_refusal_is(site.owner(broker), None, FULL)
            await large.delete()
            await until_refusal_is(site.owner(broker), None)
            await kept.send("Look", files=photo(50_000))


@quota
async def test_a_space_past_its_quota_can_add_nothing_until_it_deletes(site, client, run):
    other = await client.create_run("other", agents=["helper"])
    first = await run.send("Look", id="first", files=photo(QUOTA_BYTES))
    additions = (
        other.send("More"),
        other.add_context("More"),
        run.regenerate(),
        client.create_run(agents=["a"]),
    )
    for adding in (*additions, run.update(metadata={"more": 1})):
        error = await refusal(adding)
        assert (error.code, "max_space_bytes is 300,000" in error.message) == ("limit_reached", True)

    await (await client.space(site.neighbour).create_run(agents=["helper"])).send("Another space")
    assert (await client.create_run("chat", agents=["helper"])).id == "chat"
    assert (await run.message(first.id)).text == "Look"
    await run.delete()
    await other.send("There is room")


@quota
async def test_tabs_can_be_opened_past_the_quota_but_not_past_twice_of_it(client, run):
    await run.send("Look", files=photo(QUOTA_BYTES))
    await client.workspace("desk").open_tab("one", run="chat")
    layout = {f"{number:0100}": None for number in range(1000)}
    with pytest.raises(runwire.RunwireError, match="max_space_bytes"):
        for number in range(5):
            await client.workspace(f"desk-{number}").save_layout(layout)
    assert (await refusal(client.workspace("desk").open_tab("two"))).code == "limit_reached"
    await client.workspace("desk-0").save_layout({})
    await client.workspace("desk").open_tab("two")


@quota
async def test_a_running_turn_ends_past_the_quota_and_a_repeat_gets_its_first_reply(run, puppet):
    sent = await run.send("Write", id="once")
    await (await puppet.turn()).finish("x" * 2 * QUOTA_BYTES)
    assert len((await sent.result())[0].text) == 2 * QUOTA_BYTES
    assert (await refusal(run.send("More"))).code == "limit_reached"
    assert (await run.send("Write", id="once")).id == sent.id


@quota
async def test_what_has_been_written_and_erased_again_does_not_count(client, run):
    for _ in range(3):
        scratch = await client.create_run(agents=["helper"])
        await scratch.send("Look", files=photo(QUOTA_BYTES // 2))
        await scratch.delete()
    await run.send("There is room")


async def test_the_quota_counts_what_was_stored_before_a_restart(site):
    async with site.broker() as broker, site.connect(broker) as client:
        await (await client.create_run("chat", agents=["helper"])).send("Look", files=photo(QUOTA_BYTES))
    async with site.broker(max_space_bytes=QUOTA_BYTES) as broker, site.connect(broker) as client:
        assert (await refusal(client.run("chat").send("More"))).code == "limit_reached"
