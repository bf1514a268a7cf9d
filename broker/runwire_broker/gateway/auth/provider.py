"""Fetching and caching an identity provider's public keys, from `jwks_url`."""

import asyncio
import math
import time
from collections import deque

import jwt

from runwire import RunwireError
from runwire.config.extras import needs
from runwire_protocol.logs import log

FETCH_S = 5
"""How long one fetch may take."""
REFRESH_S = 300
"""How often the public keys are fetched in the background, so that a withdrawn one stops working."""
COOLDOWN_S = 1
"""The least time between two fetches that are caused by tokens with an unknown public key."""
MAX_FETCHES = 4
WINDOW_S = 8
"""Tokens with unknown public keys cause at most `MAX_FETCHES` fetches in this time, since anyone can make
such a token. Further ones are refused at once.
"""
KEPT_S = 24 * 3600
"""How long the fetched public keys stay valid while the provider cannot be reached."""


class ProviderKeys:
    """An identity provider's public keys. A token whose public key is known never waits for the provider."""

    def __init__(self, url: str) -> None:
        with needs("jwks"):
            import cryptography  # noqa: F401
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=FETCH_S)
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = -math.inf
        self._is_away = False
        """Whether the last fetch failed."""
        self._demanded_at = deque([-math.inf] * MAX_FETCHES, MAX_FETCHES)
        """The start times of the latest fetches that unknown public keys caused."""
        self._fetching: asyncio.Task[None] | None = None
        self._refreshing = asyncio.create_task(self._keep_fresh())

    def close(self) -> None:
        self._refreshing.cancel()
        if self._fetching:
            self._fetching.cancel()

    async def key_for(self, token: str) -> jwt.PyJWK:
        """Return the public key that a token's header names, after a new fetch if it is not known."""
        id = jwt.get_unverified_header(token).get("kid", "")
        if not self._find_key(id):
            await self._fetch_for_unknown_key()
        if key := self._find_key(id):
            return key
        if self._is_away:  # the token may be good, and a 401 would sign its user out
            raise RunwireError("unreachable", "No keys can be fetched from jwks_url. Check it.")
        raise jwt.InvalidTokenError("The provider does not list its key")

    def _find_key(self, id: str) -> jwt.PyJWK | None:
        """Return the fetched public key with this id, unless the last good fetch is too old."""
        return (
            self._client.match_kid(self._keys, id) if time.monotonic() - self._fetched_at < KEPT_S else None
        )

    async def _fetch_for_unknown_key(self) -> None:
        """Start or join a fetch and wait for it, unless unknown public keys have caused too many lately."""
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
        """Fetch the public keys after a delay, or join the fetch that is under way."""
        self._fetching = self._fetching or asyncio.create_task(self._fetch(delay_s))
        await asyncio.shield(self._fetching)

    async def _fetch(self, delay_s: float) -> None:
        await asyncio.sleep(max(0, delay_s))
        try:
            self._keys = await asyncio.wait_for(asyncio.to_thread(self._client.get_signing_keys), FETCH_S)
            self._fetched_at = time.monotonic()
            self._is_away = False
        except Exception as error:  # a provider's bad reply can raise anything
            log.warning("jwks_unavailable", cause=repr(error))
            self._is_away = True
        self._fetching = None
