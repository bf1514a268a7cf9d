"""Tabs, through real sockets."""

import asyncio

import pytest
from structlog.testing import capture_logs

import runwire
from runwire_protocol.commands import Sync
from runwire_protocol.topics import run_topic
from tests.support.puppet import idle, says, texts


@pytest.fixture
def desk(client):
    return client.workspace("desk")


@pytest.fixture
async def tab(desk, run):
    return await desk.open_tab("left", run=run)


@pytest.fixture
def answer_sync(client, monkeypatch):
    """`answer_sync(run, intercept)` gives `intercept` the replies to that run's snapshot requests."""
    connection = client._subscriptions.connection
    submit = connection.submit

    def install(run, intercept):
        def intercepting(space, request, then, **options):
            if isinstance(request, Sync) and request.topic == run_topic(run.id):
                return submit(space, request, lambda reply: intercept(then, reply), **options)
            return submit(space, request, then, **options)

        monkeypatch.setattr(connection, "submit", intercepting)

    return install


def warnings(logs):
    return [(log.get("tab"), log.get("run")) for log in logs if log["log_level"] == "warning"]


async def test_a_lost_binding_is_repaired_with_one_warning_however_many_deltas_follow(puppet, desk, tab):
    await tab.send("one")
    turn = await puppet.turn()
    with capture_logs() as logs:
        await desk.save_layout({"left": None})
        resolution = await tab.resolve()
        assert (resolution.outcome, resolution.state.id) == ("repaired", "chat")
        async with tab.watch() as view:
            for length in range(1, 6):
                await turn.write("x")
                await view.until(says("x" * length))
        assert (await tab.resolve()).outcome == "bound"
    assert warnings(logs) == [("left", "chat")]


async def test_an_open_view_repairs_its_own_tab(desk, tab):
    async with tab.watch() as view, desk.watch() as tabs:
        for _ in range(2):
            await desk.save_layout({"left": None})
            assert (await view.until(lambda state: True)).id == "chat"
            await tabs.until(lambda s: s.tabs[0].run_id == "chat")


async def test_a_closed_or_unknown_tab_is_gone_and_a_new_one_unbound(desk, tab, run):
    closed, new = await desk.open_tab(run=run), await desk.open_tab()
    await closed.close()
    with capture_logs() as logs:
        found = [await each.resolve() for each in (closed, desk.tab("unknown"), new)]
    assert [(each.outcome, each.state) for each in found] == [("gone", None)] * 2 + [("unbound", None)]
    assert warnings(logs) == []


async def test_an_id_is_the_same_as_a_number_and_as_a_string(client, desk):
    await client.create_run("123", agents=["helper"])
    await (await desk.open_tab(1)).bind(123)
    assert (await desk.tab("1").resolve()).state.id == "123"
    await desk.tab("1").unbind()
    await desk.save_layout({1: None})
    assert (await desk.tab(1).resolve()).outcome == "unbound"


async def test_two_devices_follow_one_run_and_closing_one_tab_leaves_the_other(
    site, broker, puppet, desk, tab
):
    async with site.connect(broker) as device:
        phone, twin = await device.workspace("phone").open_tab(run="chat"), await desk.open_tab(run="chat")
        async with tab.watch() as closing, twin.watch() as beside, phone.watch() as away:
            await tab.send("one")
            turn = await puppet.turn()
            await turn.write("a")
            for view in (closing, beside, away):
                await view.until(says("a"))
            await tab.close()
            await closing.until(lambda state: state is None)
            await turn.finish("b")
            assert await beside.until(idle) == await away.until(idle)
            assert texts(away.state) == ["one", "ab"]


async def test_nothing_shows_of_a_run_whose_snapshot_comes_after_the_switch(client, desk, run, answer_sync):
    tab, other, slow = await desk.open_tab(), await client.create_run("b", agents=["helper"]), asyncio.Queue()
    answer_sync(run, lambda then, reply: slow.put_nowait(lambda: then(reply)))
    async with tab.watch() as view:
        await tab.bind(run)
        deliver = await slow.get()
        await tab.bind(other)
        await view.until(bool)
        deliver()
        await run.send("for the first")
        await tab.send("for the second")
        assert texts(await view.until(bool)) == ["for the second"]
    events = [event async for event in view]
    assert {event.state.id for event in events if event.type == "resynced" and event.state} == {"b"}
    assert [event.message.text for event in events if event.type == "message_added"] == ["for the second"]


