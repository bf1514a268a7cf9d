"""Which hosts and which pages may call a gateway."""

import httpx
import pytest
from websockets import InvalidStatus

from runwire_broker import Gateway
from tests.support.gateway import RUN, SECRET, bare_socket, keyed, refused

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
