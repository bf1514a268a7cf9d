"""`Access.identify` and `Access.authorize` decide for every route and every topic of a WebSocket."""

import pytest

from runwire import RunwireError
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.auth.access import Access
from tests.support.gateway import bare_socket, example, name_of, refused, socket


async def refuse(*_):
    raise RunwireError("forbidden", "Refused by the test.")


@pytest.mark.parametrize("decision", ["identify", "authorize"])
async def test_no_route_gets_past_a_refusal(web, world, decision, monkeypatch):
    before = await world.state()
    monkeypatch.setattr(Access, decision, refuse)
    for route in ROUTES:
        async with web.stream(**example(route, world.names)) as response:
            assert response.status_code == 403, name_of(route)
    assert await world.state() == before


async def test_every_route_that_names_a_run_is_authorized_on_that_run(web, world, monkeypatch):
    async def refuse_the_run(access, identity, action, client):
        if action.run_id == "chat":
            await refuse()

    monkeypatch.setattr(Access, "authorize", refuse_the_run)
    for route in ROUTES:
        if "{run}" in route.path or not route.path.startswith("/v1/"):
            async with web.stream(**example(route, world.names)) as response:
                assert response.status_code == 403, name_of(route)
    tab_send = await web.post("/v1/workspaces/desk/tabs/one/messages", json={"text": "Hi"})
    assert refused(tab_send) == (403, "forbidden")


async def test_a_socket_is_identified_and_each_of_its_topics_authorized(http, chat, monkeypatch):
    monkeypatch.setattr(Access, "authorize", refuse)
    async with socket(http) as ws:
        for topic in ("run/chat", "workspace/desk", "feed"):
            assert (await ws.ask("watch", topic=topic))["error"]["code"] == "forbidden"
    monkeypatch.setattr(Access, "identify", refuse)
    async with bare_socket(http) as ws:
        assert (await ws.ask("auth"))["error"]["code"] == "forbidden"
