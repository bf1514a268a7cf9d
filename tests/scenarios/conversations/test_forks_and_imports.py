"""A fork and a long import show nothing until they are whole, go on after a restart, and fail cleanly."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from runwire import File, NewMessage, ToolCall
from runwire_actors.records.signals import DoChunk
from runwire_actors.rules.run.long_work import forking, late_indexing
from runwire_actors.rules.run.long_work.chunk import Chunk
from runwire_actors.rules.run.table import RUN_TABLE
from tests.support.frames import eventually
from tests.support.leftovers import leftovers, rows_at_rest
from tests.support.stage import refusal, until

LONG = [NewMessage(("user", "assistant")[n % 2], f"Message {n}", id=f"m{n}") for n in range(350)]


async def texts(run):
    return [message.text for message in await run.history(limit=1000)]


async def is_tidy(site):
    return leftovers(await rows_at_rest(site)) == []


class HalfCopied:
    """Holds a fork after its first chunk."""

    def __init__(self, monkeypatch):
        self.reached, self.release = asyncio.Event(), asyncio.Event()
        read = RUN_TABLE[DoChunk].reads

        async def stalled(store, signal):
            if store.run_id == "copy" and await store.has("place/000000000000"):
                self.reached.set()
                await self.release.wait()
            return await read(store, signal)

        monkeypatch.setattr(RUN_TABLE[DoChunk], "reads", stalled)


async def half_forked(run, monkeypatch):
    await run.append(LONG)
    half = HalfCopied(monkeypatch)
    forked = asyncio.create_task(run.fork(id="copy"))
    await half.reached.wait()
    return half, forked


async def test_a_fork_has_its_sources_settings_and_goes_its_own_way(client, puppet):
    run = await client.create_run(agents=["helper"], title="Trip", metadata={"a": 1}, labels={"team": "x"})
    await puppet.answer(sent := await run.send("One", files=[File("a/b", bytes(99_999))]), "Answer")
    fork = await run.fork(at=sent.id, id="copy")
    assert (await run.fork(at=sent.id, id="copy")).id == "copy"
    assert (await refusal(run.fork(id="copy"))).code == "id_conflict"
    assert (await refusal(fork.send("Another", id=sent.id))).code == "id_conflict"
    await run.delete()

    state = await fork.state()
    assert (state.title, state.metadata, state.labels, state.agents) == (
        "Trip",
        {"a": 1},
        {"team": "x"},
        ("helper",),
    )
    assert [(message.text, message.ending) for message in state.messages] == [("One", None)]
    await fork.regenerate()
    turn = (await puppet.turn()).turn
    assert (turn.message_id, turn.labels, turn.files[0].data) == (sent.id, {"team": "x"}, bytes(99_999))


async def test_a_fork_of_nothing_is_refused(site, client, run):
    for fork in (run.fork(at="missing"), client.run("missing").fork()):
        assert (await refusal(fork)).code == "not_found"
    assert [row.id for row in await client.list_runs()] == [run.id]
    assert await is_tidy(site)


async def test_a_fork_of_a_busy_run_has_no_open_call_and_no_streaming_message(run, puppet):
    await run.send("Look")
    played = await puppet.turn()
    await played.turn.report_call(ToolCall("look", {}))
    await played.write("Meanwhile")
    await played.turn.annotate({"model": "m"})
    state = await (await run.fork()).state()
    assert [message.text for message in state.messages] == ["Look", "", forking.NO_RESULT]
    assert (state.activity, state.calls) == ("idle", ())


@pytest.mark.parametrize("round_ends", [False, True])
async def test_a_fork_in_an_open_round_has_the_results_that_are_in(
    site, run, worker, serve, monkeypatch, round_ends
):
    gate, large = asyncio.Event(), "word " * 100_000

    @worker.tool
    async def echo(value):
        return value

    @worker.tool
    async def slow():
        await gate.wait()
        return "Done"

    @worker.agent
    async def helper(turn):
        await turn.call_tools(
            [*(ToolCall("echo", {"value": each}) for each in (large, 3)), ToolCall("slow", {})]
        )

    await serve(worker)
    await run.append(LONG)
    sent = await run.send("Look")
    await until(run, lambda state: len(state.pending) == 2)
    monkeypatch.setattr(forking, "CHUNK_BYTES", 100_000)
    half = HalfCopied(monkeypatch)
    forked = asyncio.create_task(run.fork(id="copy"))
    await half.reached.wait()
    if round_ends:
        gate.set()
        await sent.result()
    half.release.set()
    results = [message.text async for message in (await forked).export() if message.role == "tool"]
    assert sorted(results) == sorted([large, "3", "Done" if round_ends else forking.NO_RESULT])
    await run.stop()
    assert await is_tidy(site)


async def test_a_fork_is_nowhere_until_it_is_whole_and_an_edit_of_its_source_does_not_reach_it(
    site, client, run, monkeypatch
):
    half, forked = await half_forked(run, monkeypatch)
    assert [row.id for row in await client.list_runs()] == [run.id]
    await run.send("Edited", replaces="m100")
    await client.space(site.neighbour).create_run(agents=["helper"])
    half.release.set()
    assert await texts(await forked) == [message.content for message in LONG]


@pytest.mark.parametrize(("erase", "code"), [("delete_message", "run_busy"), ("delete", "not_found")])
async def test_a_fork_whose_source_erases_meanwhile_fails_and_leaves_nothing(
    site, client, run, monkeypatch, erase, code
):
    half, forked = await half_forked(run, monkeypatch)
    erasing = asyncio.create_task(run.delete() if erase == "delete" else run.delete_message("m3"))
    await eventually(lambda: site.query("SELECT 1 FROM records WHERE owner = 'long_work' AND key = 'chat'"))
    half.release.set()
    assert (await refusal(forked)).code == code
    await erasing
    assert (await refusal(client.run("copy").state())).code == "not_found"
    assert await is_tidy(site)


async def test_a_fork_goes_on_after_a_restart_with_nobody_asking(site, monkeypatch):
    with monkeypatch.context() as stalling:
        async with site.broker() as broker, site.connect(broker) as client:
            _, forked = await half_forked(await client.create_run("chat", agents=["helper"]), stalling)
            forked.cancel()
    async with site.broker() as broker, site.connect(broker) as client:
        assert await is_tidy(site)
        assert len(await texts(client.run("copy"))) == len(LONG)


@pytest.mark.settings(max_space_bytes=3_000_000)
async def test_a_fork_that_outgrows_the_quota_is_refused_and_leaves_nothing(site, client, run, monkeypatch):
    monkeypatch.setattr(forking, "CHUNK_BYTES", 1)
    await run.append([NewMessage("user", [File("a/b", bytes([n]) * 200_000)]) for n in range(10)])
    assert (await refusal(run.fork())).code == "limit_reached"
    assert len(await client.list_runs()) == 1
    assert await is_tidy(site)


class Paused:
    """Messages to import, of which the last come only once the test allows."""

    def __init__(self):
        self.reached, self.release = asyncio.Event(), asyncio.Event()

    async def __aiter__(self):
        for number, message in enumerate(LONG):
            if number == 250:
                self.reached.set()
                await self.release.wait()
            yield message


async def half_imported(run):
    importing = asyncio.create_task(run.append(paused := Paused(), id="long"))
    await paused.reached.wait()
    return paused, importing


async def test_an_import_shows_nothing_until_it_is_whole_and_why_names_it(client, run):
    await run.append([NewMessage("user", "Earlier")])
    async with run.watch() as view:
        paused, importing = await half_imported(run)
        assert (await texts(run), await client.search("message")) == (["Earlier"], [])
        assert (await refusal(run.message("m3"))).code == "not_found"
        assert await texts(await run.fork()) == ["Earlier"]
        assert [(wait.kind, wait.id, bool(wait.deadline)) for wait in await run.why()] == [
            ("import", "long", True)
        ]
        paused.release.set()
        assert await importing == [message.id for message in LONG]
        state = await view.until(lambda state: state.messages[-1].id == "m349")
    assert list(state.messages) == await run.history()
    assert len(await texts(run)) == 1 + len(LONG)


@pytest.mark.parametrize("other", ["send", "append"])
async def test_an_import_that_something_else_overtakes_is_dropped_and_can_be_made_again(site, run, other):
    paused, importing = await half_imported(run)
    await (run.send("First") if other == "send" else run.append([NewMessage("user", "First")]))
    await run.stop()
    paused.release.set()
    assert (await refusal(importing)).code == "run_busy"
    assert await texts(run) == ["First"]
    await run.append(LONG, id="long")
    assert len(await texts(run)) == 1 + len(LONG)
    assert await is_tidy(site)


@pytest.mark.settings(silence_s=0.5)
async def test_an_import_whose_caller_is_gone_is_erased(site, run):
    _, importing = await half_imported(run)
    importing.cancel()
    await eventually(
        lambda: not site.query("SELECT 1 FROM records WHERE key LIKE 'index/_%' OR owner = 'unfinished'")
    )
    assert await is_tidy(site)


async def test_an_import_goes_on_through_a_restart(site):
    async with site.broker() as broker, site.connect(broker) as client:
        _, importing = await half_imported(await client.create_run("chat", agents=["helper"]))
        importing.cancel()
    async with site.broker() as broker, site.connect(broker) as client:
        await client.run("chat").append(LONG, id="long")
        assert await texts(client.run("chat")) == [message.content for message in LONG]
        assert await is_tidy(site)


async def test_a_post_moves_its_run_up_and_marks_its_tabs_unread(client, run):
    await run.append([NewMessage("user", "Remind me")])
    await client.create_run("later", agents=["helper"])
    workspace = client.workspace("desk")
    await workspace.open_tab("tab", run=run)
    await run.append([NewMessage("assistant", "It is time")])
    assert [row.id for row in await client.list_runs()] == [run.id, "later"]
    async with workspace.watch() as view:
        await view.until(lambda state: state.tabs[0].unread)


async def test_a_fork_at_a_call_has_its_real_result_and_nothing_else_that_came_later(run, puppet):
    sent = await run.send("Pay and mail")
    played = await puppet.turn()
    calls = [await played.turn.report_call(ToolCall(name, {})) for name in ("pay", "mail")]
    for call in calls:
        await call.finish(f"Did {call.name}")
    await played.finish("Done")
    fork = await run.fork(at=(await sent.result())[0].id)
    assert await texts(fork) == ["Pay and mail", "", "Did pay"]


async def test_a_fork_has_no_checkpoint_of_the_streaming_message_that_it_leaves_out(run, puppet):
    await run.send("Go")
    played = await puppet.turn()
    await played.write("Half")
    await played.turn.save_checkpoint("Said half")
    await (await run.fork()).send("Again")
    assert (await puppet.turn("Again")).turn.checkpoint is None


async def test_a_fork_is_answered_before_it_is_indexed(run, monkeypatch):
    await run.append(LONG[:2])
    monkeypatch.setattr(late_indexing, "read_chunk", AsyncMock(return_value=Chunk()))  # it never gets on
    assert (await run.fork(id="copy")).id == "copy"
