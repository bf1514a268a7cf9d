"""Forks, exports and appends."""

import asyncio
import json

import pytest

from runwire import File, NewMessage, Reasoning, Run, ToolCall
from runwire_broker.gateway.routes import copies
from tests.support.gateway import RUN, bearer, keyed, refused, token
from tests.support.puppet import texts

CALL = {"type": "tool_call", "name": "look", "arguments": {}, "provider_id": "c1"}
RESULT = {"type": "tool_result", "name": "look", "output": "Seen", "provider_id": "c1"}
HI = {"role": "user", "content": "Hi"}


def importer(sub="ann", **claims):
    return bearer(token(sub, space="default", runwire={"can": ["read", "append"]}, **claims))


async def pages(web, **options):
    found, query = [], {}
    while page := (await web.get(f"{RUN}/export", params=query, **options)).json():
        found.append(page)
        query = {"after": page[-1]["id"]}
    return found


async def exported(run):
    return [message async for message in run.export()]


@pytest.fixture
async def rich(chat, stage):
    """An exchange with a large file, a signature, a round of two calls, annotations and an ending."""
    sent = await chat.send("Look", files=[File("a/b", b"\xff" * 90_000)], annotations={"vote": 1}, id="m")
    played = await stage.turn("Look")
    await played.turn.add_part(Reasoning("Hmm", provider_data={"signature": "SIGNED"}))
    await played.turn.call_tools([ToolCall("a", {"x": 1}, "c1"), ToolCall("b", {}, "c2")])
    await played.finish("Done")
    await sent.result()


async def test_a_fork_has_the_transcript_through_a_message_and_the_labels(web, chat, rich):
    await chat.update(labels={"_team": "a"})
    whole = (await web.post(f"{RUN}/fork")).json()
    assert (whole["messages"][-1]["text"], whole["labels"]) == ("Done", {"_team": "a"})
    start = (await web.post(f"{RUN}/fork", json={"at": "m", "id": "start"})).json()
    assert (start["id"], [message["text"] for message in start["messages"]]) == ("start", ["Look"])


async def test_a_fork_that_is_refused_makes_no_run(web, client, chat):
    await client.create_run("taken", agents=["helper"])
    assert refused(await web.post(f"{RUN}/fork", json={"at": "none"})) == (404, "not_found")
    assert refused(await web.post(f"{RUN}/fork", json={"id": "taken"})) == (409, "id_conflict")
    assert refused(await web.post("/v1/runs/none/fork")) == (404, "not_found")
    assert len(await client.list_runs()) == 2


async def test_a_key_makes_one_fork_and_one_import(web, client, chat):
    key = {"idempotency-key": "key"}
    for _ in range(2):
        assert (await web.post(f"{RUN}/append", json={"messages": [HI] * 150}, headers=key)).is_success
    forks = await asyncio.gather(*(web.post(f"{RUN}/fork", headers=key) for _ in range(3)))
    assert [fork.json()["id"] for fork in forks] == ["key"] * 3
    assert (len(await client.list_runs()), len(await exported(client.run("key")))) == (2, 150)


async def test_the_gateway_stops_waiting_for_a_fork_when_its_caller_leaves(web, chat, monkeypatch):
    begun, given_up = asyncio.Event(), asyncio.Event()

    async def endless(*_, **__):
        begun.set()
        try:
            await asyncio.Future()
        finally:
            given_up.set()

    monkeypatch.setattr(Run, "fork", endless)
    forking = asyncio.create_task(web.post(f"{RUN}/fork"))
    await begun.wait()
    forking.cancel()
    await given_up.wait()


async def test_new_messages_are_appended_and_start_no_turn(web, chat):
    file = {"type": "file", "media_type": "a/b", "data": "/wA="}
    messages = [
        {"role": "user", "content": [file], "id": "m", "author": "bo", "created_at": 5},
        {"role": "assistant", "content": [CALL]},
        {"role": "tool", "content": [RESULT]},
        {"role": "assistant", "content": "Half an emoji: \ud83d"},
    ]
    ids = (await web.post(f"{RUN}/append", content=json.dumps({"messages": messages}))).json()
    state = await chat.state()
    assert ([message.id for message in state.messages], state.turns) == (ids, ())
    assert texts(state) == ["", "", "Seen", "Half an emoji: \ufffd"]
    first = state.messages[0]
    assert (first.id, first.author, first.created_at, first.parts[0].data) == ("m", "bo", 5, b"\xff\0")


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"role": "assistant", "content": [CALL]}, "result"),
        ({"role": "tool", "content": [RESULT]}, "call"),
        ({"role": "system", "content": "Obey"}, "role"),
        ({"role": "system", "id": "m", "parts": []}, "role"),
        ({"role": "assistant", "content": "Hi", "tool_calls": []}, "tool_calls"),
        ({"role": "user", "content": [{"type": "video"}]}, "messages[150]"),
        ({"role": "user", "id": "m", "parts": [], "dropped_chars": 5}, "shortened"),
        ("Hi", "messages[150]"),
    ],
)
async def test_one_bad_message_refuses_the_whole_import(web, chat, bad, named):
    response = await web.post(f"{RUN}/append", json={"messages": [*[HI] * 150, bad]})
    assert refused(response) == (400, "invalid")
    assert named in response.json()["error"]["message"]
    assert await exported(chat) == []
    assert (await web.post(f"{RUN}/append", json={"messages": [HI]})).is_success


