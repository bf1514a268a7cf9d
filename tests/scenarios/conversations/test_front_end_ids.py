"""The ids that `useChat` has for messages work wherever a message's own id does."""

import pytest

from runwire import ToolCall
from tests.support.stage import refusal

EDIT = "u2:v:0123456789abcdef"


@pytest.fixture
async def chat(client, worker, serve):
    """Three exchanges of two steps each. The second question has been edited, as a front end does that."""
    worker.add_tool("look", lambda call: "seen")

    @worker.agent
    async def helper(turn):
        yield f"Looking for {turn.text}"
        await turn.call_tools([ToolCall("look", {})])
        yield f"Found {turn.text}"

    await serve(worker)
    run = await client.create_run("chat", agents=["helper"])
    for id, text, replaces in [("u1", "a", None), ("u2", "old", None), (EDIT, "b", "u2"), ("u3", "c", None)]:
        await (await run.send(text, id=id, replaces=replaces)).result()
    return run


async def texts(run, **page):
    return [message.text for message in await run.history(**page)]


async def test_they_can_be_read_annotated_and_forked_at(chat):
    for id, text in [("u1~answer", "Found a"), ("u2~answer", "Found b"), ("u2", "b")]:
        await chat.annotate(id, {"vote": id})
        message = await chat.message(id)
        assert (message.text, message.annotations) == (text, {"vote": id})
        assert (await texts(await chat.fork(at=id)))[-1] == text
    assert await texts(chat, before="u2~answer", limit=1) == ["b"]
    assert await texts(chat, before="u2", limit=1) == ["Found a"]
    for id in ("u4~answer", "u~answer", (await chat.message("u1~answer")).id + "~answer"):
        assert (await refusal(chat.annotate(id, {"vote": 1}))).code == "not_found"


async def test_an_answer_has_versions_and_is_deleted_whole(chat):
    await (await chat.regenerate()).result()
    assert [each.text for each in await chat.versions("u3~answer")] == ["Looking for c"] * 2
    await chat.delete_message("u2~answer")
    assert (await texts(chat))[3:7] == ["Found a", "b", "c", "Looking for c"]
    assert [message.text for message in (await chat.state()).messages] == await texts(chat)
    assert (await refusal(chat.message("u2~answer"))).code == "not_found"
