"""What all of a gateway's requests share: one connection to the broker, the channels and the quotas."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from runwire import tracing
from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.local_key import keys_of
from runwire.internal import SharedConnection
from runwire_broker.gateway.auth.access import Access
from runwire_broker.gateway.auth.hooks import Hooks
from runwire_broker.gateway.auth.identity import Identity
from runwire_broker.gateway.http.outgoing import OutgoingBodies
from runwire_broker.gateway.limits.quotas import Quotas
from runwire_broker.gateway.streaming.channels import Channels
from runwire_broker.gateway.streaming.streams import ReaderStream
from runwire_broker.settings import Settings
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log

T = TypeVar("T")

TIMEOUT_S = 10
"""How long a request waits for a broker that does not answer."""


class Backend:
    """The state of an open gateway, which all its requests share.

    Given a URL, it does not wait for the broker, so the two can start in either order.
    """

    def __init__(self, url: str | DataFolder, settings: Settings, hooks: Hooks) -> None:
        address = url.require_url() if isinstance(url, DataFolder) else url
        self.access = Access(settings, keys_of(settings.key or parse_url(address)[1]), hooks)
        if settings.no_auth:
            log.warning("no_auth", effect="Every user of this machine can use the space `default`.")
        self.rewritten_replies: dict[bytes, Any] = {}
        """What `Screening` remembers for retries."""
        self.recent_loads: dict[tuple[str | None, ...], Any] = {}
        """What the AI SDK's `/messages` remembers for a resume."""
        self.quotas = Quotas(settings)
        self.connection = SharedConnection.for_others(url, TIMEOUT_S)
        self._greeting = asyncio.create_task(self.connection.greet(patient=True))
        self.outgoing = OutgoingBodies(self.connection.paused_spaces)
        self.channels = Channels(self.connection, self.outgoing, settings.max_watched_bytes)
        self.closing = asyncio.Event()
        """Set when the gateway begins to shut down, which ends every stream and long wait."""
        self.startup_span = tracing.current_span()
        """The span in which the gateway was opened, if any. The tasks of its requests may inherit that."""

    @property
    def limits(self) -> Limits:
        return self.connection.limits

    def open_stream(self, identity: Identity) -> ReaderStream:
        """Start the stream of one SSE or WebSocket reader. The caller must close it."""
        return ReaderStream(self.channels, self.quotas, identity)

    async def race(self, *work: Coroutine[Any, Any, T | None]) -> T | None:
        """Run coroutines until one ends, cancel the rest, and return its result.

        Return None if the gateway closes first.
        """
        tasks = [asyncio.create_task(each) for each in (*work, self._closed())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return next(filter(asyncio.Task.done, tasks)).result()
        finally:
            await _cancel(tasks)

    async def _closed(self) -> None:
        await self.closing.wait()

    def close(self) -> None:
        self.closing.set()
        self._greeting.cancel()
        self.access.close()
        self.connection.close()


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    """Cancel tasks, wait for them, and empty the list.

    A failed task's traceback holds the frame that has the list, so a full list would be a reference cycle.
    """
    try:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    finally:
        tasks.clear()