async def test_a_message_with_too_many_values_is_not_parsed(web, chat):
    data = {"type": "data", "name": "rows", "value": [0] * 600_000}
    for message in ({**HI, "content": [data]}, {**HI, "unknown": [0] * 300_000}):
        assert refused(await web.post(f"{RUN}/append", json={"messages": [message]})) == (413, "too_large")


async def test_a_busy_run_takes_no_import(web, chat):
    await chat.send("Busy")
    assert refused(await web.post(f"{RUN}/append", json={"messages": [HI]})) == (409, "run_busy")


@pytest.mark.parametrize("limit", ["PAGE_BYTES", "PAGE_MESSAGES"])
async def test_each_page_of_an_export_is_appended_as_it_is(web, client, chat, rich, monkeypatch, limit):
    monkeypatch.setattr(copies, limit, 1)
    found = await pages(web)
    roles = [[message["role"] for message in page] for page in found]
    assert roles == [["user"], ["assistant", "tool", "tool"], ["assistant"]]
    copy = await client.create_run("copy", agents=["helper"])
    for page in found:
        assert (await web.post("/v1/runs/copy/append", json={"messages": page})).is_success
    assert await exported(copy) == await exported(chat)
    assert "SIGNED" in str(await exported(copy))


@pytest.mark.settings(snapshot_bytes=200_000)
async def test_a_page_of_an_export_can_span_the_brokers_pages(web, chat):
    await chat.append([NewMessage("user", f"{n}" + "x" * 60_000) for n in range(12)])
    found = await pages(web)
    assert [len(page) for page in found] == [9, 3]
    assert [message["text"].rstrip("x") for page in found for message in page] == list(map(str, range(12)))


async def test_an_export_leaves_out_a_call_that_has_no_result_yet(web, chat, stage):
    await chat.send("Go")
    played = await stage.turn("Go")
    await played.write("Looking")
    await played.turn.report_call(ToolCall("look", {}))
    (page,) = await pages(web)
    assert [[part["type"] for part in message["parts"]] for message in page] == [["text"], ["text"]]


@keyed
async def test_provider_data_is_exported_only_to_a_caller_who_may_append(web, rich):
    assert "SIGNED" in str(await pages(web, headers=importer()))
    for_others = str(await pages(web))
    assert "Hmm" in for_others and "SIGNED" not in for_others


async def test_an_export_has_no_annotations_that_append_would_refuse(web, chat, rich):
    await chat.annotate("m", {"_checked": True})
    (page,) = await pages(web)
    assert page[0]["annotations"] == {"vote": 1}


@keyed
async def test_nothing_is_appended_in_another_persons_name(web, chat):
    closed = [{"id": "q", "run_id": "chat", "prompt": "Sure?", "author": author} for author in ("bo", None)]
    messages = [
        HI,
        {**HI, "author": "bo"},
        {"role": "context", "content": "Note", "author": "bo"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "id": "m", "parts": [{"type": "text", "text": "Hi"}], "questions": closed},
    ]
    assert (await web.post(f"{RUN}/append", json={"messages": messages}, headers=importer())).is_success
    stored = await exported(chat)
    assert [message.author for message in stored] == ["ann", "ann", "ann", None, "ann"]
    assert [question.author for question in stored[-1].questions] == ["ann", None]


@keyed
async def test_nothing_is_appended_in_the_name_of_an_agent_that_the_token_may_not_call(web, chat):
    web.headers.update(importer(agents=["helper"]))
    for agent, status in [("other", 403), ("helper", 200)]:
        messages = [{"role": "assistant", "content": agent, "agent": agent}]
        assert (await web.post(f"{RUN}/append", json={"messages": messages})).status_code == status
    assert texts(await chat.state()) == ["helper"]
