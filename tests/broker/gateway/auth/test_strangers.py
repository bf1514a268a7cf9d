"""A caller with no credentials, at every door, under each way of configuring."""

import asyncio
import re
from contextlib import closing, suppress

import httpx
import pytest
import zmq
import zmq.asyncio
from websockets import InvalidStatus

import runwire
from runwire.config.addresses import Address, parse_url
from runwire.config.keys import Keys
from runwire.config.local_key import keys_of
from runwire_broker import Gateway
from runwire_protocol import commands, wire
from tests.support.frames import envelope
from tests.support.gateway import SECRET, bare_socket, refused
from tests.support.keys import Keyring
from tests.support.processes import BrokerProcess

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
