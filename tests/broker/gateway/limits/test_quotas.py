"""A space's rate of requests, its connections and its watches are each limited."""

import asyncio
from types import SimpleNamespace

import pytest

from runwire_broker.gateway.limits import quotas
from tests.support.gateway import RUN, bare_socket, bearer, events, keyed, refused, socket, token


@keyed
@pytest.mark.settings(requests_per_s=2)
async def test_a_space_has_its_own_rate_and_a_socket_is_slowed_instead(web, http, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 1)
    monkeypatch.setattr(quotas, "time", clock)
    async with socket(http, token(space="default")) as ws:
        assert (await web.get("/v1/runs")).is_success
        response = await web.get("/v1/runs")
        assert (*refused(response), response.headers["retry-after"]) == (429, "limit_reached", "1")
        assert (await web.get("/v1/runs", headers=bearer(token("bo")))).is_success
        await ws.say("watch", topic="feed")
        assert (await ws.any())["type"] == "beat"
        clock.monotonic = lambda: 2
        assert (await ws.next())["type"] == "step"
        assert (await web.get("/v1/runs")).is_success


async def answers(web, path, status):
    """Wait for the gateway to notice that a connection has come or gone."""
    while True:
        async with web.stream("GET", path) as response:
            if response.status_code == status:
                return


@keyed
@pytest.mark.settings(max_connections=1)
async def test_a_connection_counts_for_as_long_as_it_lasts(web, http, chat):
    for holder in (socket(http, token(space="default")), events(web)):
        async with holder:
            assert refused(await web.get(RUN)) == (429, "limit_reached")
            async with bare_socket(http) as ws:
                assert (await ws.ask("auth", token=token(space="default")))["error"][
                    "code"
                ] == "limit_reached"
            assert (await web.get("/v1/runs", headers=bearer(token("bo")))).is_success
        await answers(web, RUN, 200)


@pytest.mark.settings(max_connections=1)
async def test_one_who_stops_waiting_for_a_result_gives_the_connection_back(web, http, chat):
    await chat.send("Hi", id="m")
    _, writer = await asyncio.open_connection(web.base_url.host, web.base_url.port)
    writer.write(f"GET {RUN}/messages/m/result HTTP/1.1\r\nhost: localhost\r\n\r\n".encode())
    await answers(web, RUN, 429)
    writer.close()
    await answers(web, RUN, 200)


@pytest.mark.settings(max_watches=1)
async def test_watches_are_counted_over_both_transports_and_given_back(web, http, chat):
    async with socket(http) as ws:
        assert (await ws.ask("watch", topic="run/missing"))["error"]["code"] == "not_found"
        for _ in range(2):
            assert (await ws.ask("watch", topic="workspace/a"))["type"] == "step"
        error = await ws.ask("watch", topic="run/chat")
        assert (error["topic"], error["error"]["code"]) == ("run/chat", "limit_reached")
        assert refused(await web.get(f"{RUN}/events")) == (429, "limit_reached")
        await ws.say("unwatch", topic="workspace/a")
        assert (await ws.ask("watch", topic="run/chat"))["type"] == "step"
    await answers(web, f"{RUN}/events", 200)
    await answers(web, f"{RUN}/events", 200)
