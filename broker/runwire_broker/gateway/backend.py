"""What all of a gateway's requests share: one connection to the broker, the channels and the quotas."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from runwire import Client
from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.local_key import keys_of
from runwire.sync.subscriptions import Subscriptions
from runwire.transport.connection import Connection
from runwire_broker.gateway.auth.tokens import Verifier
from runwire_broker.gateway.http.outgoing import Outgoing
from runwire_broker.gateway.limits.quotas import Quotas
from runwire_broker.gateway.streaming.channels import Channels
from runwire_broker.settings import Settings
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log

T = TypeVar("T")

TIMEOUT_S = 10


class Backend:
    """With a URL it does not wait for the broker, so the two can start in either order."""

    def __init__(self, url: str | DataFolder, settings: Settings) -> None:
        address = url.require_url() if isinstance(url, DataFolder) else url
        self.verifier = Verifier(settings, keys_of(settings.key or parse_url(address)[1]))
        if settings.no_auth:
            log.warning("no_auth", effect="Every user of this machine can use the space `default`.")
        self.quotas = Quotas(settings)
        self.subscriptions = Subscriptions(Connection(url, TIMEOUT_S, for_others=True))
        self._greeting = asyncio.create_task(self.subscriptions.greet(patient=True))
        self.client = Client(self.subscriptions, "default")
        self.outgoing = Outgoing(self.subscriptions.connection.paused)
        self.channels = Channels(self.subscriptions, self.outgoing, settings.max_watched_bytes)
        self.closing = asyncio.Event()

    @property
    def limits(self) -> Limits:
        return self.subscriptions.connection.limits

    async def race(self, *work: Coroutine[Any, Any, T | None]) -> T | None:
        """What the first of `work` to end gives, or None if the gateway closes first. Cancels the rest."""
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
        self.verifier.close()
        self.subscriptions.close()


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    """It empties the list: a failed task's traceback holds the frame that has it, which would be a cycle."""
    try:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    finally:
        tasks.clear()
