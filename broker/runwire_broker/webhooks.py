"""Webhooks: a consumer of the change log that posts each change to the operator's `webhook_url`.

A space's changes go one at a time and in order, each until the receiver takes it. Spaces do not wait for each
other. Every node reads under the same name, so they share the spaces, and the cursors outlive them all.
"""

import asyncio
import hmac
import random
import time
from base64 import b64encode
from contextlib import aclosing, closing, suppress

import httpx
from msgspec import json

from runwire import Change, Client, RunwireError
from runwire.internal import Connection, SharedConnection, paced_changes
from runwire_broker.settings import Settings
from runwire_protocol.logs import log
from runwire_protocol.plain_json import plain

CONSUMER = "webhook"
FIRST_POSTS_AT_ONCE = 32
RETRIES_AT_ONCE = 8
"""Retries have room of their own, so that spaces whose posts hang do not keep taking that of the others."""

SPACES_AT_ONCE = 1000
"""The changes of further spaces wait in the store until one of these has none left."""

TIMEOUT_S = 15
FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
REPLY_BYTES = 64 * 1024
"""A reply's body is read only so that the connection can be used again, and no further than this."""


class Webhooks:
    """Posts changes as the settings say. Making one checks `webhook_url`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = _checked_url(settings.webhook_url)
        self._url = url.copy_with(userinfo=b"")  # httpx logs each request's URL
        login = (url.username, url.password) if url.userinfo else None
        self._http = httpx.AsyncClient(auth=login, timeout=None, follow_redirects=False)
        self._first_posts = asyncio.Semaphore(FIRST_POSTS_AT_ONCE)
        self._retries = asyncio.Semaphore(RETRIES_AT_ONCE)

    async def run(self, broker_url: str) -> None:
        """Post the changes of the broker or the cluster at `broker_url`, until cancelled."""
        with closing(SharedConnection(Connection(broker_url, TIMEOUT_S))) as connection:
            async with self._http:
                await connection.greet(patient=True)
                while True:
                    try:
                        await self._post_all(connection.client("default"))
                    except Exception:  # such as too many consumers. The cursors say where to go on
                        log.exception("webhooks_interrupted")
                        await asyncio.sleep(FIRST_PAUSE_S)

    async def _post_all(self, client: Client) -> None:
        # Each space's changes by id, oldest first. One that the log gives again is thus queued once.
        queues: dict[str, dict[str, Change]] = {}
        room = asyncio.Semaphore(SPACES_AT_ONCE)

        async def post_space(space: str) -> None:
            while change := next(iter(queues[space].values()), None):
                await self._post_until_taken(change)
                await change.ack()
                del queues[space][change.id]
            del queues[space]
            room.release()

        changes = paced_changes(client, CONSUMER, self._settings.webhook_kinds or None)
        async with aclosing(changes), asyncio.TaskGroup() as tasks:
            async for change in changes:
                if change.space not in queues:
                    await room.acquire()
                    queues[change.space] = {}
                    tasks.create_task(post_space(change.space))
                queues[change.space].setdefault(change.id, change)

    async def _post_until_taken(self, change: Change) -> None:
        pause_s, permits = FIRST_PAUSE_S, self._first_posts
        while cause := await self._post(change, permits):
            log.warning("webhook_failed", space=change.space, change=change.id, cause=cause)
            await asyncio.sleep(random.uniform(pause_s / 2, pause_s))
            pause_s, permits = min(2 * pause_s, LONGEST_PAUSE_S), self._retries

    async def _post(self, change: Change, permits: asyncio.Semaphore) -> str | None:
        """Post a change once. Give why the receiver has not taken it, in words that hold no address."""
        body = json.encode(plain(change))
        try:
            async with permits, asyncio.timeout(TIMEOUT_S):
                headers = _signed_headers(self._settings.webhook_key, change.id, body)
                async with self._http.stream("POST", self._url, content=body, headers=headers) as reply:
                    async for _ in reply.aiter_raw():
                        if reply.num_bytes_downloaded > REPLY_BYTES:
                            break
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__
        return None if reply.is_success else f"status {reply.status_code}"


def _checked_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16:
            return url
    raise RunwireError("invalid", "webhook_url should look like https://app.example/hooks/runwire.")


def _signed_headers(key: bytes, id: str, body: bytes) -> dict[str, str]:
    """The headers of the Standard Webhooks specification. Each attempt is signed with its own time."""
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
