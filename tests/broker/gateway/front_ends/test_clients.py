"""The rest of each protocol, through its own client."""

import asyncio

import pytest

from runwire import Data, File, Source, ToolCall, TurnFailed
from runwire_broker.gateway.auth import file_links
from runwire_broker.gateway.front_ends import following, responses, transcript
from runwire_broker.gateway.front_ends.ai_sdk import routes
from tests.support.stage import until

pytestmark = pytest.mark.needs("node")
RAW = "return (page.chat ?? page.agent).messages"


async def shown(node):
    """The page's lines, which a second client must have too."""
    assert await node("return page.settled()") == await node("return (await load()).settled()")
    return await node("return lines(page)")


async def ask(node, stage, text):
    await node("await page.send(text)", text=text)
    return await stage.turn(text)


async def test_an_edit_and_a_regenerate_replace_what_followed(node, stage, front):
    for text in ("One", "Two"):
        await (await ask(node, stage, text)).finish("Old")
        await shown(node)
    edit, regenerate = {
        "ai_sdk": (
            "page.chat.sendMessage({ text: 'New', messageId: page.chat.messages[0].id })",
            "page.chat.regenerate()",
        ),
        "ag_ui": [
            "(page.agent.setMessages([{ ...page.agent.messages[0], content: 'New' }]), page.agent.runAgent())"
        ]
        * 2,
    }[front]
    for code, answer in [(edit, "A"), (regenerate, "B"), (regenerate, "C")]:
        await node(f"page.start({code})")
        await (await stage.turn("New")).finish(answer)
        assert await shown(node) == ["user: New", f"assistant: {answer}"]


async def test_every_kind_of_part_is_stored_as_it_was_streamed(node, stage, front, monkeypatch):
    monkeypatch.setattr(routes, "JUST_ENDED_S", 0)
    monkeypatch.setattr(file_links, "LINK_S", 2**40)
    monkeypatch.setattr(responses, "KEEP_ALIVE_S", 0.001)
    await node("""
        const file = { type: "file", mediaType: "image/png", url: "data:image/png;base64,AAEC" };
        const image = { type: "image", source: { type: "data", value: "AAEC", mimeType: "image/png" } };
        page.agent?.addMessage({ id: "m", role: "user", content: [{ type: "text", text: "Go" }, image] });
        page.start(page.chat?.sendMessage({ text: "Go", files: [file] }, { body: { forwardedProps: 7 } })
            ?? page.agent.runAgent({ forwardedProps: 7 }));
    """)
    played = await stage.turn("Go")
    assert (list(played.turn.files), played.turn.metadata["forwardedProps"]) == (
        [File("image/png", b"\0\1\2")],
        7,
    )
    await played.write("Hmm", kind="reasoning")
    await played.write("See ")
    await node("await page.until('assistant: See ')")
    state = [
        Data("ag-ui.state", {"n": [1]}),
        Data("ag-ui.state-delta", [{"op": "add", "path": "/n/-", "value": 2}]),
    ]
    for part in (File("a/b", b"\xff" * 90_000), Source("https://a.example"), Data("chart", None), *state):
        await played.turn.add_part(part)
    await played.finish("this.")
    await node("await page.settled(); await (second = await load()).settled()")
    streamed, stored = await node(RAW), await node(RAW.replace("page", "second"))
    if front == "ai_sdk":
        del streamed[1]["parts"][1]["id"]  # the client keeps a reasoning chunk's
    else:
        assert await node("return [page.agent.state, second.agent.state]") == [{"n": [1, 2]}] * 2
    assert streamed == stored
    assert all(text in str(stored) for text in ("Hmm", "/v1/files?", "a.example", "chart", "AAEC"))


async def test_a_page_gets_a_link_for_a_photo_and_can_edit_and_regenerate_with_it(node, stage, client, front):
    photo = File("image/png", b"p" * 70_000, name="a.png")
    await (await client.create_run("chat", agents=["helper"])).send("Look", files=[photo])
    await (await stage.turn("Look")).finish("Seen")
    fetched = await node("""
        await (page = await load()).settled();
        [first] = (page.chat ?? page.agent).messages;
        const link = first.parts?.[0].url ?? first.content[1].source.value;
        return [link.includes("/v1/files?"), await (await fetch(link)).text()];
    """)
    assert fetched == [True, photo.data.decode()]
    again = "(page.agent.setMessages([first]), page.agent.runAgent())"
    edit, regenerate = {
        "ai_sdk": (
            "page.chat.sendMessage({ text: 'New', files: [first.parts[0]], messageId: first.id })",
            "page.chat.regenerate()",
        ),
        "ag_ui": (f"(first = structuredClone(first), first.content[0].text = 'New', {again})", again),
    }[front]
    for code in (edit, regenerate):
        await node(f"page.start({code})")
        played = await stage.turn("New")
        assert list(played.turn.files) == [photo]
        await played.finish("Again")
        assert (await shown(node))[1:] == ["assistant: Again"]


