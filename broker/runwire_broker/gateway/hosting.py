"""Serving a gateway with uvicorn, on the running event loop."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from runwire import RunwireError
from runwire.config.addresses import Address
from runwire_broker.gateway.app import Gateway
from runwire_broker.gateway.backend import TIMEOUT_S
from runwire_broker.gateway.http.connections import (
    AnonymousConnections,
    LimitedHttpProtocol,
    max_accepts_at_once,
)
from runwire_broker.gateway.http.outgoing import SLICE_BYTES
from runwire_broker.gateway.http.parsing import SOCKET_MESSAGE_BYTES
from runwire_broker.gateway.http.socket_protocol import SocketProtocol
from runwire_broker.gateway.routes.probes import LocalBroker
from runwire_protocol.logs.repeats import repeats

STALLED_MS = 60_000
"""The kernel drops a connection whose reader has taken nothing for this long."""
KEEP_ALIVE_S = 5
"""How long an idle connection stays open for another request."""
BACKLOG = 2048
"""How many connections the kernel keeps until they are accepted."""


class _UvicornServer(uvicorn.Server):
    """Uvicorn's server, changed to leave signals alone, keep a long backlog, and rest until it is stopped."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def main_loop(self) -> None:
        """Renew the `Date` header once a second. Uvicorn's own loop wakes ten times as often."""
        while not self.stopping.done():
            await self.on_tick(0)
            await asyncio.wait([self.stopping], timeout=1)

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # the program that runs the gateway handles signals

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio uses `backlog` both as the kernel's backlog and as how many connections it accepts at once.
        # The second must be small, so the first is raised here.
        for listener in sockets or ():
            listener.listen(BACKLOG)


@asynccontextmanager
async def hosting(gateway: Gateway, address: str, *, broker: LocalBroker | None = None) -> AsyncIterator[str]:
    """Open and serve `gateway` for the length of the block, and give its URL.

    `broker` is the broker in the same process, if any, whose state /readyz and /metrics then report.
    """
    gateway._probes.broker = broker
    async with gateway, serving(gateway, address) as url:
        try:
            yield url
        finally:
            assert gateway._backend
            gateway._backend.closing.set()  # uvicorn waits for every stream to end


@asynccontextmanager
async def serving(app: ASGIApp, address: str) -> AsyncIterator[str]:
    """Serve any ASGI app with the gateway's limits on connections during the block, and give its URL."""
    config = uvicorn.Config(
        app,
        http=partial(LimitedHttpProtocol, AnonymousConnections()),  # type: ignore[arg-type]
        backlog=max_accepts_at_once(),
        timeout_keep_alive=KEEP_ALIVE_S,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=TIMEOUT_S + 2,  # so that a command which was accepted gets its answer
        ws=SocketProtocol,
        ws_max_size=SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # it would encode each step again for each reader
    )
    logging.getLogger("uvicorn.error").addFilter(repeats)  # it logs each request that is not HTTP
    where = Address.parse_http(address)
    with listen(where) as listener:
        server = _UvicornServer(config)
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{where.host}:{listener.getsockname()[1]}"
        finally:
            server.stopping.set_result(None)
            await task


def listen(address: Address) -> socket.socket:
    """Open a listening socket with the gateway's TCP options, or raise `invalid` with the cause."""
    address = address.resolved()
    family = socket.AF_INET6 if address.is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((address.host.strip("[]*"), address.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such host"
        raise RunwireError(
            "invalid",
            f"Cannot listen on {address.host}:{address.port}: {cause}. "
            "Stop what uses it, or choose another with --http.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # or the kernel would keep megabytes for each stalled reader
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, SLICE_BYTES)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_MS)
    return listener
