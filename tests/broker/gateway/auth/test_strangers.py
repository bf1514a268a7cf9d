"""A caller with no credentials, at every door, under each way of configuring, and one with too few."""

import asyncio
import re
from contextlib import closing, suppress
from typing import get_args

import httpx
import pytest
import zmq
import zmq.asyncio
from websockets import InvalidStatus

import runwire
from runwire.config.addresses import Address, parse_url
from runwire.config.keys import Keys
from runwire.config.local_key import keys_of
from runwire_broker import Gateway, Identity, Refused
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.auth.identity import ActionName
from runwire_protocol import commands, wire
from runwire_protocol.topics import TOPIC_KINDS
from tests.support.frames import envelope
from tests.support.gateway import SECRET, ann, bare_socket, bearer, example, hooked, refused, token
from tests.support.keys import Keyring
from tests.support.processes import BrokerProcess
from tests.support.stage import until

FOR_ANYONE = {"/", "/console", "/client", "/healthz", "/readyz", "/openapi.json"}
OUTSIDE_THE_DOCUMENT = {"/metrics", "/v1/files", "/v1/ws"}
CREATE = wire.frame([envelope(1, commands.CreateRun("intruder", ("helper",)), "id")])
PROXIED = {"x-forwarded-for": "203.0.113.7"}

WAYS = {
    "nothing": {},
    "an empty secret": {"RUNWIRE_JWT_SECRET": "", "RUNWIRE_NO_AUTH": "", "RUNWIRE_KEY": ""},
    "an empty provider": {"RUNWIRE_JWKS_URL": "", "RUNWIRE_JWT_AUDIENCE": "us", "RUNWIRE_JWT_ISSUER": "them"},
    "a secret": {"RUNWIRE_JWT_SECRET": SECRET},
    "a provider": {
        "RUNWIRE_JWKS_URL": "http://127.0.0.1:1",
        "RUNWIRE_JWT_AUDIENCE": "us",
        "RUNWIRE_JWT_ISSUER": "them",
    },
    "key files": {},
    "no_auth behind a proxy": {"RUNWIRE_NO_AUTH": "true"},
}


@pytest.mark.parametrize("way", WAYS)
async def test_only_the_health_checks_the_document_and_the_consoles_files_answer(way, tmp_path, monkeypatch):
    for name, value in WAYS[way].items():
        monkeypatch.setenv(name, value)
    ring, has_files = Keyring(tmp_path), way == "key files"
    async with (
        BrokerProcess(tmp_path / "data", **(ring.settings() if has_files else {})) as broker,
        runwire.connect(ring.url(broker.url, "listed" if has_files else None)) as owner,
    ):
        run = await owner.create_run("chat", agents=["helper"])
        before = await run.state()
        await knock_on_the_gateway(broker.http_url, PROXIED if "proxy" in way else {})
        server = keys_of(parse_url(owner._subscriptions.connection.url)[1]).server
        for kind, url in ((zmq.DEALER, broker.url), (zmq.SUB, broker.events)):
            for options in ({}, Keys.new(server).options):
                await knock_with_zeromq(kind, url, options)
            await knock_as_a_web_page(url)
        assert ([run.id for run in await owner.list_runs()], await run.state()) == (["chat"], before)


async def knock_on_the_gateway(http, headers):
    async with httpx.AsyncClient(base_url=http, timeout=None, trust_env=False) as web:
        paths = (await web.get("/openapi.json")).json()["paths"]
        assert {route.path for route in Gateway()._app.routes} == {*paths, *FOR_ANYONE, *OUTSIDE_THE_DOCUMENT}
        for path in FOR_ANYONE:
            assert (await web.get(re.sub("/client|/console", r"\g<0>/x", path))).status_code in (200, 404)
        for path, methods in {**paths, "/metrics": ["get"]}.items():
            for method in methods:
                response = await web.request(method, re.sub(r"{\w+}", "chat", path), headers=headers, json={})
                assert refused(response)[0] == (403 if headers else 401), (method, path)
    try:
        async with bare_socket(http, additional_headers=headers) as ws:
            assert (await ws.ask("auth"))["error"]["code"] == "unauthorized"
            await ws.connection.wait_closed()
    except InvalidStatus as refusal:
        assert headers and refusal.response.status_code == 403