async def test_a_tab_whose_run_cannot_be_read_says_so_and_does_not_hang(desk, run, answer_sync):
    tab = await desk.open_tab()
    answer_sync(run, lambda then, reply: then(runwire.RunwireError("store_unavailable", "The disk is full.")))
    async with tab.watch() as view:
        await tab.bind(run)
        with pytest.raises(runwire.RunwireError, match="The disk is full"):
            await view.until(bool)


async def test_a_tab_that_sent_to_one_run_and_was_bound_to_another_is_repaired_to_that(client, desk, tab):
    await tab.send("one")
    await tab.bind(await client.create_run("b", agents=["helper"]))
    await desk.save_layout({"left": None})
    resolution = await tab.resolve()
    assert (resolution.outcome, resolution.state.id) == ("repaired", "b")


async def test_a_switch_to_a_working_run_has_the_spinner_and_the_age_in_its_first_frame(client, desk, run):
    tab = await desk.open_tab()
    await run.send("one")
    started_at = (await run.state()).turns[0].started_at
    async with client.watch_runs() as feed, tab.watch() as view:
        assert [(row.activity, row.started_at) for row in feed.state.runs] == [("working", started_at)]
        await tab.bind(run)
        for first in (await view.until(bool), (await tab.resolve()).state):
            assert (first.activity, first.turns[0].started_at) == ("working", started_at)


async def test_the_tabs_of_a_deleted_run_become_unbound_and_stay_so(client, desk, tab, run):
    elsewhere = await client.workspace("phone").open_tab(run=run)
    async with tab.watch() as view:
        await run.delete()
        assert await view.until(lambda state: True) is None
        await desk.save_layout({"left": run})
        await client.create_run("chat", agents=["helper"])
        assert [(await each.resolve()).outcome for each in (tab, elsewhere)] == ["unbound"] * 2
        assert await view.until(lambda state: True) is None


async def test_a_view_that_hears_late_of_a_delete_follows_the_new_run_with_that_id(site, broker, tab):
    async with tab.watch() as view, site.connect(broker) as device:
        broker.tamper = lambda frame: ()
        await device.run("chat").delete()
        await device.create_run("chat", agents=["helper"], title="Again")
        await device.workspace("desk").tab("left").bind("chat")
        await view.until(lambda state: state and state.title == "Again")
        broker.tamper = None
        await tab.send("one")
        assert texts(await view.until(bool)) == ["one"]


async def test_sends_from_an_unbound_tab_create_one_run(client, desk):
    tab = await desk.open_tab()
    with pytest.raises(runwire.RunwireError, match="agents="):
        await tab.send("lost")
    async with tab.watch() as view:
        await asyncio.gather(*(tab.send(text, agents=["helper"]) for text in ("one", "two")))
        assert texts(await view.until(bool)) == ["one", "two"]
    assert len(await client.list_runs()) == 1


async def test_an_answer_marks_a_tab_unread_until_it_is_read(puppet, desk, tab):
    async with desk.watch() as view:
        for _ in range(2):
            sent = await tab.send("one")
            assert not (await view.until(bool)).tabs[0].unread
            await puppet.answer(sent, "answer")
            await view.until(lambda s: s.tabs[0].unread)
            await tab.mark_read()


@pytest.mark.settings(max_message_bytes=1000, inline_bytes=500)
async def test_a_refused_first_send_makes_no_run(client):
    tab = await client.workspace("desk").open_tab()
    for options in [
        {"text": "x" * 1001},
        {"text": 5},
        {"mode": "loud"},
        {"to": "nobody"},
        {"replaces": "none"},
        {"metadata": "x" * 501},
        {"files": [runwire.File("a/b")]},
    ]:
        with pytest.raises(runwire.RunwireError):
            await tab.send(**{"text": "Hi", **options}, agents=["helper"])
        assert ((await tab.resolve()).outcome, await client.list_runs()) == ("unbound", []), options
