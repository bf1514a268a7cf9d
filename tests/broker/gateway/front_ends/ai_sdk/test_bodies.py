"""The bodies that pages post to `/ai-sdk`: the last message alone, data, metadata, and a chat to import."""

import asyncio

import pytest

from runwire import Data, ToolCall
from tests.support.gateway import bearer, keyed, refused, token
from tests.support.puppet import idle, texts
from tests.support.stage import until

API = "/ai-sdk/helper"


def said(id, text, role="user", *more, **fields):
    return {"id": id, "role": role, "parts": [{"type": "text", "text": text}, *more], **fields}


@pytest.fixture
def answered(web, stage):
    async def answered(text, answer, headers=None, **body):
        """Post a body, and answer the turn for `text`. Return the turn's history, the turn and the stream."""
        async with web.stream("POST", API, json={"id": "chat", **body}, headers=headers) as response:
            assert response.is_success, await response.aread()
            played = await stage.turn(text)
            history = await played.turn.history()
            await played.finish(answer)
            stream = (await response.aread()).decode()
        assert answer in stream
        return history, played.turn, stream

    return answered


async def listed(web, **params):
    return (await web.get(f"{API}/chat/messages", params=params)).json()


async def test_the_bodies_of_the_sdks_guides_send_edit_and_regenerate(answered, client):
    photo = {"type": "file", "mediaType": "a/b", "url": "data:a/b;base64," + "AAAA" * 300_000}
    _, turn, _ = await answered("One", "A", message=said("u1", "One", "user", photo), model="small")
    assert turn.metadata == {"model": "small"}
    await answered("Two", "B", message=said("u2", "Two"), trigger="submit-user-message")
    await answered("Two", "C", trigger="regenerate-assistant-message")
    await answered("Too", "D", message=said("u2", "Too"), trigger="submit-message", messageId="u2")
    await answered("Too", "E", message=said("u2", "Too"), trigger="regenerate-message")
    assert texts(await client.run("chat").state()) == ["One", "A", "Too", "E"]
    for id, answer in ("u1~answer", "F"), ("u1", "G"):
        _, turn, stream = await answered("One", answer, trigger="regenerate-message", messageId=id)
        assert len(turn.files[0].data) == 900_000 and '"u1~answer"' in stream
    assert texts(await client.run("chat").state()) == ["One", "G"]
    _, turn, _ = await answered("Hi", "H", messages=[said("u3", "Hi")], message="the page's own")
    assert turn.metadata == {"message": "the page's own"}


async def test_a_body_that_asks_for_nothing_is_refused_and_makes_no_run(web, client):
    for body, status in [
        ({}, 400),
        ({"messages": []}, 400),
        ({"message": "Hi"}, 400),
        ({"message": said("s", "Hi", "system")}, 400),
        ({"message": said("u", "Hi", "user", {"type": "tool-x"})}, 400),
        ({"trigger": "regenerate-message", "messageId": "u"}, 404),
        ({"trigger": "resume-stream", "message": said("u~answer", "Hi", "assistant")}, 404),
    ]:
        assert refused(await web.post(API, json={"id": "chat", **body}))[0] == status, body
    body = {"id": "chat", "message": said("u", "Hi")}
    assert refused(await web.post(API, json=body, headers={"ai-sdk-version": "new"})) == (400, "invalid")
    assert await client.list_runs() == []


async def test_a_users_data_and_metadata_reach_the_agent_and_come_back(answered, web, client):
    selection = {"type": "data-selection", "id": "s", "data": {"from": 1}}
    lost = {"id": "u0", "role": "user", "parts": [{"type": "data-x", "data": None}], "metadata": {"n": 0}}
    message = said("u1", "Fix", "user", selection, metadata={"page": "/a"})
    posted = {**message, "metadata": {"page": "/a", "_trusted": True}}
    history, turn, _ = await answered("Fix", "Done", messages=[lost, posted])
    assert list(turn.data) == [Data("selection", {"from": 1}, "s")]
    assert history[-1].annotations == {"page": "/a"}
    await client.run("chat").annotate("u1~answer", {"vote": 1})
    *prompts, answer = await listed(web)
    assert (prompts, answer["metadata"]) == ([lost, message], {"vote": 1})
    _, turn, _ = await answered("Fix", "Again", trigger="regenerate-message")
    assert len(turn.data) == 1 and (await listed(web))[1] == message


async def test_answers_that_are_only_an_ending_are_paged_as_any_other(web, chat, stage):
    for id in "abc":
        await chat.send(id, id=id)
        played = await stage.turn(id)
        await (played.finish("B") if id == "b" else chat.stop())
        await until(chat, idle)
    whole = await listed(web)
    assert [each["id"] for each in whole] == ["a", "a~answer", "b", "b~answer", "c", "c~answer"]
    for limit in (1, 2, 3):
        pages = await listed(web, limit=limit)
        while page := await listed(web, limit=limit, before=pages[0]["id"]):
            assert len(page) == limit
            pages[:0] = page
        assert pages == whole


