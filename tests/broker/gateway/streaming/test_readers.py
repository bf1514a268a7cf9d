"""What readers cost a gateway: those that stall, and those that have left."""

import asyncio
import gc
import socket as sockets
import tracemalloc
from contextlib import suppress

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from websockets.frames import Frame, Opcode

import runwire
from runwire.config.addresses import Address
from runwire.internal import Follower
from runwire_broker import Gateway
from runwire_broker.gateway import hosting
from runwire_broker.gateway.http import outgoing
from runwire_broker.gateway.streaming import channels, streams
from runwire_protocol.limits import KIB, MIB
from tests.support.frames import eventually
from tests.support.gateway import RUN, SECRET, events, kinds, socket, token
from tests.support.stalling import PATHS, stalling

BODY_BYTES = 2_400_000
"""Of the run `large` as JSON, in which a message has its text twice."""


@pytest.fixture
async def gateway(broker, monkeypatch):
    """The kernel's buffers are made small, or they would take all of `large`."""
    listen = hosting.listen

    def listen_with_small_buffers(address):
        listener = listen(address)
        listener.setsockopt(sockets.SOL_SOCKET, sockets.SO_SNDBUF, 128 * KIB)
        return listener

    monkeypatch.setattr(hosting, "listen", listen_with_small_buffers)
    monkeypatch.setattr(streams, "BEAT_S", 0.05)
    return Gateway(broker.url, no_auth=True)


@pytest.fixture
async def http(gateway):
    async with hosting.hosting(gateway, "127.0.0.1:0") as url:
        yield url


@pytest.fixture
async def large(chat):
    for id in ("first", "second", "third"):
        await chat.send("x" * 400_000, id=id)
    return chat


@pytest.fixture
def traced():
    """Gives the bytes that Python has allocated since the test began, and holds with the collector off."""
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()


@pytest.fixture
def alive():
    """With the collector off, gives what is left of any follower, view, channel or run's state."""
    gc.collect()
    gc.disable()
    kinds = (Follower, runwire.View, channels.Channel, streams.ReaderStream, streams.TopicWatch)
    before = [each for each in gc.get_objects() if isinstance(each, kinds)]
    yield lambda: [type(each) for each in gc.get_objects() if isinstance(each, kinds) and each not in before]
    gc.enable()


@pytest.mark.parametrize("kind", PATHS)
async def test_readers_that_stall_share_one_copy(http, large, kind, traced):
    with stalling(http) as stall:
        await stall(kind)
        first = traced()
        for _ in range(12):
            await stall(kind)
        assert (traced() - first) / 12 < 400 * KIB


@pytest.mark.parametrize("kind", ["sse", "websocket", "snapshot"])
async def test_readers_that_stall_at_different_positions_give_way_to_one_that_reads(
    http, web, large, kind, traced, monkeypatch
):
    monkeypatch.setattr(outgoing, "SPACE_BYTES", 3 * BODY_BYTES)
    monkeypatch.setattr(outgoing, "STALLED_S", 0.1)
    with stalling(http) as stall:
        first = await stall(kind)
        before = traced()
        for number in range(9):
            await large.update(title=str(number))
            await stall(kind)
            assert traced() - before < 5 * BODY_BYTES
        monkeypatch.setattr(outgoing, "SPACE_BYTES", 64 * MIB)
        assert (await web.get(RUN)).json()["title"] == "8"
        with suppress(ConnectionResetError):
            while await asyncio.get_running_loop().sock_recv(first, MIB):
                pass


async def test_a_full_space_holds_up_no_other_and_no_small_step(
    gateway, http, web, client, large, monkeypatch
):
    monkeypatch.setattr(outgoing, "STALLED_S", 3600)
    other = await client.space("other").create_run(agents=["nobody"])
    await other.send("y" * 400_000)
    async with socket(http) as watching, socket(http) as late:
        await watching.ask("watch", topic="run/chat")
        monkeypatch.setattr(outgoing, "SPACE_BYTES", MIB)
        with stalling(http) as stall:
            await stall("sse")
            loading = asyncio.create_task(web.get(RUN))
            await late.say("watch", topic="run/chat")
            await large.update(title="Small")
            assert kinds(await watching.next()) == ["run_configured"]
            assert await gateway._backend.connection.client("other").run(other.id).state()
            assert (await late.beat())["heads"] == {}
            assert not loading.done()
        assert kinds(await late.next()) == ["resynced"]
        assert (await loading).status_code == 200


