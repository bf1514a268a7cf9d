"""Calling a gateway: tokens, its two streams, and an example request for any route of its table."""

import json
import re
import time
from contextlib import asynccontextmanager

import httpx
import jwt
import msgspec
import pytest
import websockets

from runwire.config.local_key import keys_of
from runwire_broker import Gateway, Identity
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.auth.tokens import Issuer
from runwire_broker.gateway.hosting import hosting

SECRET = "s" * 64
keyed = pytest.mark.settings(jwt_secret=SECRET)

RUN, DESK = "/v1/runs/chat", "/v1/workspaces/desk"
TAB = f"{DESK}/tabs/one"
QUERIES = {"/v1/search": "?text=Private"}
FIELDS = {
    "agents": ["helper"],
    "auto_turns": 0,
    "messages": [{"id": "second~answer", "role": "assistant", "parts": []}],
    "run_id": "chat",
    "tabs": [{"id": "one", "run_id": "chat"}],
    "text": "Changed",
}


def token(sub="ann", key=SECRET, **claims):
    """It lasts a day, because some are made when the tests are collected."""
    return jwt.encode({"sub": sub, "exp": time.time() + 86_400, **claims}, key)


def local_token(space="default"):
    return Issuer.of_keys(keys_of(None)).issue(None, space=space)


def bearer(token):
    return {"authorization": f"Bearer {token}"}


async def ann(connection):
    """An `identify` hook for which everyone is ann."""
    return Identity(space="default", subject="ann")


@asynccontextmanager
async def hooked(broker, **options):
    """An HTTP client of a gateway with these hooks and settings. Its `url` is the gateway's."""
    async with (
        hosting(Gateway(broker.url, **options), "127.0.0.1:0") as url,
        httpx.AsyncClient(base_url=url, timeout=None, verify=False, trust_env=False) as web,
    ):
        web.url = url
        yield web


def name_of(route):
    return f"{route.method} {route.path}"


def each_route(wanted=lambda route: True):
    return pytest.mark.parametrize("route", list(filter(wanted, ROUTES)), ids=name_of)


def has_body(route):
    return route.takes and route.method != "GET"


def example(route, names):
    """The arguments of httpx's `request`. `names` says what follows a word of the path, such as `runs`."""
    path = re.sub(r"^(/[\w-]+)/{agent}", r"\1/other", route.path)
    url = re.sub(r"([^/]+)/{\w+}", lambda found: f"{found[1]}/{names.get(found[1], 'chat')}", path)
    fields = msgspec.structs.fields(route.takes) if has_body(route) else ()
    body = {f.encode_name: FIELDS.get(f.name, "chat") for f in fields if f.required or f.name in FIELDS}
    return {
        "method": route.method,
        "url": url + QUERIES.get(route.path, ""),
        "json": body if fields else None,
    }


def refused(response):
    """The status and code of a reply that must be the error object."""
    assert response.headers.get("content-type") == "application/json", response.text
    error = response.json()["error"]
    assert error["message"]
    return response.status_code, error["code"]


class Events:
    """An SSE stream. Each event is a dict of its fields, with `data` decoded."""

    def __init__(self, response):
        self.response, self._lines = response, response.aiter_lines()

    async def any(self):
        """The next event, or None at the end."""
        event = {}
        async for line in self._lines:
            if not line:
                return {**event, "data": json.loads(event["data"])}
            event.update([line.split(": ", 1)])
        return None

    async def next(self):
        while (event := await self.any()) and event.get("event") == "beat":
            pass
        return event


@asynccontextmanager
async def events(web, run=RUN, **headers):
    async with web.stream("GET", f"{run}/events", headers=headers) as response:
        assert response.status_code == 200
        yield Events(response)


class Socket:
    def __init__(self, connection):
        self.connection, self._heard = connection, []

    async def say(self, type, **fields):
        await self.connection.send(json.dumps({"type": type, **fields}))

    async def any(self):
        while not self._heard:
            self._heard = json.loads(await self.connection.recv())
        return self._heard.pop(0)

    async def next(self):
        while (item := await self.any())["type"] == "beat":
            pass
        return item

    async def ask(self, type, **fields):
        await self.say(type, **fields)
        return await self.next()

    async def beat(self, live=True):
        while (item := await self.any())["type"] != "beat" or item["live"] != live:
            pass
        return item

    async def sync(self, topic):
        """All that comes before the answer to a sync."""
        await self.say("sync", topic=topic, id=1)
        items = []
        while (item := await self.next()) != {"type": "synced", "topic": topic, "id": 1}:
            items.append(item)
        return items


@asynccontextmanager
async def bare_socket(http, **options):
    async with websockets.connect(f"ws{http[4:]}/v1/ws", proxy=None, max_size=None, **options) as connection:
        yield Socket(connection)


@asynccontextmanager
async def socket(http, token=None, **options):
    async with bare_socket(http, **options) as socket:
        assert (await socket.ask("auth", token=token))["type"] == "ready"
        yield socket


def kinds(*steps):
    return [event["type"] for step in steps for event in step["events"]]