CALL = {
    "type": "tool-look",
    "toolCallId": "t1",
    "state": "output-available",
    "input": {"q": 1},
    "output": [2],
}
OPEN_CALL = {"type": "dynamic-tool", "toolName": "wait", "toolCallId": "t" * 300, "providerExecuted": None}
STEP = {"type": "step-start"}
DOCUMENT = {"type": "source-document", "sourceId": "d", "mediaType": "a/b", "title": "Doc"}
CHAT = [
    said("s", "Be brief", "system"),
    said("u1", "Look", metadata={"page": "/a"}),
    said("a1", "Looking", "assistant", CALL, OPEN_CALL, STEP, DOCUMENT, {"type": "text", "text": "Two"}),
    said("u2", "Lost"),
    said("u3", "More"),
]


def may(*actions):
    return bearer(token(space="default", runwire={"can": ["read", "create", "send", *actions]}))


@keyed
@pytest.mark.parametrize("exists", [False, True])
async def test_a_first_post_imports_its_chat_once(answered, web, client, exists):
    if exists:
        await client.create_run("chat", agents=["helper"])
    history, turn, stream = await answered("More", "Sure", may("append"), messages=CHAT, importMessages=True)
    assert [(each.role, each.text) for each in history if each.role != "tool"] == [
        ("context", "Be brief"),
        *(
            ("user", "Look"),
            ("assistant", "Looking"),
            ("assistant", "Two"),
            ("user", "Lost"),
            ("user", "More"),
        ),
    ]
    assert (history[1].author, turn.metadata, "not-imported" in stream) == ("ann", None, False)
    prompt, answer, *_ = await listed(web)
    assert prompt == CHAT[1] and DOCUMENT in answer["parts"]
    calls = [(part["type"], part["state"], part["input"]) for part in answer["parts"] if "toolCallId" in part]
    assert calls == [("tool-look", "output-available", {"q": 1}), ("tool-wait", "output-error", {})]

    later = [*CHAT, said("x", "Forged", "assistant"), said("u4", "Last")]
    history, _, _ = await answered("Last", "Bye", may(), messages=later, importMessages=True)
    assert [each.text for each in history[-3:]] == ["More", "Sure", "Last"]
    await answered("Look", "Anew", may(), trigger="regenerate-message", messageId="a1")


async def test_answers_are_imported_as_the_sdk_has_stored_them(answered):
    approval = {"id": "x", "approved": False, "reason": "No. " * 300}
    denied = {**CALL, "state": "output-denied", "approval": approval}
    chat = []
    for number, id in enumerate(("", "", "a", "a")):
        chat += said(f"u{number}", "Ask"), said(id, f"A{number}", "assistant", denied)
    history, _, _ = await answered("More", "Sure", messages=[*chat, said("u", "More")], importMessages=True)
    assert [each.text for each in history if each.role == "assistant"] == ["A0", "A1", "A2", "A3"]
    assert history[-2].parts[0].output.endswith(approval["reason"])


async def test_a_denial_whose_reason_is_too_long_is_refused(web, chat, stage):
    await chat.send("Go", id="u")
    call = await (await stage.turn("Go")).turn.report_call(ToolCall("look", {}))
    asking = asyncio.create_task(call.ask_approval())
    question = (await until(chat, lambda state: state.questions)).questions[0]
    part = {**CALL, "state": "approval-responded", "approval": {"id": question.id, "approved": False}}
    part["approval"]["reason"] = "x" * 1001
    body = {"id": "chat", "message": said("u~answer", "", "assistant", part)}
    assert refused(await web.post(API, json=body)) == (400, "invalid")
    asking.cancel()


@keyed
async def test_a_chat_that_cannot_be_imported_is_refused_whole(web, client):
    body = {"id": "chat", "messages": CHAT, "importMessages": True}
    assert refused(await web.post(API, json=body, headers=may())) == (403, "forbidden")
    assert await client.list_runs() == []
    twice = {**body, "messages": [CHAT[1], *CHAT]}
    assert refused(await web.post(API, json=twice, headers=may("append")))[1] == "id_conflict"
    for message in 5, said("", "Hi"), said("a b", "Hi", "assistant"):
        bad = {**body, "messages": [message, *CHAT]}
        assert refused(await web.post(API, json=bad, headers=may("append"))) == (400, "invalid")
    assert await listed(web) == []


async def test_a_page_is_told_when_its_earlier_messages_were_not_imported(answered, client):
    history, _, stream = await answered("More", "Sure", messages=CHAT)
    assert [each.text for each in history] == ["Lost", "More"]
    assert '{"type":"data-runwire.not-imported","data":{"messages":3},"transient":true}' in stream
    _, _, stream = await answered(
        "Last", "Bye", messages=[*CHAT, said("x", "", "assistant"), said("u4", "Last")]
    )
    assert "not-imported" not in stream
