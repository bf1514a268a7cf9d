"""A conversation on both lines of AG-UI's client, and on CopilotKit through its runtime."""

import asyncio

import pytest

from runwire import Data, File, Source, ToolCall, TurnFailed, Worker
from runwire_broker.gateway.front_ends import responses
from runwire_broker.testing import serving
from tests.support.puppet import idle
from tests.support.stage import Stage, until

pytestmark = pytest.mark.needs("node")
METADATA = "return page.agent.messages.map((message) => message.metadata ?? null)"
LAST_EVENT = "return page.events.at(-1)"


def ending(**fields):
    return {"runwire": {"ending": fields}}


async def test_a_reload_a_stop_and_a_re_send_come_out_the_same_on_two_pages(node, ask, shown, stage, front):
    played = await ask("One")
    await played.write("Half")
    await node("second = await load(); await second.until('assistant: Half')")
    await played.write(" way")
    await node("await page.until('assistant: Half way'); await page.stop(); await second.settled()")
    first = ["user: One", "assistant: Half way"]
    assert await shown() == await node("return second.lines()") == first
    finished = await node(LAST_EVENT)
    assert finished.get("outcome") == (None if front == "ag-ui-client-0" else {"type": "cancelled"})
    assert finished["metadata"]["runwire"]["ending"]["state"] == "stopped"

    played = await ask("Two")
    await played.write("Hmm", kind="reasoning")
    await played.turn.add_part(Data("Stale", 1))
    await played.write("Stale")
    await node("""
        second = await load();
        await second.until("assistant: Stale");
        await second.disconnect();
        second.send("Three");
    """)
    await (await stage.turn("Three")).finish("Fresh")
    assert await node("return page.settled()") == [*first, "user: Two"]
    assert await node("return second.settled()") == [*first, "user: Two", "user: Three", "assistant: Fresh"]
    reloaded = await node("await (page = await load()).settled();" + METADATA)
    assert [each and each["runwire"]["ending"]["state"] for each in reloaded] == [
        *("stopped", None, "superseded", None, None)
    ]


async def test_every_kind_of_part_arrives_and_data_is_replaced_in_place(node, ask, shown, front):
    played = await ask("Go")
    await played.write("Hmm", kind="reasoning")
    for part in (Data("progress", 1, id="p"), Source("https://a.example"), File("a/b", b"x")):
        await played.turn.add_part(part)
    await played.turn.add_part(Data("progress", 2, id="p"))
    progress = 'activity: {"name":"progress","value":%d,"id":"p"}'
    await node("await page.until(line)", line=progress % 2)
    await (await played.turn.report_call(ToolCall("draw", {}))).finish(
        ["Drawn", File("image/png", b"\0\1\2")]
    )
    await played.turn.add_part(Data("progress", 3, id="p"))
    await played.finish("Done")
    lines = await shown()
    assert lines[:3] == ["user: Go", "reasoning: Hmm", progress % 3]
    assert len(lines) == (9 if front == "ag-ui-client-0" else 8)
    assert "AAEC" in lines[-2]
    assert await node("return page.events.filter((e) => e.type === 'MESSAGES_SNAPSHOT').length") == 1


async def test_metadata_is_annotations_both_ways(node, ask, shown, client):
    posted = {"page": "/a", "_plan": "pro", "runwire": 1, "large": "x" * 5000, "": 1}
    played = await ask("Go", metadata=posted)
    assert (await played.turn.history())[-1].annotations == {"page": "/a"}
    await played.write("A")
    await node("await page.until('assistant: A')")
    has = "await page.until(() => JSON.stringify(page.agent.messages[1].metadata) === wanted)"
    await played.turn.annotate({"model": "m", "draft": True})
    await node(has, wanted='{"model":"m","draft":true}')
    await played.turn.annotate({"draft": None})
    await played.finish("B")
    assert await shown() == ["user: Go", "assistant: AB"]
    assert await node(METADATA) == [{"page": "/a"}, {"model": "m"}]