async def test_a_view_that_is_held_back_in_a_full_space_is_not_called_live(http, large, monkeypatch):
    monkeypatch.setattr(outgoing, "STALLED_S", 3600)
    async with socket(http) as ws:
        await ws.ask("watch", topic="run/chat")
        monkeypatch.setattr(outgoing, "SPACE_BYTES", MIB)
        with stalling(http) as stall:
            await stall("sse")
            await large.send("y" * 100_000)
            await asyncio.wait_for(ws.beat(live=False), 5)
        assert "message_added" in kinds(*await ws.sync("run/chat"))
        await ws.beat(live=True)


@pytest.mark.skipif(not hasattr(sockets, "TCP_USER_TIMEOUT"), reason="Only Linux has it.")
@pytest.mark.parametrize("kind", ["sse", "websocket"])
async def test_a_reader_that_takes_nothing_is_disconnected(gateway, large, kind, monkeypatch):
    monkeypatch.setattr(hosting, "STALLED_MS", 100)
    async with hosting.hosting(gateway, "127.0.0.1:0") as http:
        with stalling(http) as stall:
            await stall(kind)
            (channel,) = gateway._backend.channels.open.values()
            await eventually(lambda: not channel.readers)


async def test_a_server_that_cannot_send_fragments_sends_whole_messages(gateway, large, monkeypatch):
    monkeypatch.setattr(hosting, "SocketProtocol", "auto")
    async with hosting.hosting(gateway, "127.0.0.1:0") as http, socket(http) as ws:
        assert len((await ws.ask("watch", topic="run/chat"))["events"][0]["state"]["messages"]) == 3


async def test_mounted_under_another_server_stalled_readers_still_share_one_copy(gateway, large, traced):
    app = Starlette(routes=[Mount("", gateway)])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with hosting.listen(Address.parse_http("127.0.0.1:0")) as listener:
        async with gateway, asyncio.TaskGroup() as group:
            group.create_task(server._serve([listener]))  # `serve` would take the signals
            with stalling(f"http://127.0.0.1:{listener.getsockname()[1]}") as stall:
                await stall("sse")
                await stall("snapshot")
                first = traced()
                for kind in ["sse", "snapshot"] * 4:
                    await stall(kind)
                each = (traced() - first) / 8
            server.should_exit = True
    assert each < 400 * KIB


async def test_a_reader_that_never_makes_a_write_wait_does_not_hold_the_loop():
    happened = []

    async def send(data):
        happened.append("slice")
        asyncio.get_running_loop().call_soon(happened.append, "turn")

    assert await outgoing.OutgoingBodies(set()).write("space", [bytes(3 * outgoing.SLICE_BYTES)], send)
    assert happened == ["slice", "turn"] * 3


async def test_a_channel_keeps_no_snapshot_that_has_been_sent(http, client, traced):
    async with socket(http) as ws:
        runs = [await client.create_run(str(number), agents=["nobody"]) for number in range(10)]
        for run in runs:
            await run.send("x" * 400_000)
        before = traced()
        for run in runs:
            await ws.ask("watch", topic=f"run/{run.id}")
        assert traced() - before < 10 * 1_500_000  # with a run's JSON, it is 1,900,000


async def test_a_space_that_watches_too_many_bytes_is_refused_more_until_it_has_room(
    broker, client, large, monkeypatch
):
    monkeypatch.setattr(channels, "LINGER_S", 0)
    for space in ("default", "bo"):
        await (await client.space(space).create_run("more", agents=["nobody"])).send("x" * MIB)
    gateway = Gateway(broker.url, jwt_secret=SECRET, max_watched_bytes=1_500_000)
    async with (
        hosting.hosting(gateway, "127.0.0.1:0") as http,
        socket(http, token(space="default")) as ws,
        socket(http, token("bo")) as other,
    ):
        await ws.ask("watch", topic="run/chat")
        assert (await ws.ask("watch", topic="run/more"))["error"]["code"] == "limit_reached"
        assert kinds(await other.ask("watch", topic="run/more")) == ["resynced"]
        await large.update(title="Still")
        assert kinds(await ws.next()) == ["run_configured"]
        await ws.say("unwatch", topic="run/chat")
        await eventually(lambda: "default" not in gateway._backend.channels.watched_bytes)
        assert kinds(await ws.ask("watch", topic="run/more")) == ["resynced"]


