"""What the claim `runwire.can` allows, and the keys that no caller may write."""

import json
from typing import get_args

import pytest

from runwire import NewMessage
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.auth.identity import ActionName
from runwire_broker.gateway.auth.tokens import METRICS_SPACE
from tests.support.gateway import RUN, TAB, bearer, example, keyed, name_of, refused, socket, token

pytestmark = keyed
ALL = set(get_args(ActionName))
NEEDS = {
    "create_run": {"create"},
    "fork": {"read", "create"},
    "append": {"append"},
    "annotate": {"annotate"},
    "stop": {"stop"},
    **dict.fromkeys(["update_run", "set_agents", "mute", "unmute"], frozenset({"manage"})),
    **dict.fromkeys(["delete_run", "delete_message"], frozenset({"delete"})),
    **dict.fromkeys(["answer", "forget_approval", "claim_call", "finish_call"], frozenset({"answer"})),
    **dict.fromkeys(["ai_sdk_send", "ag_ui_run"], frozenset({"read", "answer"})),  # as their examples resume
    **dict.fromkeys(
        [
            "send",
            "send_to_tab",
            "regenerate",
            "select_version",
            "add_context",
            "edit_pending",
            "recall",
            "warm",
        ],
        frozenset({"send"}),
    ),
}
"""The rights that each route needs, by its handler's name. Any other needs `read`."""


def needs(route):
    return NEEDS.get(route.handler.__name__, {"read"})


def only(*actions, space="default"):
    return token(space=space, runwire={"can": sorted(actions)})


async def test_every_route_is_refused_without_any_one_right_that_it_needs(web, world):
    before = await world.state()
    for route in ROUTES:
        for right in needs(route):
            async with web.stream(**example(route, world.names), headers=bearer(only(*ALL - {right}))) as got:
                assert got.status_code == 403, (name_of(route), right)
                assert right in (await got.aread()).decode()
    assert await world.state() == before


async def test_no_route_needs_more(web, client):
    for route in ROUTES:
        await client.workspace("chat").open_tab("chat", run=await client.create_run(agents=["helper"]))
        async with web.stream(**example(route, {}), headers=bearer(only(*needs(route)))) as response:
            assert response.status_code not in (400, 401, 403), name_of(route)


async def test_a_token_without_the_claim_may_do_all_but_append(web):
    for route in ROUTES:
        async with web.stream(**example(route, {})) as response:
            assert (response.status_code == 403) == (needs(route) == {"append"}), name_of(route)


@pytest.mark.parametrize("path", ["/ai-sdk/helper", "/ag-ui/helper"])
async def test_a_front_ends_send_needs_read_and_send_and_for_a_new_chat_create(web, client, path):
    async def status(*actions):
        message = {"id": "m", "role": "user", "content": "Hi", "parts": [{"type": "text", "text": "Hi"}]}
        body = {"id": "chat", "threadId": "chat", "runId": "r", "messages": [message]}
        async with web.stream("POST", path, json=body, headers=bearer(only(*actions))) as response:
            return response.status_code

    assert [await status(*ALL - {right}) for right in ("read", "send", "create")] == [403] * 3
    assert await client.list_runs() == []
    await client.create_run("chat", agents=["helper"])
    assert await status("read", "send") == 200


async def test_a_tabs_send_needs_create_only_to_make_a_run(web, client):
    await client.workspace("desk").open_tab("one")

    def send(*actions):
        body = {"text": "Hi", "agents": ["helper"]}
        return web.post(f"{TAB}/messages", json=body, headers=bearer(only(*actions)))

    assert refused(await send("send")) == (403, "forbidden")
    assert await client.list_runs() == []
    assert (await send("send", "create")).is_success
    assert (await send("send")).is_success


async def test_creating_a_run_again_is_no_way_to_read_it(web, chat):
    await chat.send("Private")
    for actions, is_shown in [(["create"], False), (["create", "read"], True)]:
        body = {"id": "chat", "agents": ["helper"]}
        response = await web.post("/v1/runs", json=body, headers=bearer(only(*actions)))
        assert (response.json()["id"], "Private" in response.text) == ("chat", is_shown)


async def test_a_socket_watches_nothing_without_read(http, chat):
    async with socket(http, only(*ALL - {"read"})) as ws:
        for topic in ("run/chat", "workspace/desk", "feed"):
            assert (await ws.ask("watch", topic=topic))["error"]["code"] == "forbidden"


async def test_a_renewed_token_ends_the_watches_that_it_has_no_right_to(http, chat):
    async with socket(http, only("read")) as ws:
        assert (await ws.ask("watch", topic="run/chat"))["type"] == "step"
        await ws.say("auth", token=only("send"))
        heard = {item["type"]: item for item in (await ws.next(), await ws.next())}
        assert heard.keys() == {"ready", "error"} and heard["error"]["topic"] == "run/chat"


async def test_metrics_need_read(web):
    for action, status in [("send", 403), ("read", 200)]:
        response = await web.get("/metrics", headers=bearer(only(action, space=METRICS_SPACE)))
        assert response.status_code == status


@pytest.mark.parametrize(
    "claim",
    [
        {"runs": {"a": "read"}},
        {"runs": {"a b": ["read"]}},
        {"runs": None},
        {"can": ["read"], "runs": {}},
        {"can": ["fly"]},
        {"can": None},
        {},
        None,
        "read",
    ],
    ids=json.dumps,
)
async def test_a_claim_that_is_not_understood_refuses_the_token(web, claim):
    response = await web.get("/v1/runs", headers=bearer(token(runwire=claim)))
    assert refused(response) == (401, "unauthorized")
    assert "`runwire` claim" in response.text


@pytest.mark.parametrize("value", ["forged", None])
async def test_a_key_that_starts_with_an_underscore_is_never_written(web, client, chat, value):
    await chat.update(labels={"_plan": "free"})
    await chat.append([NewMessage("user", "Hi", id="m")])
    await chat.annotate("m", {"_plan": "free"})
    await client.workspace("desk").open_tab("one", run=chat)
    web.headers.update(bearer(only(*ALL)))
    before = await chat.state()
    keys = {"fine": "1", "_plan": value}
    exported = {"id": "n", "role": "user", "parts": [{"type": "text", "text": "Hi"}], "annotations": keys}
    for method, path, body in [
        ("POST", "/v1/runs", {"agents": ["helper"], "labels": {"_plan": "forged"}}),
        ("PATCH", RUN, {"labels": keys}),
        ("POST", f"{RUN}/messages", {"text": "Hi", "annotations": keys}),
        ("POST", f"{TAB}/messages", {"text": "Hi", "annotations": keys}),
        ("PATCH", f"{RUN}/messages/m", {"annotations": keys}),
        ("POST", f"{RUN}/append", {"messages": [exported]}),
    ]:
        assert refused(await web.request(method, path, json=body)) == (403, "forbidden"), path
    assert await chat.state() == before
    (row,) = (await web.get("/v1/runs", params={"labels": '{"_plan": "free"}'})).json()
    assert row["labels"] == (await web.get(f"{RUN}/messages/m")).json()["annotations"] == {"_plan": "free"}
    assert len(await client.list_runs()) == 1
