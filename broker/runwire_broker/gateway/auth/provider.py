"""An identity provider's public keys. A token whose key is known never waits for the provider."""

import asyncio
import math
import time
from collections import deque

import jwt

from runwire import RunwireError
from runwire.config.extras import needs
from runwire_protocol.logs import log

FETCH_S = 5
REFRESH_S = 300
"""Keys are fetched this often, in the background, so that one which is withdrawn stops working."""
COOLDOWN_S = 1
"""Tokens with unknown keys wait for a fetch, and share it. Such fetches are at least this far apart."""
MAX_FETCHES = 4
WINDOW_S = 8
"""Anyone can make up a key, so they cause at most `MAX_FETCHES` in this time. Past that, none waits."""
KEPT_S = 24 * 3600
"""How long keys stay good while the provider is away."""


class Provider:
    def __init__(self, url: str) -> None:
        with needs("jwks"):
            import cryptography  # noqa: F401
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=FETCH_S)
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = -math.inf
        self._is_away = False
        self._demanded_at = deque([-math.inf] * MAX_FETCHES, MAX_FETCHES)
        """When the latest fetches began that unknown keys caused."""
        self._fetching: asyncio.Task[None] | None = None
        self._refreshing = asyncio.create_task(self._keep_fresh())

    def close(self) -> None:
        self._refreshing.cancel()
        if self._fetching:
            self._fetching.cancel()

    async def key_for(self, token: str) -> jwt.PyJWK:
        id = jwt.get_unverified_header(token).get("kid", "")
        if not self._known(id):
            await self._demand()
        if key := self._known(id):
            return key
        if self._is_away:  # it is not the token's fault, and a 401 would sign its user out
            raise RunwireError("unreachable", "No keys can be fetched from jwks_url. Check it.")
        raise jwt.InvalidTokenError("The provider does not list its key")

    def _known(self, id: str) -> jwt.PyJWK | None:
        return (
            self._client.match_kid(self._keys, id) if time.monotonic() - self._fetched_at < KEPT_S else None
        )

    async def _demand(self) -> None:
        """Wait for the next fetch, unless there have been too many."""
        now = time.monotonic()
        if not self._fetching:
            if now - self._demanded_at[0] < WINDOW_S:
                return
            self._demanded_at.append(max(now, self._demanded_at[-1] + COOLDOWN_S))
        await self._refresh(self._demanded_at[-1] - now)

    async def _keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_S)
            await self._refresh(0)

    async def _refresh(self, delay_s: float) -> None:
        """Fetch the keys, or join the fetch that is under way."""
        self._fetching = self._fetching or asyncio.create_task(self._fetch(delay_s))
        await asyncio.shield(self._fetching)

    async def _fetch(self, delay_s: float) -> None:
        await asyncio.sleep(max(0, delay_s))
        try:
            self._keys = await asyncio.wait_for(asyncio.to_thread(self._client.get_signing_keys), FETCH_S)
            self._fetched_at, self._is_away = time.monotonic(), False
        except Exception as error:  # whatever the provider sends
            log.warning("jwks_unavailable", cause=repr(error))
            self._is_away = True
        self._fetching = None
