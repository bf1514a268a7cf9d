"""Tokens from an identity provider."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from runwire_broker.gateway.auth import provider as timings
from tests.support.frames import eventually
from tests.support.gateway import SECRET, bearer, local_token, refused


class Provider:
    """An identity provider with one key."""

    def __init__(self):
        self.key, self.fetches = ec.generate_private_key(ec.SECP256R1()), 0
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.reply = "HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"keys": [{**public, "kid": "one"}]})
        self.answering = asyncio.Event()
        self.answering.set()
        self._tasks = []

    def serve(self, reader, writer):
        """In a task of its own, because asyncio logs an error if one that it started is cancelled."""
        self._tasks.append(asyncio.create_task(self._answer(reader, writer)))

    async def _answer(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.fetches += 1
        await self.answering.wait()
        writer.write(self.reply.encode())
        writer.close()

    def headers(self, kid="one", key=None, algorithm="ES256", **claims):
        claims = {"sub": "ann", "aud": "us", "iss": "them", "exp": time.time() + 600, **claims}
        given = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.key
        return bearer(jwt.encode(given, key, algorithm, {"kid": kid}))


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
async def settings(settings, provider):
    async with await asyncio.start_server(provider.serve, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield {**settings, "jwks_url": url, "jwt_audience": "us", "jwt_issuer": "them"}


@pytest.fixture(autouse=True)
def short_cooldown(monkeypatch):
    monkeypatch.setattr(timings, "COOLDOWN_S", timings.COOLDOWN_S / 20)


@pytest.fixture
def refreshing_often(monkeypatch):
    monkeypatch.setattr(timings, "REFRESH_S", 0.01)


async def test_only_what_the_provider_made_for_us_is_good_and_only_an_unknown_key_causes_a_fetch(
    web, provider
):
    assert (await web.get("/v1/runs", headers=provider.headers())).is_success
    for wrong in (
        {"kid": "unknown"},
        {"key": Provider().key},
        {"key": SECRET, "algorithm": "HS256"},
        {"algorithm": "none"},
        {"aud": None},
        {"aud": "another application"},
        {"iss": None},
        {"iss": "another issuer"},
        {"exp": None},
        {"sub": None, "space": "ann"},
        {"sub": "default"},
        {"sub": "runwire:metrics"},
    ):
        assert refused(await web.get("/v1/runs", headers=provider.headers(**wrong)))[0] == 401, wrong
    assert refused(await web.get("/v1/runs", headers=bearer("garbage"))) == (401, "unauthorized")
    assert provider.fetches == 2


async def test_a_rotated_key_works_at_once_even_after_a_made_up_one(web, provider):
    assert (await web.get("/v1/runs", headers=provider.headers())).is_success
    assert refused(await web.get("/v1/runs", headers=provider.headers(kid="made-up")))[0] == 401
    provider.reply = provider.reply.replace('"one"', '"two"')
    assert (await web.get("/v1/runs", headers=provider.headers(kid="two"))).is_success


@pytest.mark.parametrize("status", [401, 503])
async def test_made_up_keys_cause_few_fetches_from_a_provider_that_is_up_or_down(
    web, provider, status, monkeypatch
):
    monkeypatch.setattr(timings, "WINDOW_S", 3600)
    provider.reply = provider.reply if status == 401 else ""
    for kid in range(30):
        assert refused(await web.get("/v1/runs", headers=provider.headers(kid=str(kid))))[0] == status
    assert provider.fetches == timings.MAX_FETCHES


@pytest.mark.parametrize(
    "seen", ["anns", pytest.param("bos", marks=pytest.mark.settings(jwt_space_claim="space"))]
)
async def test_a_space_claim_counts_only_if_the_operator_names_it(web, provider, client, seen):
    for space in ("ann", "bo"):
        await client.space(space).create_run(f"{space}s", agents=["helper"])
    listed = await web.get("/v1/runs", headers=provider.headers(space="bo"))
    assert [run["id"] for run in listed.json()] == [seen]


async def test_the_metrics_take_a_token_of_the_local_key_and_no_claim_of_the_providers(web, provider):
    assert (await web.get("/metrics", headers=bearer(local_token("runwire:metrics")))).is_success
    assert refused(await web.get("/metrics", headers=provider.headers(space="runwire:metrics")))[0] == 403


@pytest.mark.parametrize("reply", ["", "500 No\r\n\r\n", "200 OK\r\n\r\n<html>", "200 OK\r\n\r\n{}"])
async def test_a_broken_provider_is_not_blamed_on_the_token(web, provider, reply):
    good, provider.reply = provider.reply, f"HTTP/1.0 {reply}"
    assert refused(await web.get("/v1/runs", headers=provider.headers())) == (503, "unreachable")
    provider.reply = good
    assert (await web.get("/v1/runs", headers=provider.headers())).is_success


async def test_a_provider_that_hangs_holds_up_no_token_whose_key_is_known(web, provider, monkeypatch):
    monkeypatch.setattr(timings, "COOLDOWN_S", 0)
    assert (await web.get("/v1/runs", headers=provider.headers())).is_success
    provider.answering.clear()
    unknown = [asyncio.create_task(web.get("/v1/runs", headers=provider.headers(kid=k))) for k in "abc"]
    await eventually(lambda: provider.fetches == 2)
    assert (await web.get("/v1/runs", headers=provider.headers())).is_success
    assert not any(request.done() for request in unknown)
    provider.answering.set()
    assert [refused(await request)[0] for request in unknown] == [401] * 3


async def test_a_key_outlasts_an_outage_but_not_its_withdrawal(refreshing_often, web, provider):
    async def after_a_refresh(reply):
        provider.reply, fetches = reply, provider.fetches
        await eventually(lambda: provider.fetches > fetches + 1)
        return (await web.get("/v1/runs", headers=provider.headers())).status_code

    good = provider.reply
    assert await after_a_refresh(good) == 200
    assert await after_a_refresh("HTTP/1.0 500 No\r\n\r\n") == 200
    assert await after_a_refresh(good.replace('"one"', '"two"')) == 401
