"""Streams and large bodies through nginx: with the example's settings, and with none."""

import base64
import json

import httpx
import pytest
import websockets

from runwire_protocol.limits import Limits
from tests.support.gateway import bearer, local_token, refused
from tests.support.nginx import BARE, EXAMPLE

pytestmark = pytest.mark.needs("nginx")

READ_TIMEOUT_S = 3
FAR_AWAY = "set_real_ip_from 127.0.0.1; real_ip_header X-Test-From; "
"""nginx then takes that header for the address of its client."""


@pytest.fixture
async def web(proxy):
    async with httpx.AsyncClient(
        base_url=proxy, headers=bearer(local_token()), timeout=None, trust_env=False
    ) as web:
        (await web.post("/v1/runs", json={"id": "chat-1", "agents": ["helper"]})).raise_for_status()
        yield web


async def line_with(text, lines):
    async for line in lines:
        if text in line:
            return line
    pytest.fail(f"The stream ended before {text!r}.")


@pytest.mark.parametrize("site", [BARE, EXAMPLE], ids=["bare", "example"])
async def test_each_delta_arrives_before_the_next_is_written(web, puppet):
    async with web.stream("GET", "/v1/runs/chat-1/events") as response:
        lines = response.aiter_lines()
        await line_with("resynced", lines)
        await web.post("/v1/runs/chat-1/messages", json={"text": "Count"})
        turn = await puppet.turn()
        for number in range(20):
            await turn.write(f"<{number}>")
            await line_with(f"<{number}>", lines)


@pytest.mark.parametrize(
    "site", [BARE.replace("proxy_pass", f"proxy_read_timeout {READ_TIMEOUT_S}s; proxy_pass")], ids=["bare"]
)
async def test_a_quiet_turn_outlasts_the_read_timeout(web, puppet):
    sent = (await web.post("/v1/runs/chat-1/messages", json={"text": "Think"})).json()
    turn = await puppet.turn()
    async with web.stream("GET", "/v1/runs/chat-1/events") as response:
        # A request that gets no beats starts later, and nginx gives it up: the timeout has passed.
        assert (await web.get(f"/v1/runs/chat-1/messages/{sent['id']}/result")).status_code == 504
        await turn.finish("At last")
        await line_with("At last", response.aiter_lines())


async def test_the_example_carries_a_websocket_under_its_public_name(web, puppet, front, origin):
    address = origin.replace("http", "ws") + "/v1/ws"
    async with websockets.connect(address, origin=origin, host="127.0.0.1", port=front, proxy=None) as socket:
        await socket.send(json.dumps({"type": "auth", "token": local_token()}))
        await socket.send(json.dumps({"type": "watch", "topic": "run/chat-1"}))
        await web.post("/v1/runs/chat-1/messages", json={"text": "Hello"})
        await (await puppet.turn()).write("Through the proxy")
        await line_with("Through the proxy", socket)


async def test_the_example_lets_a_file_near_the_brokers_limit_through(web, puppet):
    data = bytes(Limits().max_message_bytes - 4096)
    file = {"type": "file", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    response = await web.post("/v1/runs/chat-1/messages", json={"text": "Look", "files": [file]})
    assert response.status_code == 200, response.text
    assert (await puppet.turn()).turn.files[0].data == data


@pytest.mark.parametrize("site", [BARE, EXAMPLE], ids=["bare", "example"])
async def test_a_proxy_lets_no_stranger_into_a_gateway_that_was_given_no_secret(web):
    del web.headers["authorization"]
    assert refused(await web.get("/v1/runs")) == (401, "unauthorized")


@pytest.mark.settings(no_auth=True)
@pytest.mark.parametrize(
    "site", [EXAMPLE.replace("    location / {", "    " + FAR_AWAY + "location / {")], ids=["example"]
)
async def test_the_example_tells_a_gateway_with_no_auth_that_a_caller_is_from_elsewhere(web):
    assert refused(await web.get("/v1/runs", headers={"x-test-from": "203.0.113.7"})) == (403, "forbidden")
