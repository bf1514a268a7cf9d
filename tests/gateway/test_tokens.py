import asyncio
import json
import math
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from runwire_broker.gateway import websocket
from tests.support.gateway import SECRET, bare_socket, bearer, events, keyed, kinds, refused, socket, token


def signed(**claims):
    """PyJWT's `encode` would refuse some of these."""
    return jwt.api_jws.encode(json.dumps(claims).encode(), SECRET)


BAD = {
    "none": None,
    "garbage": "a.b.c",
    "other key": token(key="x" * 64),
    "alg none": jwt.encode({"sub": "ann"}, None, "none"),
    "expired": signed(sub="ann", exp=1),
    "not yet valid": signed(sub="ann", nbf=2**40),
    "someone's audience": signed(sub="ann", aud="elsewhere"),
    "nobody": signed(),
    "not an object": jwt.api_jws.encode(b"[]", SECRET),
    **{
        f"{claim} {value!r:.20}": signed(**{"sub": "ann", claim: value})
        for claim, values in {
            "sub": [5, "", "x" * 300, "a\x1fb", "\ud800"],
            "space": [None, "", ["a"], "a\x00", "\ud800"],
            "agents": ["helper", [1], {"a": 1}],
            "exp": [None, "soon", [], math.nan, math.inf, 10**400],
            "nbf": [None, math.inf],
        }.items()
        for value in values
    },
}


@keyed
async def test_a_bad_token_is_refused_on_both_transports(web, http):
    for name, bad in BAD.items():
        response = await web.get("/v1/runs", headers=bearer(bad) if bad else {"authorization": "Basic a"})
        assert response.status_code == 401, name
        assert refused(response) == (401, "unauthorized")
        async with bare_socket(http) as ws:
            assert (await ws.ask("auth", token=bad))["error"]["code"] == "unauthorized"
            await ws.connection.wait_closed()
            assert ws.connection.close_code == 1008


@pytest.mark.settings(jwt_secret=SECRET, jwt_audience="us", jwt_issuer="them")
async def test_the_audience_and_the_issuer_must_both_match(web):
    for claims in ({"aud": "us"}, {"iss": "them"}, {"aud": "x", "iss": "them"}, {"aud": "us", "iss": "the"}):
        assert refused(await web.get("/v1/runs", headers=bearer(token(**claims))))[0] == 401
    assert (await web.get("/v1/runs", headers=bearer(token(aud=["x", "us"], iss="them")))).is_success


@keyed
async def test_streams_stop_when_the_token_expires_and_a_socket_catches_up_after_renewal(web, http, chat):
    brief = token(space="default", exp=int(time.time()) + 3)
    async with socket(http, brief) as ws, events(web, **bearer(brief)) as stream:
        await ws.ask("watch", topic="run/chat")
        await stream.next()
        error = await ws.next()
        assert (error["topic"], error["error"]["code"]) == (None, "unauthorized")
        await chat.update(title="Unseen")
        assert (await stream.next()).items() >= {"event": "ended", "data": error}.items()
        assert await stream.next() is None
        assert (await ws.ask("auth", token=brief))["error"]["code"] == "unauthorized"
        assert (await ws.ask("auth", token=token(space="default")))["type"] == "ready"
        assert kinds(await ws.next()) == ["run_configured"]


async def test_a_socket_must_begin_with_auth_and_soon(http, monkeypatch):
    async with bare_socket(http) as ws:
        assert (await ws.ask("watch", topic="feed"))["error"]["code"] == "unauthorized"
    monkeypatch.setattr(websocket, "AUTH_S", 0.01)
    async with bare_socket(http) as ws:
        assert (await ws.next())["error"]["code"] == "unauthorized"
        await ws.connection.wait_closed()


class Provider:
    """An identity provider with one key."""

    def __init__(self):
        self.key, self.fetches = ec.generate_private_key(ec.SECP256R1()), 0
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.reply = "HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"keys": [{**public, "kid": "one"}]})

    async def serve(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.fetches += 1
        writer.write(self.reply.encode())
        writer.close()

    def headers(self, kid="one", key=None, algorithm="ES256"):
        return bearer(jwt.encode({"sub": "ann", "aud": "us"}, key or self.key, algorithm, {"kid": kid}))


class TestJwks:
    @pytest.fixture
    def provider(self):
        return Provider()

    @pytest.fixture
    async def settings(self, provider):
        async with await asyncio.start_server(provider.serve, "127.0.0.1") as server:
            yield {"jwks_url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "jwt_audience": "us"}

    async def test_only_the_providers_key_is_good_and_it_is_fetched_once(self, web, provider):
        assert (await web.get("/v1/runs", headers=provider.headers())).is_success
        for forged in (
            provider.headers(kid="unknown"),
            provider.headers(key=Provider().key),
            provider.headers(key=SECRET, algorithm="HS256"),
            bearer(jwt.encode({"sub": "ann", "aud": "us"}, None, "none", {"kid": "one"})),
            bearer("garbage"),
        ):
            assert refused(await web.get("/v1/runs", headers=forged)) == (401, "unauthorized")
        assert provider.fetches == 1

    @pytest.mark.parametrize("reply", ["", "500 No\r\n\r\n", "200 OK\r\n\r\n<html>", "200 OK\r\n\r\n{}"])
    async def test_a_broken_provider_is_not_blamed_on_the_token(self, web, provider, reply):
        good, provider.reply = provider.reply, f"HTTP/1.0 {reply}"
        assert refused(await web.get("/v1/runs", headers=provider.headers())) == (503, "unreachable")
        provider.reply = good
        assert (await web.get("/v1/runs", headers=provider.headers())).is_success
