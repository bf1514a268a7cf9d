import asyncio
import base64
from contextlib import asynccontextmanager
from typing import get_args

import pytest

from runwire import File, Run, ToolCall
from runwire.agents.job_context import job_of
from runwire_broker.gateway.auth.identity import ActionName
from runwire_protocol.operations import HandToScreen
from tests.support.frames import eventually
from tests.support.gateway import DESK, RUN, TAB, bearer, each_route, example, keyed, refused, token
from tests.support.puppet import texts
from tests.support.stage import until


async def test_a_run_is_created_listed_changed_and_deleted(web, stage):
    assert sorted((await web.get("/v1/agents")).json()) == ["helper", "other"]
    made = await web.post("/v1/runs", json={"id": "chat", "agents": ["helper"], "title": "Old"})
    assert made.json().items() >= {"id": "chat", "title": "Old", "messages": [], "held": False}.items()
    assert refused(await web.post("/v1/runs", json={"id": "chat", "agents": ["b"]})) == (409, "id_conflict")
    await web.patch(RUN, json={"title": "New", "metadata": {"a": 1}})
    await web.put(f"{RUN}/agents", json={"agents": ["helper", "other"]})
    await web.put(f"{RUN}/muted/helper")
    await web.put(f"{RUN}/muted/other")
    await web.delete(f"{RUN}/muted/helper")
    changed = {"title": "New", "metadata": {"a": 1}, "agents": ["helper", "other"], "muted": ["other"]}
    assert (await web.get(RUN)).json().items() >= changed.items()
    (row,) = (await web.get("/v1/runs?limit=1")).json()
    assert (row["id"], (await web.get("/v1/runs", params={"cursor": row["cursor"]})).json()) == ("chat", [])
    for query in ("before=chat", "cursor=chat"):
        assert refused(await web.get(f"/v1/runs?{query}")) == (400, "invalid")
    assert (await web.get(f"{RUN}/stats")).json() == {"refused_writes": 0, "gaps": 0, "resyncs": 0}
    assert (await web.delete(RUN)).status_code == 204
    assert refused(await web.get(RUN)) == (404, "not_found")


async def test_a_message_is_sent_answered_paged_and_answered_again(web, chat, stage):
    file = {"media_type": "image/png", "data": base64.b64encode(b"\xff\x00").decode()}
    sent = await web.post(f"{RUN}/messages", json={"text": "Hi", "id": "m", "files": [file]})
    assert sent.json() == {"id": "m", "generation": 1, "run_id": "chat"}
    await (await stage.turn("Hi")).finish("Hello")
    (answer,) = (await web.get(f"{RUN}/messages/m/result")).json()
    assert answer["text"] == "Hello"
    assert (await web.get(f"{RUN}/messages?limit=1")).json() == [answer]
    (asked,) = (await web.get(f"{RUN}/messages", params={"before": answer["id"]})).json()
    assert asked == (await web.get(f"{RUN}/messages/m")).json()
    assert asked["parts"][1].items() >= {"type": "file", **file}.items()
    again = (await web.post(f"{RUN}/regenerate")).json()
    await (await stage.turn("Hi")).finish("Hey")
    assert (await web.get(f"{RUN}/messages/{again['id']}/result")).json()[0]["text"] == "Hey"


async def test_a_caller_cannot_set_what_only_a_provider_or_the_broker_may(web, chat, stage):
    file = {"media_type": "a/b", "url": "u", "provider_data": {"forged": 1}, "dropped_chars": -5}
    await web.post(f"{RUN}/messages", json={"text": "Hi", "files": [file]})
    (message,) = await (await stage.turn("Hi")).turn.history()
    assert message.parts[1] == File("a/b", url="u")