async def test_one_round_can_have_a_result_an_approval_and_a_denial(node, worker, serve):
    worker.tool(name="free")(lambda: "free")
    worker.tool(name="risky", approval=True)(lambda: "done")

    @worker.agent
    async def helper(turn):
        results = await turn.call_tools([ToolCall(name, {}) for name in ("risky", "free", "risky")])
        yield " ".join(result.output for result in results)

    await serve(worker)
    await node("""
        await page.send("Go");
        await page.settled();
        if (page.chat) {
            const [yes, no] = page.chat.lastMessage.parts.flatMap((part) => part.approval?.id ?? []);
            await page.chat.addToolApprovalResponse({ id: no, approved: false, reason: "No" });
            page.answer(true);
        } else {
            const first = page.agent.messages.at(-1).toolCalls[0].id;
            const resume = page.agent.pendingInterrupts.map(({ id, toolCallId }) => (
                { interruptId: id, status: "resolved",
                  payload: { approved: toolCallId === first, reason: "No" } }));
            page.start(page.agent.runAgent({ resume }));
        }
    """)
    assert (await shown(node))[-1] == "assistant: done free The user denied this call. They said: No"
    assert await node("return !page.chat || page.chat.lastMessage.parts[3].state === 'output-denied'")


async def test_a_question_is_shown_and_can_be_answered(node, stage, web, front, client):
    played = await ask(node, stage, "Go")
    asking = asyncio.create_task(played.turn.ask("Which?", choices=["a", "b"]))
    if front == "ai_sdk":
        await until(client.run("chat"), lambda state: state.questions)
        (part,) = (await web.get("/ai-sdk/helper/chat/messages")).json()[-1]["parts"]
        await web.post(f"/v1/runs/chat/questions/{part['id']}", json={"value": "b"})
    else:
        await node("""
            await page.settled();
            const interruptId = page.agent.pendingInterrupts[0].id;
            const resume = [{ interruptId, status: "resolved", payload: "b" }];
            page.start(page.agent.runAgent({ resume }));
        """)
    await played.finish(await asking)
    assert await shown(node) == ["user: Go", "assistant: b"]


async def test_a_failed_turn_shows_its_reason(node, worker, serve):
    @worker.agent
    async def helper(turn):
        yield "Half"
        raise TurnFailed("Out of credit.")

    await serve(worker)
    await node("await page.send('Go'); await Promise.all(page.requests)")
    assert await node("return page.errors.map((error) => error.message)") == ["Out of credit."]
    assert "Half" in str(await node(RAW))


@pytest.mark.settings(buffer_chars=100, snapshot_messages=2)
async def test_a_late_client_gets_what_views_no_longer_hold(node, stage, monkeypatch):
    monkeypatch.setattr(transcript, "BATCH_BYTES", 200)
    monkeypatch.setattr(following, "BATCH_BYTES", 200)
    played, text = await ask(node, stage, "Go"), "".join(f"{n}😀" for n in range(500))
    for name in "ab":
        await (await played.turn.report_call(ToolCall(name, {}))).finish(name)
    await played.write(text)
    await node("second = await load(); await second.until(line)", line=f"assistant: {text}")
    await played.finish("End")
    calls = ["call: a {}", "result: a", "call: b {}", "result: b"]
    assert (
        await node("return lines(second)")
        == await shown(node)
        == ["user: Go", *calls, f"assistant: {text}End"]
    )


async def test_text_that_is_taken_back_leaves_the_page(node, stage, client):
    played = await ask(node, stage, "Go")
    await played.write("Stale", kind="reasoning")
    await played.turn.add_part(Data("Stale", 1))
    await played.write("Stale")
    await node("await page.until('assistant: Stale')")
    await client.run("chat").regenerate()
    await (await stage.turn("Go")).finish("Fresh")
    assert await shown(node) == ["user: Go", "assistant: Fresh"]
    assert "Stale" not in str(await node(RAW))