async def test_a_refused_watch_is_not_kept_for_a_reader_that_has_stalled(broker, client, large, gateway):
    """It needs the fixture `gateway` only for its small buffers."""
    await (await client.create_run("more", agents=["nobody"])).send("x" * MIB)
    gateway = Gateway(broker.url, no_auth=True, max_watched_bytes=1_500_000)
    async with hosting.hosting(gateway, "127.0.0.1:0") as http:
        backend = gateway._backend
        with stalling(http) as stall:
            watch = Frame(Opcode.TEXT, b'{"type": "watch", "topic": "run/more"}').serialize(mask=True)
            (await stall("websocket")).send(watch)
            await eventually(lambda: ("default", "run/more") in backend.channels.open)
            more = backend.channels.open["default", "run/more"]
            await eventually(lambda: more.follower.state or more.follower.error)
            assert (more.follower.state is None, len(more.readers)) == (True, 1)
            assert [each.follower.topic for each in backend.connection._subscriptions._followed.values()] == [
                "run/chat"
            ]
            assert not backend.channels.is_over_limit("default")


@pytest.mark.settings(snapshot_bytes=128 * KIB, max_message_bytes=256 * KIB)
async def test_a_reply_of_large_messages_ends_early_and_the_next_goes_on(gateway, web, chat):
    await gateway._backend._greeting
    ids = [(await chat.send("x" * 10_000)).id for _ in range(60)]
    newest = (await web.get(f"{RUN}/messages")).json()
    older = (await web.get(f"{RUN}/messages", params={"before": newest[0]["id"]})).json()
    assert 256 * KIB < len(newest) * 10_000 < (256 + 128) * KIB
    assert [message["id"] for message in older + newest] == ids


async def test_channels_without_readers_close_early_when_they_hold_much(gateway, web, client, monkeypatch):
    monkeypatch.setattr(channels, "LINGERING_BYTES", MIB)
    for number in range(5):
        run = await client.create_run(str(number), agents=["nobody"])
        await run.send("x" * 400_000)
        async with events(web, f"/v1/runs/{number}") as stream:
            await stream.next()
        await eventually(lambda: not any(each.readers for each in gateway._backend.channels.open.values()))
    assert [topic for _, topic in gateway._backend.channels.open] == ["run/3", "run/4"]


@pytest.mark.parametrize("deleted", [False, True])
async def test_viewers_that_have_left_are_freed_without_the_collector(
    gateway, http, web, chat, stage, deleted, alive, monkeypatch
):
    monkeypatch.setattr(channels, "LINGER_S", 0)
    await chat.send("Hi")
    await (await stage.turn("Hi")).turn.write("Hello")
    async with (
        events(web) as stream,
        socket(http) as ws,
        web.stream("GET", "/ai-sdk/helper/chat/stream") as answer,
    ):
        await stream.next()
        await ws.ask("watch", topic="run/chat")
        await ws.ask("watch", topic="run/missing")
        await ws.ask("nonsense")
        lines = answer.aiter_lines()
        while "Hello" not in await anext(lines):
            pass
        await web.get("/v1/workspaces/desk")
        if deleted:
            await chat.delete()
            await stream.next()
            async for _ in lines:
                pass
    await eventually(lambda: not gateway._backend.connection._subscriptions._followed)
    await web.get("/v1/agents")
    assert alive() == []


async def test_views_that_are_closed_refused_or_cancelled_are_freed_without_the_collector(
    client, chat, alive
):
    async def watch(subject, predicate):
        with suppress(runwire.RunwireError):
            async with subject.watch() as view:
                opened.append(None)
                await view.until(predicate)

    opened, tab = [], await client.workspace("desk").open_tab("one", run="chat")
    for subject in (chat, tab, client.run("missing")):
        await watch(subject, bool)
    waiting = [asyncio.create_task(watch(chat, lambda state: False)) for _ in range(2)]
    await eventually(lambda: len(opened) == 4)
    waiting[0].cancel()
    await chat.delete()
    await asyncio.wait(waiting)
    waiting.clear()
    await client.list_runs()
    assert alive() == []


async def test_a_refused_upload_is_freed_without_the_collector(client, alive, traced):
    for _ in range(10):
        with suppress(runwire.RunwireError):
            await client.run("missing").send("x" * MIB)
    await client.list_runs()
    assert traced() < 5 * MIB
