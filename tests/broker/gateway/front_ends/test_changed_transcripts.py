"""Chats that were imported or forked, or had a version selected or a message deleted, in each real client."""

import pytest

from runwire import Data, NewMessage, ToolCall, ToolResult, TurnFailed
from tests.broker.gateway.front_ends.test_clients import RAW, ask, shown

pytestmark = pytest.mark.needs("node")
RELOAD = "await (page = await load()).settled()"
LOG = [
    NewMessage("assistant", "Welcome"),
    NewMessage("user", "Look"),
    NewMessage("assistant", [ToolCall("look", {}, "c1")]),
    NewMessage("tool", [ToolResult("look", "c1", "Seen")]),
    NewMessage("assistant", "Done"),
]
LINES = ["assistant: Welcome", "user: Look", "call: look {}", "result: Seen", "assistant: Done"]


@pytest.fixture(params=["import", "fork"])
async def copied(request, client):
    run = await client.create_run("chat" if request.param == "import" else "source", agents=["helper"])
    await run.append(LOG)
    return run if run.id == "chat" else await run.fork(id="chat")


async def test_a_copied_chat_loads_and_goes_on(copied, node, stage):
    assert await shown(node) == LINES
    await (await ask(node, stage, "More")).finish("Sure")
    assert await shown(node) == [*LINES, "user: More", "assistant: Sure"]


async def test_a_copied_chats_last_prompt_is_answered_again(copied, node, stage):
    await node("""
        page.agent?.setMessages(page.agent.messages.slice(0, 2));
        page.start(page.chat?.regenerate() ?? page.agent.runAgent());
    """)
    await (await stage.turn("Look")).finish("Anew")
    assert await shown(node) == [*LINES[:2], "assistant: Anew"]


async def test_a_prompt_that_nobody_was_asked_gets_no_empty_answer(node, chat):
    await chat.append([NewMessage("user", "Hi")])
    await node(RELOAD)
    assert [message["role"] for message in await node(RAW)] == ["user"]


async def test_an_earlier_failure_is_not_shown_for_what_was_appended_since(node, chat, worker, serve):
    @worker.agent
    async def helper(turn):
        raise TurnFailed("Out of credit.")

    await serve(worker)
    with pytest.raises(Exception, match="credit"):
        await (await chat.send("Go")).result()
    await chat.append(LOG[1:])
    await node(RELOAD)
    assert await shown(node) == ["user: Go", *LINES[1:]]


async def test_a_version_that_is_selected_during_an_answer_takes_its_place(node, chat, stage):
    await (await ask(node, stage, "Go")).finish("Old")
    await shown(node)
    old = (await chat.state()).messages[-1]
    await chat.regenerate()
    await (await stage.turn("Go")).write("Stale")
    await node("page = await load(); await page.until('assistant: Stale')")
    await chat.select_version(old.id)
    assert await shown(node) == ["user: Go", "assistant: Old"]
    await (await ask(node, stage, "More")).finish("Sure")
    assert (await shown(node))[1:] == ["assistant: Old", "user: More", "assistant: Sure"]


@pytest.mark.settings(snapshot_messages=2)
async def test_a_chat_loads_without_its_deleted_messages_even_all_that_a_view_held(node, chat):
    ids = await chat.append([NewMessage("user", text) for text in "abcde"])
    for id in (ids[0], *ids[3:]):
        await chat.delete_message(id)
    await node(RELOAD)
    assert await shown(node) == ["user: b", "user: c"]


async def test_a_part_that_is_replaced_in_place_disturbs_no_text_and_loads_once(node, stage):
    played = await ask(node, stage, "Go")
    await played.turn.add_part(Data("plan", "Draft", id="plan"))
    await played.write("One ")
    await node("await page.until('assistant: One ')")
    await played.turn.add_part(Data("plan", "Final", id="plan"))
    await played.finish("two")
    assert (await shown(node))[-1] == "assistant: One two"
    await node(RELOAD)
    loaded = str(await node(RAW))
    assert (loaded.count("Final"), loaded.count("Draft")) == (1, 0)