async def test_a_busy_run_is_explained_answered_and_stopped(web, chat, world):
    assert "question" in [wait["kind"] for wait in (await web.get(f"{RUN}/why")).json()]
    await web.post(f"{RUN}/questions/{world.names['questions']}", json={"value": {"ok": True}})
    assert await world.asking == {"ok": True}
    note = (await web.post(f"{RUN}/context", json={"text": "Note"})).json()["id"]
    await web.patch(f"{RUN}/pending/queued", json={"text": "Edited"})
    assert {p.id: p.text for p in (await chat.state()).pending} == {"queued": "Edited", note: "Note"}
    await web.delete(f"{RUN}/pending/queued")
    assert [entry.id for entry in (await chat.state()).pending] == [note]
    assert (await web.post(f"{RUN}/stop", json={"generation": 1})).json() == {"stopped": False}
    assert (await web.post(f"{RUN}/stop")).json() == {"stopped": True}
    ended = await web.get(f"{RUN}/messages/second/result")
    assert (*refused(ended), ended.json()["error"]["state"]) == (409, "turn_ended", "stopped")


async def test_warming_opens_the_agents_resource(web, chat, worker, serve):
    opened = asyncio.Event()

    @asynccontextmanager
    async def resource(*_):
        opened.set()
        yield

    @worker.agent(resource=resource)
    async def helper(turn):
        yield ""

    await serve(worker)
    assert (await web.post(f"{RUN}/warm")).status_code == 204
    await opened.wait()


async def test_tabs_are_opened_bound_repaired_read_and_closed(web, client, chat, stage):
    async def tabs():
        return [(tab["id"], tab["run_id"], tab["unread"]) for tab in (await web.get(DESK)).json()["tabs"]]

    assert (await web.post(f"{DESK}/tabs", json={"id": "one"})).json() == {"id": "one"}
    await web.put(f"{TAB}/run", json={"run_id": "chat"})
    await web.put(DESK, json={"tabs": [{"id": "two"}, {"id": "one"}]})
    assert await tabs() == [("two", None, False), ("one", None, False)]
    resolved = (await web.post(f"{TAB}/resolve")).json()
    assert (resolved["outcome"], resolved["state"]["id"]) == ("repaired", "chat")
    await web.delete(f"{DESK}/tabs/two")
    await web.delete(f"{TAB}/run")
    assert await tabs() == [("one", None, False)]
    run = (await web.post(f"{TAB}/messages", json={"text": "Hi", "agents": ["helper"]})).json()["run_id"]
    await (await stage.turn("Hi")).finish("Hello")
    async with client.workspace("desk").watch() as view:
        await view.until(lambda state: state.tabs[0].unread)
    await web.post(f"{TAB}/read")
    assert await tabs() == [("one", run, False)]


@keyed
@each_route(lambda route: route.method != "GET" and route.path.startswith("/v1"))  # the others stream
async def test_a_repeat_with_the_same_key_gets_the_first_reply_and_changes_nothing(web, chat, world, route):
    if route.handler.__name__ in ("set_agents", "regenerate", "append", "delete_message"):
        await chat.stop()
    if "/calls/" in route.path:
        call = await world.played.turn.report_call(ToolCall("show", {}))
        await job_of(call).operations.execute(HandToScreen(call.id))
        world.names["calls"] = call.id
    if route.handler.__name__ == "finish_call":
        await web.post(f"{RUN}/calls/{call.id}/claim", headers=bearer(token(space="default")))
    claims = {"space": "default", "agents": ["helper"], "runwire": {"can": get_args(ActionName)}}
    request = {
        **example(route, world.names),
        "headers": {"idempotency-key": "key", **bearer(token(**claims))},
    }
    if route.handler.__name__ == "append":
        request["json"] = {"messages": [{"role": "user", "content": "Hi"}]}
    first = await web.request(**request)
    assert first.is_success, first.text
    repeat = await web.request(**request)
    assert (repeat.status_code, repeat.text) == (first.status_code, first.text)


