"""The backends that are compared. Each is a broker with an ASGI process in front of it."""

import sys
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from benchmarks.gateway.audience import EventStream, Viewer, WebSocket
from benchmarks.processes import broker_process, peer_process, started
from benchmarks.systems import System
from benchmarks.systems.redis import Redis
from benchmarks.systems.runwire import Runwire
from runwire_cli.harness.processes import read_line, running_runwire

JOINS_PER_S = 240
"""A join is two requests, and by default a space may make 500 in a second."""

Reader = Callable[[Any], str]
"""It gives the text that an item of one viewer's stream adds."""


class Servers(NamedTuple):
    broker: Process
    address: str
    asgi: Process
    url: str


class Backend(Protocol):
    system: System
    """What the producer writes with."""

    def serve(self, folder: Path) -> AbstractAsyncContextManager[Servers]: ...

    def join(self, url: str, run: int) -> Viewer:
        """A viewer that will get all that is written to the run from now on."""


class Gateway:
    system: System = Runwire()

    def __init__(self) -> None:
        self._next_join = 0.0

    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[Servers]:
        async with broker_process(folder) as (broker, address):
            flags = ("--url", address, "--http", "127.0.0.1:0", "--no-auth", "--log-level", "warning")
            async with running_runwire("gateway", *flags) as (asgi, fields):
                yield Servers(broker, address, asgi, fields["http"])

    def join(self, url: str, run: int) -> Viewer:
        time.sleep(max(0, self._next_join - time.monotonic()))
        self._next_join = time.monotonic() + 1 / JOINS_PER_S
        return self._open(url, run)

    def _open(self, url: str, run: int) -> Viewer:
        socket = WebSocket(f"{url}/v1/ws")
        socket.ask({"type": "auth"}, "ready")
        socket.ask({"type": "watch", "topic": f"run/{run}"}, "step")
        return socket.viewer(_native())


class Route(Gateway):
    """The same gateway, read through one of its SSE routes."""

    def __init__(self, path: str, reader: Callable[[], Reader]) -> None:
        super().__init__()
        self._path, self._reader = path, reader

    def _open(self, url: str, run: int) -> Viewer:
        return EventStream(url + self._path.format(run=run)).viewer(self._reader())


def _native() -> Reader:
    shown = 0

    def text_of(item: Any) -> str:
        nonlocal shown
        text = ""
        for event in item.get("events", ()):
            if event["type"] == "text_appended":
                text += event["text"]
            elif event["type"] == "resynced":
                answers = (m["text"] for m in event["state"]["messages"] if m["role"] == "assistant")
                text = "".join(answers)[shown:]
        shown += len(text)
        return text

    return text_of


def _deltas(kind: str) -> Reader:
    return lambda event: event["delta"] if event["type"] == kind else ""


class _PubSub(Redis):
    def command(self, run: int, text: str) -> tuple[object, ...]:
        topic = f"run/{run}"
        return "PUBLISH", topic, msgspec.json.encode({"type": "text", "topic": topic, "text": text})


class RedisRelay:
    system: System = _PubSub(joined=True, appendfsync="no")

    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[Servers]:
        flags = ("--bind", "127.0.0.1", "--port", "{port}", "--dir", folder, "--save", "")
        async with peer_process("redis-server", *flags) as (redis, port):
            address = f"redis://127.0.0.1:{port}"
            async with started(sys.executable, "-m", "benchmarks.gateway.relay", address) as asgi:
                yield Servers(redis, address, asgi, (await read_line(asgi)).strip())

    def join(self, url: str, run: int) -> Viewer:
        socket = WebSocket(url)
        socket.ask({"type": "watch", "topic": f"run/{run}"}, "watching")
        return socket.viewer(lambda item: item["text"])


BACKENDS: dict[str, Backend] = {"runwire": Gateway(), "Redis relay": RedisRelay()}
ROUTES: dict[str, Backend] = {
    "Native SSE": Route("/v1/runs/{run}/events", _native),
    "AI SDK": Route("/ai-sdk/model/{run}/stream", lambda: _deltas("text-delta")),
    "AG-UI": Route("/ag-ui/model/{run}/stream", lambda: _deltas("TEXT_MESSAGE_CONTENT")),
}
