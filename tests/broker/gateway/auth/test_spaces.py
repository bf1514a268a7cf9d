"""What a token may see and call. The table of routes drives these, so a new route is covered."""

import json
import re
from itertools import count, product
from typing import get_args

import pytest

from runwire.internal import Connection
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.auth.identity import ActionName
from runwire_broker.gateway.routes.websocket import SocketMessage
from runwire_protocol.commands import GetWorkload, SendMessage
from tests.support.gateway import RUN, TAB, bearer, example, keyed, name_of, refused, socket, token
from tests.support.stage import until

pytestmark = keyed
TOPICS = ["run/chat", "workspace/desk", "feed"]
EVERYTHING = {"can": get_args(ActionName)}


def without_chance(text):
    return re.sub(r'"(epoch|run_id|runId|now|expires_at)": ?("[0-9a-f]+"|[0-9.]+)', "", text)


@pytest.mark.parametrize("has_a_tab", [False, True])
async def test_no_route_shows_or_changes_another_spaces_things(web, http, client, chat, world, has_a_tab):
    strangers = (f"stranger-{number}" for number in count())

    async def ask(route):
        space = next(strangers)
        if has_a_tab:
            await client.space(space).workspace("desk").open_tab("one")
        headers = {**bearer(token(space, runwire=EVERYTHING)), "idempotency-key": "first"}
        async with web.stream(**example(route, world.names), headers=headers) as response:
            is_stream = response.headers.get("content-type") == "text/event-stream"
            assert not is_stream or route.path.startswith("/ag-ui")  # where a new thread is an empty run
            await response.aread()
        assert response.status_code not in (400, 401), f"{name_of(route)} needs an example in FIELDS"
        return response.status_code, without_chance(response.text)

    async with socket(http, token(space="default")) as owner:
        for topic in TOPICS:
            await owner.ask("watch", topic=topic)
        before = await world.state()
        answers = {name_of(route): await ask(route) for route in ROUTES}
        assert await world.state() == before
    await chat.delete()
    await client.workspace("desk").save_layout({})
    assert answers == {name_of(route): await ask(route) for route in ROUTES}
    assert {status for name, (status, _) in answers.items() if "{run}" in name} == {404}


async def test_no_socket_message_shows_or_changes_another_spaces_things(http, client, chat, world):
    async def hear_all(stranger, positions):
        heard = []
        for (topic, since), kind in product(positions.items(), SocketMessage.__subclasses__()):
            given = {"topic": topic, "since": since, "id": 7, "token": token(space="default")}
            async with socket(http, token(stranger)) as ws:
                heard.append(await ws.ask("watch", topic=topic))
                await ws.say(kind.__struct_config__.tag, **{f: given[f] for f in kind.__struct_fields__})
                await ws.say("watch", topic="workspace/marker")
                heard += await ws.sync("workspace/marker")
        # Topics are not ordered among themselves, so a `synced` may come after the marker's.
        return {without_chance(json.dumps(item)) for item in heard if item["type"] != "synced"}

    async with socket(http, token(space="default")) as owner:
        positions = {}
        for topic in TOPICS:
            positions[topic] = {"epoch": (await owner.ask("watch", topic=topic))["epoch"], "seq": 0}
        before = await world.state()
        heard = await hear_all("eve", positions)
        assert await world.state() == before
        await chat.update(title="Still watched")
        assert "Still watched" in str(await owner.sync("run/chat"))
    await chat.delete()
    await client.workspace("desk").save_layout({})
    assert heard == await hear_all("mal", positions)


async def test_every_route_needs_a_token(web):
    del web.headers["authorization"]
    for route in ROUTES:
        response = await web.request(**example(route, {}), params={"access_token": token()})
        assert refused(response) == (401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"


async def test_a_run_with_other_agents_can_be_read_but_not_changed(web, client, world):
    web.headers.update(bearer(token(space="default", agents=["other"], runwire=EVERYTHING)))
    assert (await web.get("/v1/agents")).json() == ["other"]
    before = await world.state()
    for route in ROUTES:
        if "{run}" in route.path or route.path.endswith(("/messages", "/{agent}", "/v1/runs")):
            async with web.stream(**example(route, world.names)) as response:
                # The run is busy, which the delete of a message finds before its rule is reached.
                refusal = 409 if route.handler.__name__ == "delete_message" else 403
                assert (response.status_code == refusal) == (route.method != "GET"), name_of(route)
    assert refused(await web.post(f"{TAB}/messages", json={"text": "Hi"})) == (403, "forbidden")
    assert await world.state() == before
    await client.run("chat").stop()
    assert refused(await web.delete(f"{RUN}/messages/first")) == (403, "forbidden")


async def test_a_token_cannot_bring_in_another_agent(web, client, chat):
    web.headers.update(bearer(token(space="default", agents=["helper"])))
    await client.workspace("desk").open_tab("one")
    both = {"agents": ["helper", "other"]}
    assert refused(await web.put(f"{RUN}/agents", json=both))[0] == 403
    assert refused(await web.post(f"{TAB}/messages", json={"text": "Hi", **both}))[0] == 403
    assert (await web.post(f"{TAB}/messages", json={"text": "Hi", "agents": ["helper"]})).is_success


@pytest.mark.parametrize("finished", [False, True])
async def test_a_token_cannot_reach_another_agent_through_a_child(web, client, stage, finished):
    web.headers.update(bearer(token(space="default", agents=["helper"])))
    chat = await client.create_run("chat", agents=["helper"], mentions=True)
    await client.workspace("desk").open_tab("one", run=chat)
    await chat.send("Go")
    parent = await stage.turn("Go")
    child = await parent.turn.spawn("other", "Work", name="kid")
    if finished:
        await (await stage.turn("Work", "other")).finish("Done")
        await child.result()
        await parent.finish("Done")
        await until(chat, lambda state: state.activity == "idle")
        await chat.send("Next")
    for path in (RUN, TAB):
        for body in ({"text": "Hi", "to": "kid"}, {"text": " @kid: Hi"}):
            assert refused(await web.post(f"{path}/messages", json=body))[0] == 403
    assert refused(await web.post(f"/v1/runs/{child.run_id}/messages", json={"text": "Hi"}))[0] == 403


@pytest.mark.parametrize("path", [f"{RUN}/messages", "/ai-sdk/helper"])
async def test_a_sends_agents_are_checked_by_its_own_step(web, chat, path, monkeypatch):
    asked, submit = [], Connection.submit

    def record(connection, space, request, *arguments, **options):
        if getattr(request, "address", "") == "run/chat":
            asked.append(type(request))
        return submit(connection, space, request, *arguments, **options)

    monkeypatch.setattr(Connection, "submit", record)
    message = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hi"}]}
    body = {"text": "Hi"} if path.startswith(RUN) else {"id": "chat", "messages": [message]}
    headers = bearer(token(space="default", agents=["helper"]))
    async with web.stream("POST", path, json=body, headers=headers) as response:
        first = [SendMessage] if path.startswith(RUN) else [GetWorkload, SendMessage]  # is the chat new?
        assert (response.status_code, asked[: len(first)]) == (200, first)


async def test_the_agent_is_told_who_sent_it(web, chat, stage):
    headers = bearer(token("bo", space="default", plan="gold", jti="1"))
    await web.post(f"{RUN}/messages", json={"text": "Hi"}, headers=headers)
    assert (await stage.turn("Hi")).turn.claims == {"sub": "bo", "space": "default", "plan": "gold"}
    assert (await chat.state()).messages[0].author == "bo"
    assert refused(await web.post(f"{RUN}/messages", json={"text": "Hi", "author": "x"}))[0] == 400
