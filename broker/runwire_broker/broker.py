"""`Broker`: the store, the server and the sockets, started and stopped in one visible order."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict

from runwire_broker.gateway.app import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.listeners import Listeners
from runwire_broker.server import Server
from runwire_broker.settings import load
from runwire_broker.store.sqlite import SqliteStore
from runwire_protocol.logs import log


class Broker:
    """A broker inside your own process, for the length of an `async with`.

    It keeps its records in the folder `data`, takes any setting as a keyword, and listens on free ports
    unless `listen` says otherwise. Clients and workers connect to `url`. With `http="127.0.0.1:0"` it
    also has a gateway, at `http_url`.
    """

    url: str
    events_url: str
    http_url: str | None = None

    def __init__(self, *, data: str | os.PathLike[str], **settings: Any) -> None:
        self._settings = load(
            {"listen": "tcp://127.0.0.1:0", "http": "", "data": os.fspath(data), **settings}, {}
        )

    @property
    def counts(self) -> Mapping[str, int]:
        """How often things have happened since the start, such as `refused_writes` and `bad_frames`."""
        return self._server.counts.copy()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            store = SqliteStore(Path(self._settings.data).expanduser())
            stack.callback(store.close)
            listeners = self._listeners = Listeners(self._settings, lambda *frames: server.receive(*frames))
            stack.callback(listeners.close)
            server = self._server = Server(store, self._settings.limits, listeners.send, self._broadcast)
            server.events_port = listeners.events_address.port
            self.url, self.events_url = str(listeners.address), str(listeners.events_address)
            serving = asyncio.create_task(server.run())
            stack.push_async_callback(asyncio.wait, [serving])
            stack.callback(serving.cancel)
            await server.started.wait()
            if self._settings.http:
                gateway = Gateway(self.url, **asdict(self._settings))
                self.http_url = await stack.enter_async_context(hosting(gateway, self._settings.http))
            log.info("broker_started", url=self.url, events=self.events_url)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def _broadcast(self, frame: bytes) -> None:
        self._listeners.broadcast(frame)
