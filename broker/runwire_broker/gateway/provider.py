"""An identity provider's public keys. A token whose key is known never waits for the provider."""

import asyncio
import math
import time

import jwt

from runwire import RunwireError
from runwire.extras import needs
from runwire_protocol.logs import log

FETCH_S = 5
REFRESH_S = 300
"""Keys are fetched this often, in the background, so that one which is withdrawn stops working."""
COOLDOWN_S = 30
"""Anyone can name an unknown key, so that causes a fetch only this long after the last good one."""
KEPT_S = 24 * 3600
"""How long keys stay good while the provider is away."""


class Provider:
    def __init__(self, url: str) -> None:
        with needs("jwks"):
            import cryptography  # noqa: F401
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=FETCH_S)
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = -math.inf
        self._fetching: asyncio.Task[bool] | None = None
        self._refreshing = asyncio.create_task(self._keep_fresh())

    def close(self) -> None:
        self._refreshing.cancel()
        if self._fetching:
            self._fetching.cancel()

    async def key_for(self, token: str) -> jwt.PyJWK:
        id, age = jwt.get_unverified_header(token).get("kid", ""), time.monotonic() - self._fetched_at
        is_known = age < KEPT_S and self._client.match_kid(self._keys, id)
        if not is_known and age > COOLDOWN_S and not await self._refresh():
            # It is not the token's fault, and a 401 would sign its user out.
            raise RunwireError("unreachable", "No keys can be fetched from jwks_url. Check it.")
        if key := self._client.match_kid(self._keys, id):
            return key
        raise jwt.InvalidTokenError("The provider does not list its key")

    async def _keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_S)
            await self._refresh()

    async def _refresh(self) -> bool:
        """Fetch the keys, or join the fetch that is under way, and say whether it worked."""
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return await asyncio.shield(self._fetching)

    async def _fetch(self) -> bool:
        try:
            self._keys = await asyncio.wait_for(asyncio.to_thread(self._client.get_signing_keys), FETCH_S)
        except Exception as error:  # whatever the provider sends
            log.warning("jwks_unavailable", cause=repr(error))
            return False
        self._fetched_at = time.monotonic()
        return True
