"""The token that tells an agent's server who calls, and the lines of the docs that verify it."""

import re
from types import SimpleNamespace

import httpx
import jwt
import pytest

import runwire
from runwire.adapters import ag_ui, ai_sdk
from tests.client.adapters.conversation import failure
from tests.support.needs import ROOT
from tests.web.client.conftest import js  # noqa: F401

SECRET = "5f1d0c7a9b3e48a2b6c4d8e0f2a1b3c5"
HOW_TO = (ROOT / "docs/how-to/ai-sdk-agent.md").read_text()
URL = "http://127.0.0.1:1"


def example(language):
    return re.search(f"```{language}\n(.*?)```", HOW_TO, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("CALLER_TOKEN_SECRET", SECRET)


@pytest.fixture
def headers_from(model, worker, serve, client):
    async def headers_from(adapter, **options):
        model.play((401, "No"))
        adapter.offer(worker, model.url, **options)
        await serve(worker)
        run = await client.create_run(id="chat", agents=["assistant"])
        await failure(run, author="ann", claims={"plan": "pro"})
        return dict(line.split(": ", 1) for line in model.heads[0].splitlines()[1:-1])

    return headers_from


@pytest.mark.settings(jwt_secret=SECRET, jwt_audience="shop-chat")
@pytest.mark.parametrize("adapter", [ai_sdk, ag_ui])
async def test_the_server_learns_who_calls_from_a_token_that_no_gateway_takes(
    adapter, headers_from, http, monkeypatch
):
    monkeypatch.setenv("AI_SDK_API_KEY", "key")
    monkeypatch.setenv("AG_UI_API_KEY", "key")
    headers = await headers_from(adapter, caller_audience="shop-chat")
    assert headers["Authorization"] == "Bearer key"
    exec(example("python"), docs := {})
    caller = docs["caller_of"](SimpleNamespace(headers=headers))
    assert caller.pop("run_key")
    assert caller == {"space": "default", "run": "chat", "author": "ann", "claims": {"plan": "pro"}}
    with pytest.raises(jwt.InvalidTokenError):
        docs["caller_of"](SimpleNamespace(headers={}))

    async with httpx.AsyncClient(trust_env=False, verify=False) as web:
        replayed = {"Authorization": f"Bearer {headers['Runwire-Caller']}"}
        assert (await web.get(f"{http}/v1/runs", headers=replayed)).status_code == 401


@pytest.mark.parametrize("adapter", [ai_sdk, ag_ui])
async def test_a_server_is_told_nothing_unless_that_is_asked_for(adapter, headers_from):
    assert "Runwire-Caller" not in await headers_from(adapter)


@pytest.mark.needs("node")
async def test_the_npm_package_takes_only_a_live_token_for_its_own_audience(headers_from, model, js):  # noqa: F811
    token = (await headers_from(ai_sdk, caller_audience="shop-chat"))["Runwire-Caller"]
    claims = jwt.decode(token, options={"verify_signature": False})
    others = [
        "",
        "a.b.c",
        jwt.encode(claims, SECRET[::-1]),
        jwt.encode(claims, None, "none"),
        jwt.encode(claims | {"aud": "other"}, SECRET),
        jwt.encode(claims | {"exp": claims["exp"] - 301}, SECRET),
        jwt.encode({"aud": "shop-chat", "runwire": claims["runwire"]}, SECRET),
        jwt.encode(claims | {"sub": "ann", "runwire": {"can": ["read"]}}, SECRET),
    ]
    server = (ROOT / "clients/runwire_web/client/server.js").as_uri()
    caller, statuses = await js(
        """
        const { POST } = await import(`data:text/javascript,${encodeURIComponent(route)}`);
        answer = (request, caller) => caller;
        const post = (token) => POST(new Request(url, { headers: token ? { "Runwire-Caller": token } : {} }));
        const { verifyCaller } = await import(server);
        const ofNode = { headers: { "runwire-caller": token } };
        assert.deepEqual(await verifyCaller(ofNode, { secret, audience: "shop-chat" }), await post(token));
        await assert.rejects(verifyCaller(ofNode, { secret }), /audience/);
        await assert.rejects(verifyCaller(ofNode, { secret: "", audience: "shop-chat" }), /secret/);
        return [await post(token), await Promise.all(others.map(async (each) => (await post(each)).status))];
        """,
        route=example("js").replace("runwire/server", server),
        server=server,
        url=URL,
        secret=SECRET,
        token=token,
        others=others,
    )
    key = model.requests[0]["id"]
    assert caller == {
        "space": "default",
        "run": "chat",
        "runKey": key,
        "author": "ann",
        "claims": {"plan": "pro"},
    }
    assert statuses == [401] * len(others)


@pytest.mark.parametrize(
    ("variable", "value", "says"),
    [
        ("CALLER_TOKEN_SECRET", " ", "needs a secret"),
        ("CALLER_TOKEN_SECRET", SECRET[:31], "easy to guess"),
        ("CALLER_TOKEN_SECRET", "ab" * 32, "easy to guess"),
        ("RUNWIRE_JWT_SECRET", SECRET, "must differ"),
        ("RUNWIRE_CONFIG", "runwire.toml", "must differ"),
        ("AI_SDK_API_KEY", SECRET, "must differ"),
    ],
)
def test_a_secret_that_is_weak_or_has_another_use_is_refused(variable, value, says, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runwire.toml").write_text(f'jwt_secret = "{SECRET}"')
    monkeypatch.setenv(variable, value)
    with pytest.raises(runwire.RunwireError, match=says):
        ai_sdk.offer(runwire.Worker(), URL, caller_audience="shop-chat")