def doors(of, action, names):
    return dict.fromkeys(names.split(), (of, action))


DOORS = {
    **doors("space", "read", "list_agents list_runs search feed"),
    **doors("new run", "create", "create_run"),
    **doors("run", "read", "get_run why stats history get_message list_versions list_versions_at_end run"),
    **doors("run", "read", "get_result export follow_run ai_sdk_resume ai_sdk_messages ag_ui_connect"),
    **doors("run", "create", "fork"),
    **doors("run", "send", "send select_version regenerate add_context edit_pending recall warm"),
    **doors("run", "answer", "answer forget_approval claim_call finish_call ai_sdk_send ag_ui_run"),
    **doors("run", "stop", "stop"),
    **doors("run", "annotate", "annotate"),
    **doors("run", "manage", "update_run set_agents mute unmute"),
    **doors("run", "append", "append"),
    **doors("run", "delete", "delete_run delete_message"),
    **doors("workspace", "read", "get_workspace save_layout close_tab resolve_tab unbind_tab mark_read"),
    **doors("workspace", "read", "workspace"),
    **doors("tab's run", "read", "open_tab bind_tab"),
    **doors("tab's run", "send", "send_to_tab"),
}
"""What each route and each kind of topic is about, and the action that its example asks for."""
TOPICS = {"run": "run/chat", "workspace": "workspace/desk", "feed": "feed"}
STATUSES = {"unauthorized": 401, "forbidden": 403, "not_found": 404}
EVERYTHING = get_args(ActionName)


async def nobody(*_):
    return None


async def broken(*_):
    raise runwire.RunwireError("not_found", "Private")


async def says_no(*_):
    raise Refused("No.")


async def only_shared(identity, action):
    return action.root_id == "shared" or (action.run_id is None and action.name == "read")


async def guest(connection):
    return Identity(space="default", runs={"shared": EVERYTHING})


def narrow(**claim):
    return {"jwt_secret": SECRET}, token(space="default", runwire=claim)


def as_guest(of, action):
    return {"space": 200, "run": 404}.get(of, 403)


CALLERS = {
    "can nothing": (*narrow(can=[]), lambda of, action: 403),
    "can read": (*narrow(can=["read"]), lambda of, action: 200 if action == "read" else 403),
    "has another run": (*narrow(runs={"shared": EVERYTHING}), as_guest),
    "reads this run": (
        *narrow(runs={"chat": ["read"], "shared": EVERYTHING}),
        lambda of, action: 200 if action == "read" and of in ("space", "run") else 403,
    ),
    "identified as a guest": ({"identify": guest}, None, as_guest),
    "not identified": ({"identify": nobody}, None, lambda of, action: 401),
    "identify breaks": ({"identify": broken}, None, lambda of, action: 403),
    "authorize says false": ({"identify": ann, "authorize": nobody}, None, lambda of, action: 403),
    "authorize refuses": ({"identify": ann, "authorize": says_no}, None, lambda of, action: 403),
    "authorize breaks": ({"identify": ann, "authorize": broken}, None, lambda of, action: 403),
    "authorized for another run": (
        {"identify": ann, "authorize": only_shared},
        None,
        lambda of, action: 200 if of in ("space", "workspace") else 403,
    ),
}
"""For each caller: its gateway's options, its token, and the status that it gets at a door."""


