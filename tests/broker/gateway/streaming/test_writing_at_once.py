"""Small steps go to a reader that keeps up by a plain call, within the same bounds as any other write."""

import asyncio
from unittest.mock import MagicMock

import pytest
import websockets

from runwire import Position
from runwire_broker.gateway import hosting
from runwire_broker.gateway.http.connections import chunk_sender
from runwire_broker.gateway.http.socket_protocol import FRAGMENT, SEND_NOW
from runwire_broker.gateway.streaming import streams
from runwire_broker.gateway.streaming.channels import EncodedStep
from runwire_protocol.limits import KIB
from tests.support.gateway import RUN, events, kinds, socket
from tests.support.raw_http import UPGRADE, Connections, head


async def test_a_reader_that_keeps_up_gets_its_steps_while_its_task_sleeps(web, http, chat, monkeypatch):
    monkeypatch.setattr(streams, "BEAT_S", 3600)
    async with events(web) as stream, socket(http) as ws:
        await stream.next()
        await ws.ask("watch", topic="run/chat")
        await ws.sync("run/chat")
        monkeypatch.setattr(streams.ReaderStream, "wake", lambda stream: None)
        for title in ("One", "Two"):
            await chat.update(title=title)
            step = await ws.next()
            assert (kinds(step), step["events"][0]["title"]) == (["run_configured"], title)
            assert await stream.next() == {"id": f"{step['epoch']}:{step['seq']}", "data": step}


@pytest.mark.parametrize(("epoch", "seq"), [("mine", 5), ("mine", 7), ("other", 6)])
async def test_a_step_that_is_not_the_readers_next_is_not_written_at_once(epoch, seq):
    stream = MagicMock()
    watch = streams.TopicWatch(stream, "run/chat", Position("mine", 5))
    watch.offer([EncodedStep(epoch, seq, b"{}")], 0)
    assert (stream.write_now.called, stream.wake.called, watch.seq) == (False, True, 5)


async def test_a_stream_of_http_1_0_has_no_chunks(http, chat):
    with Connections(http) as connections:
        reader, _ = await connections.open(head("GET", f"{RUN}/events", {}).replace(b"HTTP/1.1", b"HTTP/1.0"))
        await reader.readuntil(b"}\n\n")
        await chat.update(title="New")
        assert b"\r" not in await reader.readuntil(b"New")


async def test_a_message_of_any_length_arrives_whole_and_never_inside_another():
    sizes = [1, 125, 126, 65_535, 65_536]

    async def app(scope, receive, send):
        await send({"type": "websocket.accept"})
        for size in sizes:
            await send({"type": "websocket.send", "text": "x" * size})
        await send({"type": FRAGMENT, "bytes": b"a", "more": True})
        scope["extensions"][SEND_NOW]["send"](b"between")
        await send({"type": FRAGMENT, "bytes": b"b", "more": False})
        await send({"type": "websocket.close"})

    async with (
        hosting.serving(app, "127.0.0.1:0") as http,
        websockets.connect(f"ws{http[4:]}", proxy=None) as ws,
    ):
        assert [message async for message in ws] == [*("x" * size for size in sizes), "ab"]


@pytest.mark.parametrize("upgrades", [False, True])
async def test_nothing_is_written_at_once_to_a_reader_that_has_fallen_behind(upgrades):
    refused = asyncio.Future()

    async def app(scope, receive, send):
        await send(
            {"type": "websocket.accept"} if upgrades else {"type": "http.response.start", "status": 200}
        )
        send_now = scope["extensions"][SEND_NOW]["send"] if upgrades else chunk_sender(scope)
        refused.set_result(not all(send_now(b"x" * 32 * KIB) for _ in range(1000)))
        while not (await receive())["type"].endswith("disconnect"):
            pass

    async with hosting.serving(app, "127.0.0.1:0") as http:
        with Connections(http) as connections:
            await connections.open(head("GET", "/", UPGRADE if upgrades else {}))
            assert await refused
