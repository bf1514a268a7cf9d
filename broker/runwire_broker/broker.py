"""`Broker`, which starts the sockets, the store, the server and the gateway, and stops them in reverse."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Any, Self

from msgspec.structs import asdict, replace

from runwire.agents.presence import has_left, this_process
from runwire.config.addresses import Address
from runwire.config.data_folder import FolderHolder
from runwire.config.extras import needs
from runwire_actors.records.store import Store
from runwire_actors.runtime.recovery import Departures
from runwire_broker.cluster.ownership import Ownership, SoleOwnership
from runwire_broker.gateway.app import Gateway
from runwire_broker.gateway.hosting import hosting, listen
from runwire_broker.listeners import Listeners
from runwire_broker.server import Server
from runwire_broker.settings import load
from runwire_broker.store.sqlite import SqliteStore
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log


class Broker:
    """A broker inside your own process, for the length of an `async with`.

    It keeps its records in the folder `data`, or is a node of the cluster at `store="postgresql://..."`.
    It takes any setting as a keyword, and listens on free ports unless `listen` says otherwise. Clients and
    workers connect to `url`, or by `data=`. With `http="127.0.0.1:0"` it also has a gateway, at `http_url`.
    """

    url: str
    events_url: str
    http_url: str | None = None

    def __init__(self, *, data: str | os.PathLike[str] = "runwire-data", **settings: Any) -> None:
        self._settings = load(
            {"listen": "tcp://127.0.0.1:0", "http": "", "data": os.fspath(data), **settings}, {}
        )

    @property
    def counts(self) -> Mapping[str, int]:
        """Counts of what has happened since the start, such as `refused_writes` and `bad_frames`."""
        return self._server.counts.copy()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            post_changes = self._webhooks()
            await (self._start_as_node(stack) if self._settings.store else self._start_alone(stack))
            if post_changes:
                _run_until_exit(stack, post_changes(self._listeners.own_url))
            if self._settings.http:
                gateway = Gateway(self._listeners.own_url, **asdict(self._settings))
                hosted = hosting(gateway, self._settings.http, broker=self._server)
                self.http_url = await stack.enter_async_context(hosted)
            log.info("broker_started", url=self.url, events=self.events_url)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def _webhooks(self) -> Callable[[str], Coroutine[Any, Any, None]] | None:
        """The function that posts changes, if the settings ask for that. It fails before anything starts."""
        if not self._settings.webhook_url:
            return None
        with needs("webhooks"):
            from runwire_broker.webhooks import Webhooks
        return Webhooks(self._settings).run

    async def _start_alone(self, stack: AsyncExitStack) -> None:
        """Start as the only broker, on the SQLite store in the data folder."""
        if self._settings.advertise:  # a node whose `store` setting is missing must not serve an empty folder
            raise RunwireError("invalid", "advertise is for a node of a cluster, but store is not set.")
        self._listen(stack)  # first, so that a bad key or address changes nothing in the folder
        holder = FolderHolder(self._listeners.own_url, this_process())
        store = stack.enter_context(closing(SqliteStore(self._settings.folder, holder)))
        stack.callback(store.lock.announce, replace(holder, closed=True))
        previous = store.lock.previous
        departures = Departures(partial(has_left, previous.process), previous.closed) if previous else None
        self._make_server(store, SoleOwnership(store), departures)
        await self._serve(stack)

    async def _start_as_node(self, stack: AsyncExitStack) -> None:
        """Join the cluster in PostgreSQL, and wait until this node has its share of the partitions."""
        with needs("postgres"):
            from runwire_broker.cluster.leases import Node
        settings = self._settings
        self._listen(stack)
        address = str(Address.parse(settings.advertise or self.url))
        node = Node(settings.store, address, settings.partitions, settings.node_lease_s)
        stack.push_async_callback(node.leave)
        self._make_server(node.store, node)
        self._server.address = address
        await node.join()
        await self._serve(stack)
        await node.settled.wait()

    def _listen(self, stack: AsyncExitStack) -> None:
        """Bind the ZeroMQ sockets."""
        if self._settings.http:
            # Try the port now. A node that failed on it after joining would move partitions for nothing.
            listen(Address.parse_http(self._settings.http)).close()
        listeners = self._listeners = Listeners(self._settings, lambda *frames: self._server.receive(*frames))
        stack.callback(listeners.close)
        self.url = str(listeners.address)
        self.events_url = str(listeners.events_address)

    def _make_server(self, store: Store, ownership: Ownership, departures: Departures | None = None) -> None:
        self._server = Server(
            store, self._settings.limits, self._listeners.send, self._broadcast, ownership, departures
        )
        self._server.events_port = self._listeners.events_address.port

    async def _serve(self, stack: AsyncExitStack) -> None:
        """Run the server in a task that `stack` cancels, and wait until the server has started."""
        _run_until_exit(stack, self._server.run())
        await self._server.started.wait()

    def _broadcast(self, frame: bytes) -> None:
        """Send a frame to the subscribers. It looks `broadcast` up each time, so a test can replace that."""
        self._listeners.broadcast(frame)


def _run_until_exit(stack: AsyncExitStack, work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    stack.push_async_callback(asyncio.wait, [task])
    stack.callback(task.cancel)


def listeners_of(broker: Broker) -> Listeners:
    """The sockets of a started broker, for runwire's own test aids. It is not part of the public `Broker`."""
    return broker._listeners
