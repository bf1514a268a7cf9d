"""Decides which public keys may connect to the broker's sockets."""

import time
from collections.abc import Iterable
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from runwire.config.keys import Keys
from runwire.config.local_key import ensure_local_key, keys_of
from runwire_broker.settings import Settings
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

LOG_PERIOD_S = 60
LOGGED_KEYS = 10
"""The most refused public keys that are logged in one `LOG_PERIOD_S`. Each is logged once in that time."""


def server_keys(settings: Settings) -> Keys:
    """Load the broker's key pair from the key file in `key`, or else the local key, made if needed."""
    if bool(settings.key) != bool(settings.client_keys):
        given, missing = ("key", "client_keys") if settings.key else ("client_keys", "key")
        raise RunwireError("invalid", f"{given} is set, but {missing} is not: `runwire keygen` makes both.")
    if not settings.key:
        ensure_local_key()
    keys = keys_of(settings.key)
    if not keys.is_server:
        file = settings.key or "The local key"
        raise RunwireError(
            "invalid", f"{file} is a client's key file. A broker needs one that was made without --server."
        )
    return keys


class KeyAuthenticator(ThreadAuthenticator):
    """Admits only the broker's own public key and `client_keys`, on every socket of `context`.

    Without an authenticator CURVE admits any key pair, so stop this only after the sockets are closed.
    """

    def __init__(self, context: zmq.Context[Any], keys: Keys, client_keys: Iterable[str]) -> None:
        super().__init__(context)
        self._authorized = {keys.public, *map(bytes.fromhex, client_keys)}
        self._logged: set[bytes] = set()
        self._period_ends = 0.0
        self.configure_curve_callback(credentials_provider=self)
        self.start()

    async def handle_zap_message(self, msg: list[bytes]) -> None:
        self._address = msg[3].decode()  # for the log: pyzmq gives `callback` only the key
        await super().handle_zap_message(msg)

    def callback(self, domain: str, encoded: bytes) -> bool:
        """Say whether a public key, in Z85, may connect. pyzmq calls this for each handshake."""
        key = z85.decode(encoded)
        if key not in self._authorized:
            self._log_refusal(key)
        return key in self._authorized

    def _log_refusal(self, key: bytes) -> None:
        now = time.monotonic()
        if now > self._period_ends:
            self._logged.clear()
            self._period_ends = now + LOG_PERIOD_S
        if key not in self._logged and len(self._logged) < LOGGED_KEYS:
            self._logged.add(key)
            log.warning("key_refused", public_key_starts=key[:4].hex(), address=self._address)
