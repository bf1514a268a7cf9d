"""Why a broker turns a socket away. ZeroMQ tells only the socket's monitor, so it looks like a hang."""

import asyncio
import struct
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count

import zmq

from runwire.config.addresses import Address
from runwire.config.keys import Keys
from runwire.transport.zmq_socket import Socket

HANG_UPS = 3
GREETING_S = 5

_HELLO = b"\xff" + bytes(8) + b"\x7f\x03"
_EVENT = struct.Struct("=HI")
_EVENTS = (
    zmq.Event.HANDSHAKE_SUCCEEDED
    | zmq.Event.HANDSHAKE_FAILED_AUTH
    | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
    | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL
    | zmq.Event.CONNECT_RETRIED
)
_numbers = count()

UNLISTED = "refused this key. Add the key file's public_key to its client_keys, and restart it."
KEYLESS = "uses no keys, so it is older than this client. Upgrade the broker."
NOT_LOCAL = (
    "needs a key other than your local one. If it has a `key` of its own, add ?key=FILE to the address; "
    "`runwire keygen` makes the file. Else run both as one OS user, with the same RUNWIRE_LOCAL_KEY and "
    "XDG_STATE_HOME, and restart the broker if that key has been replaced."
)
OTHER_SERVER = (
    "hangs up on this key file, as it does on one that was made for another server. Check the address, "
    "make a file with `runwire keygen --server`, or take ?key= off if the broker has no `key`."
)


class Handshakes:
    """Calls `on_verdict` with what the broker has against `socket`, or with "" when it lets it in.

    Calls `on_retry` when ZeroMQ has no connection, and will try again.
    """

    def __init__(
        self,
        socket: Socket,
        dialled: Callable[[], Address],
        keys: Keys,
        on_verdict: Callable[[str], None],
        on_retry: Callable[[], None],
    ) -> None:
        self._on_retry = on_retry
        self._watched, self._dialled, self._on_verdict = socket.raw, dialled, on_verdict
        self._wrong_server = NOT_LOCAL if keys.is_local else OTHER_SERVER
        self._hang_ups = 0
        self._asking: asyncio.Task[None] | None = None
        endpoint = f"inproc://handshakes-{next(_numbers)}"
        socket.raw.monitor(endpoint, _EVENTS)
        # A full or unread monitor would block ZeroMQ's thread, and so every socket of the process.
        self._monitor = Socket(socket.raw.context, zmq.PAIR, self._on_event, rcvhwm=0)
        self._monitor.raw.connect(endpoint)
        self._monitor.poke()

    def close(self) -> None:
        self._forget()
        if not self._watched.closed:
            self._watched.disable_monitor()
            self._monitor.close()

    def _on_event(self, frame: bytes) -> None:
        if len(frame) != _EVENT.size:  # the address, which follows each event
            return
        match _EVENT.unpack(frame):
            case zmq.Event.CONNECT_RETRIED, _:
                self._on_retry()
            case zmq.Event.HANDSHAKE_SUCCEEDED, _:
                self._decide("")
            case zmq.Event.HANDSHAKE_FAILED_AUTH, _:
                self._decide(UNLISTED)
            case zmq.Event.HANDSHAKE_FAILED_PROTOCOL, zmq.Event.PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
                self._decide(KEYLESS)
            case _ if not self._asking:
                self._asking = asyncio.create_task(self._explain_hang_up(self._dialled()))

    async def _explain_hang_up(self, address: Address) -> None:
        """A broker hangs up without a word on another server's key, and often if it uses none.
        So does one that is dying, and a proxy whose broker is away, but those greet no new connection.
        """
        theirs = await _mechanism_at(address)
        self._asking = None
        self._hang_ups = self._hang_ups + 1 if theirs == b"CURVE" else 0
        if theirs == b"NULL":
            self._decide(KEYLESS)
        elif self._hang_ups >= HANG_UPS:
            self._decide(self._wrong_server)

    def _decide(self, verdict: str) -> None:
        self._forget()
        self._on_verdict(verdict)

    def _forget(self) -> None:
        if self._asking:
            self._asking.cancel()
        self._asking, self._hang_ups = None, 0


async def _mechanism_at(address: Address) -> bytes | None:
    """The security mechanism that a ZeroMQ socket names in its greeting (RFC 23), if one is there."""
    with suppress(OSError, EOFError):
        async with asyncio.timeout(GREETING_S):
            reader, writer = await asyncio.open_connection(address.host.strip("[]"), address.port)
            with closing(writer):
                writer.write(_HELLO)
                greeting = await reader.readexactly(32)
                return greeting[12:].rstrip(b"\0") if greeting[0] == _HELLO[0] else None
    return None
