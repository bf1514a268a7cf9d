"""Pages of `/ai-sdk/.../messages`."""

import asyncio

import pytest

from runwire import NewMessage, ToolCall, ToolResult
from runwire.internal import Connection
from runwire_broker.gateway.front_ends import transcript
from runwire_protocol.commands import GetHistory
from runwire_protocol.messages.front_end_ids import VERSION_MARK
from tests.support.gateway import refused
from tests.support.stage import until

MESSAGES = "/ai-sdk/helper/chat/messages"


def exchange(id):
    return [
        NewMessage("user", "Look", id=id),
        NewMessage("assistant", [ToolCall("look", {}, id)]),
        NewMessage("tool", [ToolResult("look", id, "Seen")]),
        NewMessage("context", "Note"),
        NewMessage("assistant", "Done"),
    ]


@pytest.mark.settings(snapshot_messages=2)
@pytest.mark.parametrize("limit", [1, 2, 3, 100])
async def test_the_pages_together_are_the_whole_list(web, chat, stage, limit, monkeypatch):
    monkeypatch.setattr(transcript, "BATCH_BYTES", 100)
    edited = "b" + VERSION_MARK + "0" * 16
    await chat.append([NewMessage("assistant", "Welcome"), *exchange("a"), *exchange(edited)])
    await chat.append([NewMessage("user", "Unanswered", id="c")])
    await chat.send("Go", id="d")
    played = await stage.turn("Go")
    await played.write("First this")
    asking = asyncio.create_task(played.turn.ask("Sure?"))
    await until(chat, lambda state: state.questions)
    whole = (await web.get(MESSAGES)).json()
    ids = ["~answer", "a", "a~answer", "b", "b~answer", "c", "d", "d~answer"]
    assert [message["id"] for message in whole] == ids
    paged, query = [], {"limit": limit}
    while page := (await web.get(MESSAGES, params=query)).json():
        assert len(page) == min(limit, len(whole) - len(paged))
        paged[:0] = page
        query["before"] = page[0]["id"]
    assert paged == whole
    asking.cancel()


async def test_a_page_reads_no_more_of_a_long_chat_than_its_surroundings(web, chat, monkeypatch):
    await chat.append([NewMessage("user", "Hi", id=f"m{n}") for n in range(1000)])
    asked, submit = [], Connection.submit

    def record(connection, space, request, *arguments, **options):
        asked.append(type(request))
        return submit(connection, space, request, *arguments, **options)

    monkeypatch.setattr(Connection, "submit", record)
    page = (await web.get(MESSAGES, params={"before": "m500", "limit": 2})).json()
    assert ([message["id"] for message in page], asked.count(GetHistory)) == (["m498", "m499"], 2)


async def test_a_bad_page_is_refused(web, chat):
    await chat.send("Hi")
    for before in ("none", "none~answer", "not an id"):
        assert refused(await web.get(MESSAGES, params={"before": before})) == (404, "not_found")
    for query in ("limit=0", "limit=x", "before="):
        assert refused(await web.get(f"{MESSAGES}?{query}")) == (400, "invalid")
