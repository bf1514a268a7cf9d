"""What the gateway holds for a reader of a front end's routes, who may stop reading or leave."""

import asyncio
import gc
import json
import socket
import tracemalloc
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from runwire import Data, File, ToolCall
from runwire.following import Follower
from runwire_broker.gateway import reservations
from runwire_protocol.limits import MIB
from tests.front_ends.test_file_links import MESSAGES, links_in, post
from tests.support.frames import eventually

AG_UI, AI_SDK = "/ag-ui/helper/chat/stream", "/ai-sdk/helper/chat/stream"


@contextmanager
def peak_below(most_bytes):
    """The broker is in this process too, so what it takes counts."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


async def size_of(web, path):
    async with web.stream("GET", path) as response:
        return sum([len(piece) async for piece in response.aiter_raw()])


@pytest.fixture
async def chat(client):
    return await client.create_run("chat", agents=["helper"])


async def test_a_chat_of_photos_is_listed_without_loading_one(web, chat):
    for n in range(4):
        await chat.send("Look", files=[File("image/png", bytes([n]) * 4 * MIB)])
    await chat.stop()
    with peak_below(2 * MIB):
        assert max([await size_of(web, path) for path in (MESSAGES, AG_UI)]) < 4000


@pytest.mark.settings(snapshot_bytes=MIB // 2)
async def test_a_long_answer_with_large_results_is_passed_on_a_little_at_a_time(web, chat, stage):
    await chat.send("Go")
    played = await stage.turn("Go")
    for n in range(60):
        await (await played.turn.report_call(ToolCall("read", {}))).finish(f"{n:04}" * 100_000)
    await played.finish("Done")
    for path in (MESSAGES, AG_UI, AI_SDK):
        with peak_below(12 * MIB):
            assert await size_of(web, path) > 60 * 400_000
    parts = (await web.get(MESSAGES)).json()[1]["parts"]
    assert [part["output"] for part in parts if "output" in part] == [f"{n:04}" * 100_000 for n in range(60)]
    snapshot = json.loads((await web.get(AG_UI)).text.split("\n\n")[1].removeprefix("data: "))
    assert len(snapshot["messages"]) == 122


@pytest.mark.parametrize("path", ["a link", MESSAGES, AG_UI, AI_SDK])
async def test_readers_that_stop_hold_their_spaces_budget_and_no_more(
    web, http, chat, stage, path, monkeypatch
):
    monkeypatch.setattr(reservations, "SPACE_BYTES", MIB)
    await chat.send("Go", files=[File("a/b", b"f" * 8 * MIB)])
    played = await stage.turn("Go")
    await played.turn.add_part(Data("table", "t" * 8 * MIB))
    await played.finish("Done")
    url = httpx.URL(links_in((await web.get(MESSAGES)).text)[0] if path == "a link" else http + path)
    asked, holding, take = [], [], reservations.Reservation.take

    async def counted(reservation, size):
        asked.append(size)
        await take(reservation, size)
        holding.append(size)

    monkeypatch.setattr(reservations.Reservation, "take", counted)
    with ExitStack() as readers:
        for _ in range(5):
            reader = readers.enter_context(socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.connect((url.host, url.port))
            reader.sendall(b"GET %b HTTP/1.1\r\nhost: localhost\r\n\r\n" % url.raw_path)
        await eventually(lambda: len(asked) == 5)
        await chat.message((await chat.state()).messages[-1].id)
        assert len(holding) == 1
    assert await size_of(web, url) >= 8 * MIB


@pytest.mark.parametrize("end", ["it leaves", "the answer ends", "the run is deleted"])
async def test_a_readers_follower_is_freed_without_the_cycle_collector(web, client, stage, front, end):
    def followers():
        return sum(type(each) is Follower for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = followers()
        async with web.stream(**post(front, "Go", "x:y")) as response:
            played, lines = await stage.turn("Go"), response.aiter_lines()
            await played.write("Half")
            await anext(line async for line in lines if "Half" in line)
            assert followers() == before + 1
            if end != "it leaves":
                await (played.finish("") if end == "the answer ends" else client.run("chat").delete())
                assert [line async for line in lines]
        async with asyncio.timeout(10):
            await eventually(lambda: followers() == before)
    finally:
        gc.enable()