@pytest.mark.parametrize("caller", CALLERS)
async def test_a_caller_gets_through_only_its_own_doors(caller, broker, client, chat, world):
    options, credential, expected = CALLERS[caller]
    await chat.update(title="Private title")
    await world.played.turn.spawn("nobody", "Private task", name="Private", background=True)
    await until(chat, lambda state: state.live_below)
    await client.create_run("shared", agents=["helper"], title="Not private")
    before = await chat.state(), await client.list_runs()
    routes = {route.handler.__name__: route for route in ROUTES}
    seen = {}

    async with hooked(broker, **options) as web:
        web.headers.update(bearer(credential) if credential else {})
        paths = (await web.get("/openapi.json")).json()["paths"].values()
        names = [operation["operationId"] for methods in paths for operation in methods.values()]
        assert sorted(DOORS) == sorted([*names, *TOPIC_KINDS]), (
            "Say in DOORS what a new route or topic is about"
        )
        for name in [*TOPICS, *names]:
            tab = await client.workspace("desk").open_tab("one", run=chat)
            if name in TOPICS:
                status, seen[name] = await watch(web.url, credential, TOPICS[name])
            else:
                async with web.stream(**example(routes[name], world.names)) as response:
                    is_stream = "text/event-stream" in response.headers.get("content-type", "")
                    seen[name] = "" if is_stream else (await response.aread()).decode()
                    status = 200 if response.is_success else response.status_code
            assert status == expected(*DOORS[name]), name
            assert status == 200 or (await tab.resolve()).outcome == "bound", name
        assert (await web.get("/metrics")).status_code in (401, 403)
        child = await web.get("/v1/runs/chat~1")

    assert child.status_code == expected("run", "read")
    assert (await chat.state(), await client.list_runs()) == before
    for name, text in seen.items():
        if expected("run", "read") != 200:
            assert "Private" not in text and (DOORS[name][0] == "run" or "chat" not in text), name
        if name in ("list_runs", "search", "feed") and expected("space", "read") == 200:
            assert "Not private" in text and ("chat~1" in text) == (child.status_code == 200), name


async def watch(http, credential, topic):
    """A topic's first step or its refusal, with the status that a route would have."""
    async with bare_socket(http) as ws:
        item = await ws.ask("auth", token=credential)
        if item["type"] == "ready":
            item = await ws.ask("watch", topic=topic)
    return STATUSES[item["error"]["code"]] if "error" in item else 200, str(item)


async def knock_with_zeromq(kind, url, options):
    with zmq.asyncio.Context() as context, context.socket(kind) as socket:
        for name, value in {"linger": 0, **options}.items():
            setattr(socket, name, value)
        with socket.get_monitor_socket(zmq.Event.HANDSHAKE_SUCCEEDED | zmq.Event.DISCONNECTED) as monitor:
            socket.connect(url)
            socket.subscribe(wire.SUBSCRIPTION_PROBE) if kind == zmq.SUB else await socket.send(CREATE)
            event, _ = await monitor.recv_multipart()
            socket.disable_monitor()
        assert int.from_bytes(event[:2], "little") == zmq.Event.DISCONNECTED


async def knock_as_a_web_page(url):
    """To ZMTP 1.0, the `P` of a POST is the length of an identity, and frames follow that."""
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n".ljust(1 + ord("P"))
    reader, writer = await asyncio.open_connection(*Address.parse(url))
    with closing(writer):
        writer.write(head + bytes([len(CREATE) + 1, 0]) + CREATE)
        with suppress(ConnectionResetError):
            assert len(await reader.read()) <= 10  # ZeroMQ's signature, and then it hangs up


@pytest.mark.parametrize(
    "header",
    [
        "host: app.test",
        "x-forwarded-for: 127.0.0.1, 203.0.113.7",
        "x-forwarded-for: unknown",
        "x-forwarded-host: app.test",
        "x-forwarded-server: proxy.test",
        "x-real-ip: 2001:db8::1",
        'forwarded: for=127.0.0.1, For="[2001:db8::1]:4711"',
        "forwarded: for=127.0.0.1;host=app.test",
    ],
)
@pytest.mark.settings(allowed_origins=["https://app.test"])
async def test_no_auth_refuses_what_has_been_off_this_machine(web, header):
    assert refused(await web.get("/v1/runs", headers=[tuple(header.split(": "))])) == (403, "forbidden")


async def test_no_auth_serves_a_development_proxy_on_this_machine(web):
    headers = {
        "x-forwarded-for": "::1, ::ffff:127.0.0.1",
        "x-forwarded-host": "localhost:5173",
        "x-forwarded-proto": "http",
        "x-forwarded-port": "5173",
        "forwarded": 'for="[::1]:4711";proto=http;host=localhost',
    }
    assert (await web.get("/v1/runs", headers=headers)).is_success