async def test_a_key_makes_one_message_and_is_not_for_another(web, chat):
    key = {"idempotency-key": "key"}
    sends = [web.post(f"{RUN}/messages", json={"text": "Hi"}, headers=key) for _ in range(3)]
    assert {sent.json()["id"] for sent in await asyncio.gather(*sends)} == {"key"}
    assert refused(await web.post(f"{RUN}/messages", json={"text": "No"}, headers=key))[1] == "id_conflict"
    assert refused(await web.post(f"{RUN}/stop", headers={"idempotency-key": "a b"})) == (400, "invalid")
    assert texts(await chat.state()) == ["Hi"]


async def test_a_late_repeat_of_a_stop_spares_the_next_exchange(web, chat):
    await chat.send("One")
    await web.post(f"{RUN}/stop", headers={"idempotency-key": "key"})
    await chat.send("Two")
    await web.post(f"{RUN}/stop", headers={"idempotency-key": "key"})
    assert (await chat.state()).activity == "working"


async def test_a_fault_of_our_own_is_the_error_object_too(web, monkeypatch, caplog):
    monkeypatch.setattr(Run, "state", lambda run: 1 / 0)
    response = await web.get(RUN)
    assert refused(response) == (500, "internal")
    assert "zero" not in response.text
    await eventually(lambda: "ZeroDivisionError" in caplog.text)
    caplog.clear()


@pytest.mark.parametrize("path", ["/", "/client/index.js"])
async def test_pages_may_run_nothing_foreign(web, path):
    assert "default-src 'self'" in (await web.get(path)).headers["content-security-policy"]


@pytest.mark.settings(max_pending=1)
async def test_a_send_that_found_the_queue_full_can_be_tried_again_with_its_key(web, chat):
    await chat.send("Busy")
    queued = await chat.send("Queued", mode="queue")
    request = {"json": {"text": "Later", "mode": "queue"}, "headers": {"idempotency-key": "key"}}
    assert refused(await web.post(f"{RUN}/messages", **request)) == (429, "limit_reached")
    await chat.recall(queued.id)
    assert (await web.post(f"{RUN}/messages", **request)).json()["id"] == "key"


async def test_a_refused_first_send_leaves_a_tab_with_no_run(web, client):
    await client.workspace("desk").open_tab("one")
    request = {"text": "Hi", "agents": ["helper"]}
    key = {"idempotency-key": "key"}
    assert refused(await web.post(f"{TAB}/messages", json=request | {"to": "nobody"}, headers=key))[0] == 404
    assert await client.list_runs() == []
    assert (await web.post(f"{TAB}/messages", json=request, headers=key)).is_success


@keyed
async def test_an_approval_is_remembered_for_the_tokens_author_and_forgotten(web, chat, stage):
    await web.post(f"{RUN}/messages", json={"text": "Go"})
    turn = (await stage.turn("Go")).turn

    async def approved():
        return await (await turn.report_call(ToolCall("edit a/b", {}))).ask_approval()

    asking = asyncio.create_task(approved())
    (question,) = (await until(chat, lambda state: state.questions)).questions
    await web.post(f"{RUN}/questions/{question.id}", json={"value": True, "remember": True})
    assert [await asking, await approved()] == [True, True]
    assert (await web.get(RUN)).json()["allowed_tools"] == ["edit a/b"]
    await web.post(f"{RUN}/forget-approval", json={"tool": "edit a/b"})
    assert (await web.get(RUN)).json()["allowed_tools"] == []


@keyed
async def test_a_token_reaches_no_child_whose_agent_it_may_not_call(web, chat, stage):
    await chat.send("Go")
    await (await stage.turn("Go")).turn.spawn("other", "Work", name="kid", background=True)
    await chat.send("Hi", to="kid", id="aside")
    narrow = bearer(token(space="default", agents=["helper"]))
    for body in ({"to": "KID"}, {"replaces": "aside"}):
        response = await web.post(f"{RUN}/messages", json={"text": "Hi", **body}, headers=narrow)
        assert refused(response) == (403, "forbidden")
