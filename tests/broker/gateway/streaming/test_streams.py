from contextlib import AsyncExitStack

import pytest

from runwire import NewMessage
from runwire_broker.gateway.streaming import channels, streams
from tests.support.gateway import RUN, events, kinds, refused, socket

TOPIC = "run/chat"


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(streams, "BEAT_S", 0.05)


def position(step):
    return {"epoch": step["epoch"], "seq": step["seq"]}


async def test_sse_gives_a_snapshot_then_steps_and_beats_and_ends_with_the_run(web, chat):
    async with events(web) as stream:
        assert stream.response.headers["content-type"].startswith("text/event-stream")
        assert (await stream.next())["data"]["events"] == [
            {"type": "resynced", "state": (await web.get(RUN)).json()}
        ]
        await chat.update(title="a\n\ndata: b")
        step = (await stream.next())["data"]
        assert step["events"][0]["title"] == "a\n\ndata: b"
        beat = await stream.any()
        assert (beat["event"], beat["data"]["heads"]) == ("beat", {TOPIC: position(step)})
        await chat.delete()
        assert kinds((await stream.next())["data"])[-1] == "run_deleted"
        ended = await stream.next()
        assert (ended["event"], ended["data"]["error"]["code"]) == ("ended", "not_found")
        assert await stream.next() is None
    assert refused(await web.get(f"{RUN}/events")) == (404, "not_found")


async def test_sse_resumes_from_an_id_that_it_knows_and_else_starts_again(web, chat):
    async with events(web) as stream:
        last = (await stream.next())["id"]
    await chat.update(title="Missed")
    async with events(web, **{"last-event-id": last}) as stream:
        assert kinds((await stream.next())["data"]) == ["run_configured"]
    for unknown in ("x", "other:1", f"{last}99", last + "9" * 5000, ":0"):
        async with events(web, **{"last-event-id": unknown}) as stream:
            assert kinds((await stream.next())["data"]) == ["resynced"]
    assert (await web.head(f"{RUN}/events")).status_code == 200


async def test_a_socket_watches_syncs_unwatches_and_resumes(http, client, chat):
    async with socket(http) as ws:
        assert kinds(await ws.ask("watch", topic="workspace/desk")) == ["resynced"]
        assert kinds(await ws.ask("watch", topic=TOPIC)) == ["resynced"]
        await chat.update(title="One")
        (step,) = await ws.sync(TOPIC)
        await ws.say("unwatch", topic=TOPIC)
        await ws.sync("workspace/desk")
        await chat.update(title="Two")
        await client.workspace("desk").open_tab("one")
        assert kinds(*await ws.sync("workspace/desk")) == ["tab_changed"]
        assert list((await ws.beat())["heads"]) == ["workspace/desk"]
        assert (await ws.ask("watch", topic=TOPIC, since=position(step)))["events"][0]["title"] == "Two"
        assert (await ws.ask("watch", topic="feed"))["events"][0]["state"]["runs"][0]["id"] == "chat"


async def test_a_sync_brings_the_steps_whose_broadcasts_were_lost(http, broker, chat):
    async with socket(http) as ws:
        await ws.ask("watch", topic=TOPIC)
        broker.tamper = lambda frame: ()
        await chat.update(title="Lost")
        assert kinds(*await ws.sync(TOPIC)) == ["run_configured"]


async def test_a_deleted_runs_id_can_be_watched_again(http, client, chat):
    async with socket(http) as ws:
        await ws.ask("watch", topic=TOPIC)
        await chat.delete()
        await ws.next()
        assert (await ws.next())["error"]["code"] == "not_found"
        await client.create_run("chat", agents=["other"])
        assert (await ws.ask("watch", topic=TOPIC))["events"][0]["state"]["agents"] == ["other"]


async def test_many_readers_share_one_encoding_of_each_step(web, http, chat, monkeypatch):
    encoded, encode = [], channels.encode
    monkeypatch.setattr(channels, "encode", lambda step: encoded.append(step) or encode(step))
    async with AsyncExitStack() as stack:
        readers = [await stack.enter_async_context(socket(http)) for _ in range(10)]
        for ws in readers:
            await ws.ask("watch", topic=TOPIC)
        stream = await stack.enter_async_context(events(web))
        await stream.next()
        await chat.update(title="Once")
        step = (await stream.next())["data"]
        assert [await ws.next() for ws in readers] == [step] * 10
    assert kinds(*encoded) == ["resynced", "run_configured"]


@pytest.mark.parametrize("transport", ["sse", "websocket"])
async def test_a_reader_that_stops_is_not_queued_for_and_holds_up_nobody(web, http, chat, transport):
    """Whatever had been kept for it, anywhere, would reach it when it reads again."""
    steps = 400
    async with AsyncExitStack() as stack:
        if transport == "sse":
            stream = await stack.enter_async_context(events(web))
        else:
            stream = await stack.enter_async_context(socket(http, max_queue=1, close_timeout=0))
            await stream.say("watch", topic=TOPIC)
        await stream.next()
        other = await stack.enter_async_context(socket(http))
        await other.ask("watch", topic=TOPIC)
        for number in range(steps):
            await chat.update(metadata=f"{number:60000}")
            last = await other.next()
            assert kinds(last) == ["run_configured"]
        got = []
        while not got or position(got[-1]) != position(last):
            got.append((item := await stream.next()).get("data", item))
    assert len(got) < steps / 2
    assert int(got[-1]["events"][0]["state"]["metadata"]) == steps - 1


@pytest.mark.settings(snapshot_messages=4)
async def test_changes_to_a_stored_transcript_come_as_steps_with_every_field(web, http, chat, puppet):
    oldest, *_ = await chat.append([NewMessage("user", "Hi")] * 6)
    await puppet.answer(await chat.send("Old", id="old"), "First")
    await puppet.answer(await chat.send("New", replaces="old"), "Second")
    async with socket(http) as ws:
        await ws.ask("watch", topic="run/chat")
        await chat.select_version("old")
        await chat.annotate("old", {"vote": {"up": True}})
        await chat.delete_message(oldest)
        steps = await ws.sync("run/chat")
        assert {"exchange_started", "transcript_cut", "message_removed"} <= set(kinds(*steps))
        old = next(event["message"] for event in steps[0]["events"] if event["type"] == "message_added")
        assert (old["text"], old["ending"]) == ("Old", {"state": "completed", "reason": None, "error": None})
        annotated = {"type": "message_annotated", "message_id": "old", "annotations": {"vote": {"up": True}}}
        assert steps[1]["events"] == [annotated]
        (snapshot,) = (await ws.ask("watch", topic="run/chat"))["events"]  # from the gateway's own copy
        assert snapshot["state"] == (await web.get(RUN)).json()