async def test_arguments_stream_into_one_call_and_a_draft_that_is_dropped_goes(node, ask, shown):
    played = await ask("Go")
    await played.turn.write_arguments("a", "look", '{"for":')
    await node("await page.until(line)", line='call: look {"for":')
    await played.turn.write_arguments("a", "look", '"a b')
    await node(
        "await page.until(line); second = await load(); await second.until(line)",
        line='call: look {"for":"a b',
    )
    await (await played.turn.report_call(ToolCall("look", {"for": "a b c"}, "a"))).finish("Found")
    await played.turn.write_arguments("b", "look", '{ "for": "a b')
    await node("await page.until(line)", line='call: look { "for": "a b')
    await (await played.turn.report_call(ToolCall("look", {"for": "a b"}, "b"))).finish("Again")
    await node("await page.until(line)", line='call: look { "for": "a b"}')
    kinds = await node("return page.events.map(({ type }) => type)")
    assert [kinds.count(kind) for kind in ("TOOL_CALL_START", "TOOL_CALL_END", "MESSAGES_SNAPSHOT")] == [
        2,
        2,
        1,
    ]
    await played.turn.write_arguments("c", "locate", "{")
    await node("await page.until('call: locate {')")
    await played.finish()
    calls = ['call: look {"for":"a b c"}', "tool: Found", 'call: look {"for":"a b"}', "tool: Again"]
    assert await shown() == await node("return second.settled()") == ["user: Go", *calls]
    assert await node("return page.ran") == []


async def test_a_retracted_answer_goes_and_one_that_the_token_limit_cut_says_so(node, ask, shown):
    played = await ask("Go")
    await played.turn.add_part(Data("Wrong", 1))
    await played.write("Wrong")
    await node("await page.until('assistant: Wrong')")
    await played.turn.retract()
    await played.write("Right, and")
    await played.turn.cut_short()
    await played.finish()
    assert await shown() == ["user: Go", "assistant: Right, and"]
    cut = ending(state="completed", reason="length")
    assert (await node(LAST_EVENT))["metadata"] == (await node(METADATA))[0] == cut


async def test_a_failure_shows_after_a_reload_too(node, shown, worker, serve):
    @worker.agent
    async def helper(turn):
        yield "Half"
        raise TurnFailed("Out of credit.")

    await serve(worker)
    await node("page.send('Go')")
    assert await shown(errors=["Out of credit."]) == ["user: Go", "assistant: Half"]
    assert (await node(METADATA))[0]["runwire"]["ending"]["error"] == "Out of credit."


async def test_an_approval_and_a_childs_question_are_interrupts(node, ask, shown, stage):
    played = await ask("Go")
    calling = asyncio.create_task(played.turn.call_tools([ToolCall("risky", {})]))
    await node("""
        await page.settled();
        await (page = await load()).settled();
        page.connect();
        await page.settled();
        page.answer({ approved: true });
    """)
    await calling
    _, child = await stage.spawn(played, "Child")
    asking = asyncio.create_task(child.turn.ask("Which?", choices=["a", "b"]))
    assert await node("await page.settled(); return page.agent.pendingInterrupts[0].message") == "Which?"
    await node("page.answer('b')")
    await played.finish(await asking)
    assert await shown() == ["user: Go", "call: risky {}", "tool: done", "assistant: b"]


async def test_a_trailing_developer_or_system_message_is_a_send(node, ask, shown, stage):
    await (await ask("Greet", role="system")).finish("Hello")
    await node("await page.settled()")
    await (await ask("Be brief", role="developer")).finish("Yes")
    await node("""
        await page.settled();
        page.agent.addMessage({ id: "u", role: "user", content: "Go" });
        page.send("Never passed", { role: "system" });
    """)
    played = await stage.turn("Go")
    assert [message.role for message in await played.turn.history()] == ["user", "assistant"] * 2 + ["user"]
    await played.finish("Gone")
    earlier = ["system: Greet", "assistant: Hello", "developer: Be brief", "assistant: Yes"]
    assert await shown() == [*earlier, "user: Go", "assistant: Gone"]


