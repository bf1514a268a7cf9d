"""Which keys may connect: the broker's side of CURVE, and its ZAP handler (ZeroMQ RFC 27)."""

import time
from collections.abc import Iterable
from typing import Any

import zmq

from runwire.keys import Keys
from runwire.sockets import Socket
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

QUIET_S = 60
LOGGED_KEYS = 10
"""A refused key is logged once in `QUIET_S`, and only this many are."""


def server_keys(path: str) -> Keys:
    keys = Keys.read(path)
    if not keys.is_server:
        raise RunwireError(
            "invalid", f"{path} is a client's key file. `key` takes one that was made without --server."
        )
    return keys


class Admission:
    """Answers for every socket of `context`. Without it CURVE lets any key in, so it must outlive them."""

    def __init__(self, context: zmq.Context[Any], keys: Keys, client_keys: Iterable[str]) -> None:
        self._allowed = {keys.public, *map(bytes.fromhex, client_keys)}
        self._logged: set[bytes] = set()
        self._quiet_until = 0.0
        self._socket = Socket(context, zmq.ROUTER, self._on_request)
        self._socket.raw.bind("inproc://zeromq.zap.01")
        self._socket.poke()

    def close(self) -> None:
        self._socket.close()

    def _on_request(self, *frames: bytes) -> None:
        peer, gap, version, number, _domain, address, _identity, _mechanism, key = frames
        if key not in self._allowed:
            self._log(key, address)
        status = b"200" if key in self._allowed else b"400"
        self._socket.raw.send_multipart([peer, gap, version, number, status, b"", b"", b""])

    def _log(self, key: bytes, address: bytes) -> None:
        if (now := time.monotonic()) > self._quiet_until:
            self._logged, self._quiet_until = set(), now + QUIET_S
        if key not in self._logged and len(self._logged) < LOGGED_KEYS:
            self._logged.add(key)
            log.warning("key_refused", public_key_starts=key[:4].hex(), address=address.decode())
