"""Origins and quotas."""

import asyncio
from types import SimpleNamespace

import httpx
import pytest
from websockets import InvalidStatus

from runwire_broker import Gateway
from runwire_broker.gateway.limits import quotas
from tests.support.gateway import RUN, SECRET, bare_socket, bearer, events, keyed, refused, socket, token

APP = "https://app.test"


@keyed
@pytest.mark.settings(allowed_origins=[APP])
async def test_a_foreign_host_or_origin_is_refused(web, http, client):
    foreign = [{"host": host} for host in ("evil.test", "localhost.evil.test", "[", "")]
    foreign += [{"origin": origin} for origin in ("null", "http://app.test", f"{APP}.x", "http://127.0.0.1")]
    for headers in foreign:
        assert refused(await web.post("/v1/runs", json={"agents": ["a"]}, headers=headers))[0] == 403
    assert await client.list_runs() == []
    with pytest.raises(InvalidStatus, match="403"):
        async with bare_socket(http, origin="https://evil.test"):
            pass
    for headers in ({"origin": http}, {"origin": APP}, {"host": "app.test"}, {"host": "localhost:1"}):
        assert (await web.get("/v1/runs", headers=headers)).is_success


@pytest.mark.settings(allowed_origins=[APP], jwt_secret=SECRET)
async def test_an_allowed_page_passes_the_preflight_and_can_read_a_refusal(web):
    del web.headers["authorization"]
    asks = {"access-control-request-method": "PATCH", "access-control-request-headers": "idempotency-key"}
    preflight = await web.options(RUN, headers={"origin": APP, **asks})
    refusal = await web.get(RUN, headers={"origin": APP})
    assert (preflight.status_code, refusal.status_code) == (200, 401)
    assert {reply.headers["access-control-allow-origin"] for reply in (preflight, refusal)} == {APP}


async def test_mounted_off_loopback_with_no_key_it_serves_nothing(broker):
    async with (
        Gateway(broker.url) as gateway,
        httpx.AsyncClient(transport=httpx.ASGITransport(gateway)) as web,
    ):
        assert refused(await web.get("http://app.test/v1/runs")) == (403, "forbidden")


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
