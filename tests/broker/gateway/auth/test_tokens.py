import json
import math
import time

import jwt
import pytest

from runwire_broker.gateway.routes import websocket
from tests.support.gateway import (
    SECRET,
    bare_socket,
    bearer,
    events,
    keyed,
    kinds,
    local_token,
    refused,
    socket,
    token,
)


def signed(**claims):
    """PyJWT's `encode` would refuse some of these."""
    return jwt.api_jws.encode(json.dumps({"exp": 2**33, **claims}).encode(), SECRET)


BAD = {
    "none": None,
    "garbage": "a.b.c",
    "other key": token(key="x" * 64),
    "alg none": jwt.encode({"sub": "ann"}, None, "none"),
    "expired": signed(sub="ann", exp=1),
    "just expired": signed(sub="ann", exp=int(time.time())),
    "in milliseconds": signed(sub="ann", exp=int(time.time() * 1000)),
    "not yet valid": signed(sub="ann", nbf=2**40),
    "someone's audience": signed(sub="ann", aud="elsewhere"),
    "nobody": signed(),
    "good for ever": jwt.encode({"sub": "ann"}, SECRET),
    "not an object": jwt.api_jws.encode(b"[]", SECRET),
    **{
        f"{claim} {value!r:.20}": signed(**{"sub": "ann", claim: value})
        for claim, values in {
            "sub": [5, "", "x" * 300, "a\x1fb", "\ud800", "default", "runwire:metrics"],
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


@keyed
async def test_an_issuers_clock_may_be_a_minute_ahead(web):
    for ahead_s, status in ((2, 200), (59, 200), (600, 401)):
        now = int(time.time()) + ahead_s
        assert (await web.get("/v1/runs", headers=bearer(token(iat=now, nbf=now)))).status_code == status


@pytest.mark.settings(allowed_origins=["https://app.test"], allowed_headers=["X-Tenant"])
async def test_a_preflight_may_name_tracing_headers_and_allowed_headers(web):
    asking = {"origin": "https://app.test", "access-control-request-method": "POST"}
    for names, status in [
        ("sentry-trace,baggage,traceparent,tracestate,user-agent", 200),
        ("x-tenant", 200),
        ("x", 400),
    ]:
        response = await web.options("/v1/runs", headers={**asking, "access-control-request-headers": names})
        assert response.status_code == status


@keyed
async def test_a_refusal_says_how_to_get_the_right_token(web):
    for path, authorization, advice in [
        ("/v1/runs", "", "--space default"),
        ("/metrics", "", "--space runwire:metrics"),
        ("/v1/runs", "Bearer TOKEN", "not a well-formed JWT"),
        ("/v1/runs", f"Bearer {local_token()}", "the same `key` or `jwt_secret`"),
    ]:
        response = await web.get(path, headers={"authorization": authorization})
        assert advice in response.json()["error"]["message"]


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


@pytest.mark.settings(jwt_secret=SECRET, jwt_space_claim="org")
async def test_a_named_claim_is_the_space_and_every_token_must_have_it(web, client):
    await client.space("acme").create_run("theirs", agents=["helper"])
    listed = await web.get("/v1/runs", headers=bearer(token(org="acme", space="other")))
    assert [run["id"] for run in listed.json()] == ["theirs"]
    without = await web.get("/v1/runs", headers=bearer(token("acme", space="acme")))
    assert refused(without) == (401, "unauthorized") and "`org`" in without.text


@keyed
async def test_beside_a_secret_the_local_key_opens_only_the_metrics(web):
    assert refused(await web.get("/v1/runs", headers=bearer(local_token())))[0] == 401
    assert refused(await web.get("/metrics", headers=bearer(local_token())))[0] == 403
    assert (await web.get("/metrics", headers=bearer(local_token("runwire:metrics")))).is_success
