"""What the gateway holds for a reader of a front end's routes, who may stop reading or leave."""

import asyncio
import gc
import json
import tracemalloc
from contextlib import AsyncExitStack, contextmanager

import pytest

from runwire import Data, File, ToolCall
from runwire.internal import Follower
from runwire_broker.gateway.front_ends import loading
from runwire_broker.gateway.front_ends.transcript import backwards, brief_state
from runwire_broker.gateway.http import outgoing
from runwire_protocol.limits import MIB
from tests.support.file_links import MESSAGES, links_in, post
from tests.support.frames import eventually
from tests.support.stalling import PATHS, stalling

AG_UI, AI_SDK = "/ag-ui/helper/chat/stream", "/ai-sdk/helper/chat/stream"


@contextmanager
def traced():
    """Gives the bytes that are held. The broker and the worker are in this process, so theirs count."""
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[0]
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
    with traced():
        assert max([await size_of(web, path) for path in (MESSAGES, AG_UI)]) < 4000
        assert tracemalloc.get_traced_memory()[1] < 2 * MIB


@pytest.mark.settings(snapshot_bytes=MIB // 2)
async def test_a_long_answer_with_large_results_is_passed_on_a_little_at_a_time(web, chat, stage):
    await chat.send("Go")
    played = await stage.turn("Go")
    for n in range(60):
        await (await played.turn.report_call(ToolCall("read", {}))).finish(f"{n:04}" * 100_000)
    await played.finish("Done")
    for path in (AI_SDK, MESSAGES, AG_UI):  # the first replays only an answer that has just ended
        with traced() as held:  # not the peak, for a worker tries now and then whether it can get memory
            async with web.stream("GET", path) as response:
                assert max([held() async for _ in response.aiter_raw()]) < 12 * MIB
        assert response.num_bytes_downloaded > 60 * 400_000
    parts = (await web.get(MESSAGES)).json()[1]["parts"]
    assert [part["output"] for part in parts if "output" in part] == [f"{n:04}" * 100_000 for n in range(60)]
    snapshot = json.loads((await web.get(AG_UI)).text.split("\n\n")[1].removeprefix("data: "))
    assert len(snapshot["messages"]) == 122


@pytest.mark.parametrize("path", ["a link", MESSAGES, AG_UI, AI_SDK])
async def test_readers_that_stop_hold_their_spaces_budget_and_no_more(
    web, http, chat, stage, path, monkeypatch
):
    """The answer has many parts, and is loaded whole."""
    monkeypatch.setattr(outgoing, "SPACE_BYTES", MIB)
    monkeypatch.setattr(outgoing, "STALLED_S", 0.1)
    await chat.send("Go", files=[File("a/b", b"x" * 4 * MIB)])
    played = await stage.turn("Go")
    for _ in range(25):
        await played.turn.add_part(Data("row", "x" * 160_000))
    await played.finish("Done")
    if path == "a link":
        path = links_in((await web.get(MESSAGES)).text)[0].removeprefix(http)
    monkeypatch.setitem(PATHS, "path", path)
    with stalling(http) as stall, traced() as held:
        for _ in range(6):
            await stall("path")
        assert held() < 14 * MIB
    monkeypatch.setattr(outgoing, "SPACE_BYTES", 64 * MIB)
    assert await size_of(web, path) >= 4_000_000


@pytest.mark.parametrize("path", [AG_UI, AI_SDK])
async def test_a_reader_does_not_keep_a_large_part_that_it_has_passed_on(web, chat, stage, path):
    await chat.send("Go")
    played = await stage.turn("Go")
    await played.write("Before")
    async with AsyncExitStack() as stack:
        readers = [(await stack.enter_async_context(web.stream("GET", path))).aiter_raw() for _ in range(4)]

        async def read_past(text):
            for reader in readers:
                await anext(True async for piece in reader if text in piece)

        await read_past(b"Before")
        with traced() as held:
            await played.turn.add_part(Data("table", "x" * 4 * MIB + "End"))
            await read_past(b"End")
            async with asyncio.timeout(10):
                await eventually(lambda: held() < 14 * MIB)


async def test_a_request_that_waits_keeps_little_of_its_snapshot(chat):
    for n in range(10):
        await chat.send("x" * 100_000, id=str(n))
    state = await brief_state(chat, loading.MessageSizes())
    assert [message.id for message in state.messages] == ["8", "9"]
    assert [message.id async for message in backwards(chat, state)] == list("9876543210")


@pytest.mark.parametrize("path", [MESSAGES, AG_UI, AI_SDK])
async def test_a_request_packs_each_message_once_to_learn_its_size(web, chat, stage, path, monkeypatch):
    sent = await chat.send("Go")
    await (await stage.turn("Go")).finish("Done")
    await sent.result()
    packed, pack = [], loading.pack
    monkeypatch.setattr(loading, "pack", lambda message: packed.append(message.text) or pack(message))
    assert "Done" in (await web.get(path)).text
    assert sorted(packed) == ["Done", "Go"]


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
