"""What leaves the store: runs past `retain_days`, and a whole space on request."""

import asyncio
from unittest.mock import AsyncMock

import pytest

import runwire
from runwire_actors.records.keys import CHANGES, RECEIPTS
from runwire_actors.records.signals import RetentionDue
from runwire_actors.runtime import retention
from runwire_actors.services.envelope import Envelope
from tests.support.frames import eventually
from tests.support.stage import Stage, refusal, until

FILE = runwire.File("text/plain", b"private" * 20_000)


@pytest.fixture
async def stage(worker, serve):
    stage = Stage(worker)
    await serve(worker)
    return stage


def owners(broker, space):
    query = "SELECT DISTINCT owner FROM records WHERE space = ? AND owner NOT IN (?, ?)"
    return {owner for (owner,) in broker._server._store._read(query, space, CHANGES, RECEIPTS)}


async def names(client):
    return {run.id for run in await client.list_runs()}


@pytest.mark.settings(retain_days=0.2 / 86400)
async def test_an_idle_run_is_deleted_after_retain_days(broker, client):
    async with client.watch_runs() as feed:
        await client.create_run("old", agents=["helper"])
        await feed.until(lambda state: not state.runs)
    await eventually(lambda: owners(broker, "default") == set())


async def test_no_run_is_deleted_unless_retain_days_is_set(broker, client, monkeypatch):
    await client.create_run("old", agents=["helper"])
    runtime, sweeps = broker._server.runtime, AsyncMock(side_effect=[None, StopAsyncIteration])
    monkeypatch.setattr(retention, "SWEEP_S", 0)
    monkeypatch.setattr(runtime.store, "expire", sweeps)
    with pytest.raises(StopAsyncIteration):
        await retention.keep_sweeping(runtime.ports)
    assert await names(client) == {"old"}


async def test_only_runs_that_are_old_and_wholly_idle_are_deleted(broker, client, stage, monkeypatch):
    monkeypatch.setattr(retention, "RUNS_AT_ONCE", 2)
    for name in ("working", "parent", "done"):
        await (await client.create_run(name, agents=["helper"])).send(name)
    await stage.turn("working")
    await stage.spawn(parent := await stage.turn("parent"), "background", background=True)
    await parent.finish("Started")
    _, child = await stage.spawn(done := await stage.turn("done"), "child")
    await child.finish("Found")
    await done.finish("Done")
    for name in ("parent", "done"):
        await until(client.run(name), lambda state: state.turns[0].state == "completed")
    await client.space("other").create_run("old", agents=["helper"])
    new = await client.create_run("new", agents=["helper"])

    runtime, before = broker._server.runtime, (await client.list_runs())[0].updated_at
    await retention.delete_unused_runs(runtime.ports, before - 1e-5)
    runtime.actors.deliver(
        "default", "run/new", Envelope(RetentionDue(before))
    )  # as if used since its row was read
    await new.state()
    async with client.watch_runs() as feed:
        await feed.until(lambda state: all(run.parent != "done" for run in state.runs))
    assert await names(client) == {"working", "parent", "parent~1", "new"}
    await eventually(lambda: owners(broker, "other") == set())


@pytest.fixture
async def child(client, stage):
    """Of the run `parent`. Both have answered."""
    sent = await (await client.create_run("parent", agents=["helper"])).send("Go")
    _, played = await stage.spawn(parent := await stage.turn("Go"), "child")
    await played.finish("Found")
    await parent.finish("Done")
    await sent.result()
    return client.run("parent~1")


async def test_a_run_is_kept_while_its_sub_agent_is_talked_to(broker, client, stage, child):
    runtime = broker._server.runtime
    before, sent = runtime.clock.now().wall, await child.send("More")
    await (await stage.turn("More")).finish("Here")
    await sent.result()
    await retention.delete_unused_runs(runtime.ports, before)
    assert (await client.run("parent").state()).children


async def test_an_old_sub_agent_is_kept_as_long_as_its_run(broker, client, child):
    runtime = broker._server.runtime
    before = runtime.clock.now().wall
    await client.run("parent").add_context("Still in use")
    await retention.delete_unused_runs(runtime.ports, before)
    assert await names(client) == {"parent", child.id}


@pytest.mark.parametrize("news", ["begun", "ended"])
async def test_a_run_is_kept_while_news_of_its_sub_agent_is_on_the_way(broker, client, stage, child, news):
    if news == "ended":
        await child.send("More")
    runtime = broker._server.runtime
    parent, arrive = runtime.actors["default", "run/parent"], asyncio.Event()
    parent.pause_for(None, arrive.wait())
    parent.tell(Envelope(RetentionDue(runtime.clock.now().wall)))
    acting = asyncio.create_task(child.send("More") if news == "begun" else child.stop())
    await eventually(lambda: len(parent.actor_inbox.envelopes) > 1)
    arrive.set()
    await acting
    assert (await client.run("parent").state()).children


async def test_deleting_a_space_ends_its_work_and_leaves_nothing_of_it(broker, client, stage):
    kept = client.space("other")
    for space in (client, kept):
        run = await space.create_run("chat", agents=["helper"])
        await space.workspace("desk").open_tab("bound", run=run)
        await space.workspace("phone").open_tab("empty")
    for number in range(150):
        await client.create_run(number, agents=["helper"])
    sent = await client.run("chat").send("Hi", files=[FILE])
    await stage.spawn(await stage.turn("Hi"), "child", background=True)
    before = owners(broker, "other")

    async with client.workspace("phone").watch() as view:
        await client.delete_space()
        await view.until(lambda state: not state.tabs)
    assert (await refusal(sent.result())).reason == "deleted"
    await eventually(lambda: (owners(broker, "default"), owners(broker, "other")) == (set(), before))
