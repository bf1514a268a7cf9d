"""Work below a run shows on the run, and a tool's children are its call's."""

import asyncio
from contextlib import asynccontextmanager

import pytest

import runwire
from runwire_actors.actors import feed as feed_actor
from tests.support.puppet import idle
from tests.support.stage import Stage, until


@pytest.mark.parametrize("is_watched", [False, True])
async def test_the_feed_keeps_a_run_with_work_below_it(client, run, stage, root, monkeypatch, is_watched):
    monkeypatch.setattr(feed_actor, "IDLE_ROWS", 1)
    await stage.spawn(root, "back", background=True)
    await root.finish()
    await until(run, idle)
    if is_watched:
        async with client.watch_runs():
            pass
    for id in "abc":
        await client.create_run(id, agents=["helper"])
    async with client.watch_runs() as feed:
        rows = [(row.id, row.activity, row.live_below) for row in feed.state.runs]
    assert sorted(rows) == [("c", "idle", 0), ("chat", "idle", 1), ("chat~1", "working", 0)]
    await run.send("@back still there?")
    assert await run.stop()
    (child,), rows = (await run.state()).children, {row.id: row for row in await client.list_runs()}
    assert (rows["chat"].ending.state, child.ending.state, child.held) == ("stopped", "stopped", True)
    assert [row.live_below for row in await client.list_runs()] == [0] * 5


async def test_a_row_tells_a_success_from_a_failure_and_a_stop(client, run, worker, serve):
    @worker.agent
    async def helper(turn):
        if turn.text == "fail":
            raise runwire.TurnFailed("Private words")
        if turn.text == "hang":
            await asyncio.Event().wait()

    async def ending():
        return (await client.list_runs())[0].ending

    await serve(worker)
    endings = [await ending()]
    for text in ("fine", "fail"):
        await run.send(text)
        await until(run, idle)
        endings.append(await ending())
    await run.send("hang")
    endings.append(await ending())
    await run.stop()
    assert [each and (each.state, each.reason, each.error) for each in (*endings, await ending())] == [
        None,
        ("completed", None, None),
        ("failed", "agent_failed", None),
        None,
        ("stopped", "stopped", None),
    ]


@pytest.mark.parametrize("is_reported", [False, True])
async def test_a_tools_child_ends_with_its_call(run, worker, serve, is_reported):
    @worker.tool
    async def delegate(call: runwire.Call):
        await call.spawn("helper", "front")
        await call.spawn("helper", "back", background=True)

    stage = Stage(worker)
    await serve(worker)
    await run.send("root")
    turn = (await stage.turn("root")).turn
    if is_reported:
        await delegate(call := await turn.report_call(runwire.ToolCall("own", {})))
        await call.finish("Done")
    else:
        await turn.call_tools([runwire.ToolCall("delegate", {})])
    state = await until(run, lambda state: state.live_below == 1)
    assert [child.activity for child in state.children] == ["idle", "working"]


async def test_every_part_of_a_tree_sees_the_roots_metadata_as_it_is_now(run, worker, serve):
    @asynccontextmanager
    async def opened(info):
        yield info.metadata

    @worker.tool
    async def look(call: runwire.Call):
        return [call.run_metadata, call.metadata]

    @worker.agent(resource=opened)
    async def helper(turn):
        if turn.text:
            await run.update(metadata={"folder": turn.text})
            yield await (await turn.spawn("helper", turn.text[1:], metadata="sent")).result()
        else:
            (result,) = await turn.call_tools([runwire.ToolCall("look", {})])
            yield repr([turn.run_metadata, turn.resource, *result.output])

    await serve(worker)
    assert (await (await run.send("ab")).result())[0].text == repr([*[{"folder": "b"}] * 3, "sent"])


@pytest.mark.parametrize("watched", ["child", "feed"])
async def test_a_waiting_until_is_judged_again_after_a_command_to_another_topic(
    site, broker, client, run, stage, root, watched
):
    kid, _ = await stage.spawn(root, "kid")
    async with client.run(kid.run_id).watch() if watched == "child" else client.watch_runs() as view:
        judged = asyncio.Queue()
        waiting = asyncio.create_task(view.until(judged.put_nowait))
        await judged.get()
        site.owner(broker).tamper = lambda frame: ()
        view._follower.check_head = lambda head: None  # which would repair it a second later
        await run.stop()
        while not all(map(idle, getattr(state := await judged.get(), "runs", [state]))):
            pass
        waiting.cancel()
