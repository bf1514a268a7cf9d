"""Giving a gateway its hooks, what they are told, what happens when they fail, and cookies' other sites."""

import asyncio
import re
import runpy
import sys
import uuid
from pathlib import Path

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from websockets import InvalidStatus

from runwire import RunwireError
from runwire_broker import Gateway, Identity
from runwire_broker.gateway.auth import hooks
from runwire_broker.gateway.auth.tokens import METRICS_SPACE
from runwire_broker.gateway.hosting import serving
from tests.support.gateway import (
    RUN,
    SECRET,
    ann,
    bare_socket,
    bearer,
    hooked,
    local_token,
    refused,
    socket,
    token,
)
from tests.support.processes import BrokerProcess

GUIDE = (Path(__file__).parents[4] / "docs/access.md").read_text()
APP = "https://app.test"


def example(name):
    return re.search(rf"<!-- file: {name} -->\n```python\n(.*?)```", GUIDE, re.DOTALL)[1]


ACCOUNTS = """
from types import SimpleNamespace as User

USERS = {"s1": User(id=7, team="default", plan="pro"), "s2": User(id=8, team="default", plan="viewer")}

async def user_of(session):
    return USERS.get(session)

async def turns_left(team):
    return 1
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the guide's hooks, as the current one."""
    (tmp_path / "accounts.py").write_text(ACCOUNTS)
    (tmp_path / "my_hooks.py").write_text(example("my_hooks.py"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("accounts", "my_hooks"):
        sys.modules.pop(name, None)


async def test_the_guides_app_signs_in_by_cookie_and_keeps_a_budget(project, broker, client, chat, stage):
    (project / "app.py").write_text(example("app.py").replace("tcp://127.0.0.1:7420", broker.url))
    app = runpy.run_path("app.py")["app"]
    await client.create_run("many", agents=["helper"], auto_turns=51)
    async with (
        app.router.lifespan_context(app),
        serving(app, "127.0.0.1:0") as url,
        httpx.AsyncClient(base_url=f"{url}/runwire", trust_env=False) as web,
    ):

        def send(session, run="chat"):
            body = {"text": "Pay with 4111111111111111"}
            return web.post(f"/v1/runs/{run}/messages", json=body, headers={"cookie": f"sid={session}"})

        replies = [await send("none"), await send("s2"), await send("s1", "many"), await send("s1")]
        assert [reply.status_code for reply in replies] == [401, 403, 403, 200]
        assert replies[2].json()["error"]["message"] == "This month's budget is used."
        async with socket(f"{url}/runwire", additional_headers={"cookie": "sid=s2"}) as ws:
            assert "Pay with [card]" in str(await ws.ask("watch", topic="run/chat"))
    turn = (await stage.turn("Pay with [card]")).turn
    assert (turn.author, turn.claims) == ("7", {"plan": "pro"})


async def test_serve_takes_a_module_of_hooks_and_metrics_still_take_the_keys_tokens(project, monkeypatch):
    monkeypatch.setattr("tests.support.processes.ROOT", project)
    async with (
        BrokerProcess(project / "data", hooks="my_hooks") as broker,
        httpx.AsyncClient(base_url=broker.http_url, trust_env=False) as web,
    ):
        cookie, monitor = {"cookie": "sid=s1"}, bearer(local_token(METRICS_SPACE))
        asked = [
            ("/v1/runs", cookie),
            ("/v1/runs", bearer(local_token())),
            ("/metrics", cookie),
            ("/metrics", monitor),
        ]
        assert [(await web.get(url, headers=each)).status_code for url, each in asked] == [200, 401, 401, 200]


def test_hooks_that_would_not_work_are_refused_at_the_start(project):
    (project / "misspelled.py").write_text("async def identify(c): ...\nasync def authorise(i, a): ...")
    (project / "no_identify.py").write_text("async def authorize(i, a): ...")
    for options, said in [
        ({"identify": ann, "no_auth": True}, "no_auth and the hook `identify`"),
        ({"hooks": "my_hooks", "no_auth": True}, "no_auth and the hook `identify`"),
        ({"hooks": "my_hooks", "identify": ann}, "not both"),
        ({"hooks": "my_hooks.py"}, "should name a module"),
        ({"hooks": "absent"}, "no module 'absent'"),
        ({"hooks": "accounts"}, "has none of"),
        ({"hooks": "misspelled"}, "Did you mean `authorize`"),
        ({"hooks": "no_identify", "http": "0.0.0.0:1"}, "Off loopback"),
        ({"authorize": lambda identity, action: True}, "async def"),
    ]:
        with pytest.raises(RunwireError, match=said):
            Gateway(**options)
    Gateway(hooks="my_hooks", http="0.0.0.0:1")


async def test_identify_is_a_way_in_off_loopback(broker):
    async with (
        Gateway(broker.url, identify=ann) as gateway,
        httpx.AsyncClient(transport=httpx.ASGITransport(gateway)) as web,
    ):
        assert (await web.get(f"{APP}/v1/runs", headers={"origin": APP})).is_success
        # A proxy may have taken this one by HTTPS.
        assert (
            refused(await web.get("http://app.test/v1/runs", headers={"origin": "http://app.test"}))[0] == 403
        )


async def test_identify_gets_tokens_unless_an_issuer_is_set(broker):
    async def identify(connection):
        return Identity(subject=connection.headers.get("authorization", "by cookie"))

    async def space(web, credential):
        async with bare_socket(web.url) as ws:
            return (await ws.ask("auth", token=credential))["space"]

    async with hooked(broker, identify=identify) as web:
        assert await space(web, "own-key") == "Bearer own-key"
    async with hooked(broker, identify=identify, jwt_secret=SECRET) as web:
        assert [await space(web, token("bo")), await space(web, None)] == ["bo", "by cookie"]


@pytest.mark.parametrize("name", ["owner", "run"])
async def test_identify_gets_the_mounts_parameters_and_the_routes_their_own(broker, chat, name):
    actions = []

    async def identify(connection):
        assert list(connection.path_params) == [name]
        return Identity(space=connection.path_params[name], subject="default")

    async def authorize(identity, action):
        actions.append((identity.space, action.run_id, dict(action.fields)))
        return True

    async with (
        Gateway(broker.url, identify=identify, authorize=authorize) as gateway,
        serving(Starlette(routes=[Mount(f"/spaces/{{{name}}}", gateway)]), "127.0.0.1:0") as url,
        httpx.AsyncClient(base_url=f"{url}/spaces", trust_env=False) as web,
    ):
        paths = [f"/default{RUN}", f"/team{RUN}", "/team/v1/agents"]
        assert [(await web.get(path)).status_code for path in paths] == [200, 404, 200]
        async with bare_socket(f"{url}/spaces/team") as ws:
            assert (await ws.ask("auth"))["space"] == "team"
    assert actions == [("default", "chat", {}), ("team", "chat", {}), ("team", None, {})]


async def test_a_space_and_a_subject_may_be_a_databases_ids(broker):
    async def identify(connection):
        return Identity(space=id, subject=id)

    async with hooked(broker, identify=identify) as web:
        for id in (7, uuid.uuid4()):
            async with bare_socket(web.url) as ws:
                assert (await ws.ask("auth"))["space"] == str(id)


@pytest.mark.parametrize("claims", [None, {"plan": "pro"}])
async def test_nobody_steers_the_turn_of_another_person_with_equal_claims(broker, chat, stage, claims):
    async def identify(connection):
        return Identity(space="default", subject=connection.headers["who"], claims=claims)

    async with hooked(broker, identify=identify) as web:
        for text, who in (("Go", "ann"), ("Hers", "ann"), ("His", "bo")):
            await web.post(f"{RUN}/messages", json={"text": text, "mode": "steer"}, headers={"who": who})
    turn = (await stage.turn("Go")).turn
    assert [message.text for message in await turn.take_steering()] == ["Hers"]


async def test_authorize_is_told_the_action_the_run_and_the_fields(broker):
    actions = []

    async def authorize(identity, action):
        actions.append((action.name, action.run_id, dict(action.fields)))
        return True

    async with hooked(broker, identify=ann, authorize=authorize) as web:
        new = {"id": "chat", "agents": ["a"], "auto_turns": 9}
        await web.post("/v1/runs", json=new)
        await web.post(f"{RUN}/messages", json={"text": "Hi", "mode": "queue"})
        await web.delete(f"{RUN}/messages/m")
        await web.get("/v1/workspaces/desk")
        assert refused(await web.post(f"{RUN}/append", json={"messages": []}))[0] == 403
    assert actions == [
        ("create", "chat", new),
        ("read", "chat", {}),
        ("send", "chat", {"mode": "queue"}),
        ("delete", "chat", {"id": "m"}),
        ("read", None, {"workspace": "desk"}),
    ]


async def test_a_hook_that_fails_refuses_and_leaks_nothing(broker, chat, caplog, monkeypatch):
    released = asyncio.Event()

    async def raises(*arguments):
        raise ValueError("Private")

    async def cancels(*arguments):
        raise asyncio.CancelledError

    async def hangs(*arguments):
        try:
            await released.wait()
        except asyncio.CancelledError:
            await released.wait()
        return True

    async def forgets_await(*arguments):
        return raises()

    async def spoils(identity, send):
        send.text = None

    def gives(value):
        async def hook(*arguments):
            return value

        return hook

    faults = [(name, hook) for name in hooks.Hooks._fields for hook in (raises, cancels, forgets_await)]
    faults += [("before_send", spoils), ("before_send", gives(False)), ("identify", gives("Private"))]
    for fields in (
        {},
        {"space": None, "subject": "bo"},
        {"subject": "default"},
        {"subject": METRICS_SPACE},
        {"space": "a", "can": "read"},
    ):
        faults.append(("identify", gives(Identity(**fields))))
    current = {}

    def as_hook(name, usual):
        async def hook(*arguments):
            return await current.get(name, usual)(*arguments)

        return hook

    usual = {"identify": ann, "authorize": gives(True), "before_send": gives(None)}
    async with hooked(broker, **{name: as_hook(name, hook) for name, hook in usual.items()}) as web:
        for name, hook in [*faults, ("identify", hangs)]:
            if hook is hangs:
                monkeypatch.setattr(hooks, "HOOK_S", 0.01)
            current = {name: hook}
            response = await web.post(f"{RUN}/messages", json={"text": "Private"})
            assert refused(response) == (403, "forbidden") and "could not check" in response.text
        released.set()
        monkeypatch.undo()
        assert not (await chat.state()).messages
        current = {}
        assert (await web.post(f"{RUN}/messages", json={"text": "Hi"})).is_success
    assert "Private" not in caplog.text and re.search(r"ValueError at .*test_hooks.py:\d+", caplog.text)


async def test_a_cookie_counts_for_no_request_from_another_site(broker):
    async with hooked(broker, identify=ann, allowed_origins=[APP]) as web:
        other_scheme = web.url.replace("http:", "https:")
        for headers in [
            {"origin": "https://evil.test"},
            {"origin": "null"},
            {"origin": other_scheme},
            {"origin": web.url, "x-forwarded-proto": "https"},
            {"sec-fetch-site": "cross-site"},
            {"sec-fetch-site": "same-site"},
            {"referer": "https://evil.test/page"},
        ]:
            assert refused(await web.get("/v1/runs", headers=headers)) == (403, "forbidden"), headers
            try:
                async with bare_socket(web.url, additional_headers=headers) as ws:
                    assert (await ws.ask("auth"))["error"]["code"] == "forbidden"
            except InvalidStatus as refusal:
                assert refusal.response.status_code == 403
        for headers in [
            {"origin": web.url, "sec-fetch-site": "same-origin"},
            {"origin": other_scheme, "x-forwarded-proto": "https"},
            {"referer": f"{web.url}/page"},
            {"origin": APP, "sec-fetch-site": "cross-site"},
        ]:
            response = await web.get("/v1/runs", headers=headers)
            assert response.is_success, headers
        assert response.headers["access-control-allow-credentials"] == "true"
        assert (
            await web.get("/", headers={"sec-fetch-site": "cross-site"})
        ).is_success  # a link to the console