async def test_a_file_in_the_old_binary_form_reaches_the_agent(node, stage, shown):
    binary = {"type": "binary", "mimeType": "image/png", "data": "AAEC", "filename": "a.png"}
    await node("page.send([{ type: 'text', text: 'Look' }, binary])", binary=binary)
    played = await stage.turn("Look")
    assert list(played.turn.files) == [File("image/png", b"\0\1\2", name="a.png")]
    await played.finish("Seen")
    assert "AAEC" in (await shown())[0]


async def test_a_retried_attempt_replaces_the_lost_one(node, shown, broker, serve):
    lost, heir = Worker(), Worker()
    first, second = Stage(lost), Stage(heir)
    async with serving(lost, broker.url):
        await node("page.send('Go')")
        played = await first.turn("Go")
        await played.write("First try")
        await played.turn.write_arguments("p", "locate", "{")
        await node("await page.until('call: locate {')")
    await serve(heir)
    await (await second.turn("Go")).finish("Second try")
    assert await shown() == ["user: Go", "assistant: Second try"]


@pytest.mark.settings(snapshot_messages=2, buffer_chars=100)
async def test_a_slow_reader_ends_with_what_the_run_has(node, ask, shown, client, monkeypatch):
    played = await ask("Go")
    await played.turn.add_part(Data("plan", "one", id="p"))
    await (await played.turn.report_call(ToolCall("a", {}))).finish(1)
    await played.write("Stale")
    await played.turn.write_arguments("p", "b", '{"n"')
    await node("await page.until(line)", line='call: b {"n"')
    flowing, write = asyncio.Event(), responses._write

    async def held_back(send, body):
        await flowing.wait()
        await write(send, body)

    monkeypatch.setattr(responses, "_write", held_back)
    monkeypatch.setattr(responses.HttpWriter, "write_now", lambda self, body: False)
    await played.write(" still")
    await played.turn.retract()
    await played.write("x" * 300)
    await (await played.turn.report_call(ToolCall("b", {"n": 1}, "p"))).finish(2)
    await played.turn.add_part(Data("plan", "two", id="p"))
    await played.finish("End")
    await until(client.run("chat"), idle)
    flowing.set()
    assert await shown() == [
        *("user: Go", 'activity: {"name":"plan","value":"two","id":"p"}', "call: a {}", "tool: 1"),
        *("assistant: " + "x" * 300, 'call: b {"n":1}', "tool: 2", "assistant: End"),
    ]


@pytest.mark.parametrize("front", ["@ag-ui/client", "ag-ui-client-0"])
async def test_a_first_send_can_import_the_chat_that_the_page_had(node, ask, shown):
    calls = [{"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}} for id in "ab"]
    chat = [
        {"id": "s", "role": "system", "content": "Be kind"},
        {"id": "u", "role": "user", "content": "Old", "metadata": {"page": 1}},
        {"id": "r", "role": "reasoning", "content": "Hmm"},
        {"id": "m", "role": "assistant", "content": "Looking", "toolCalls": calls},
        {"id": "t", "role": "tool", "toolCallId": "a", "content": "Found"},
        {"id": "n", "role": "assistant", "content": "There"},
    ]
    await node(
        "await (page = await load({ initialMessages: chat, importMessages: true })).settled()", chat=chat
    )
    played = await ask("New")
    history = await played.turn.history()
    assert [each.role for each in history] == [
        "context",
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    await played.finish("Yes")
    lines = await shown()
    assert lines[:6] == [
        "user: Old",
        "reasoning: Hmm",
        "assistant: Looking",
        *["call: look {}"] * 2,
        "tool: Found",
    ]
    assert lines[7:] == ["assistant: There", "user: New", "assistant: Yes"]
