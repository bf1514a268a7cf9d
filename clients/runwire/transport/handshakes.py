"""Finding out why a broker refuses a client's handshake, in words that the user can act on.

ZeroMQ reports a failed handshake only to the socket's monitor, so to the socket's user it looks like a hang.
Some monitor events name the cause. Others say only that the peer hung up, as a broker does when the client
expects another server's key, and often when the broker uses no keys. But a dying broker hangs up too, and so
does a proxy whose broker is away, and then the client must keep trying. To tell these apart, we connect once
more and read the peer's greeting, which only a live ZeroMQ socket sends.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count

import zmq
from zmq.utils.monitor import parse_monitor_message

from runwire.config.addresses import Address
from runwire.config.keys import Keys
from runwire.transport.zmq_socket import LoopSocket

HANG_UPS = 3
"""After a live broker that uses keys has hung up this many times in a row, we report a wrong key."""
GREETING_TIMEOUT_S = 5

_GREETING_START = b"\xff" + bytes(8) + b"\x7f\x03"
"""ZMTP's signature and major version. A ZeroMQ socket answers them with the whole of its own greeting."""
_MECHANISM_FIELD = slice(12, 32)
"""Where a ZMTP greeting names its security mechanism, padded with zeros."""
_MONITORED_EVENTS = (
    zmq.Event.HANDSHAKE_SUCCEEDED
    | zmq.Event.HANDSHAKE_FAILED_AUTH
    | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
    | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL
    | zmq.Event.CONNECT_RETRIED
)
_monitor_numbers = count()

# Each reason for a refusal completes a sentence that begins "The broker at ADDRESS".
KEY_NOT_LISTED = "refused this key. Add the key file's public_key to its client_keys, and restart it."
BROKER_WITHOUT_KEYS = "uses no keys, so it is older than this client. Upgrade the broker."
WRONG_LOCAL_KEY = (
    "needs a key other than your local one. If it has a `key` of its own, add ?key=FILE to the address; "
    "`runwire keygen` makes the file. Else run both as one OS user, with the same RUNWIRE_LOCAL_KEY and "
    "XDG_STATE_HOME, and restart the broker if that key has been replaced."
)
WRONG_KEY_FILE = (
    "hangs up on this key file, as it does on one that was made for another server. Check the address, "
    "make a file with `runwire keygen --server`, or take ?key= off if the broker has no `key`."
)


class HandshakeMonitor:
    """Watches the handshakes of a client's socket, and reports how each one ends.

    `on_outcome` gets the reason why the broker refused the socket, or "" when the broker accepts it.
    `on_retry` is called when ZeroMQ has no connection and is about to try again. `current_address` returns
    the address to which the socket is connecting.
    """

    def __init__(
        self,
        socket: LoopSocket,
        current_address: Callable[[], Address],
        keys: Keys,
        on_outcome: Callable[[str], None],
        on_retry: Callable[[], None],
    ) -> None:
        self._watched = socket.raw
        self._current_address = current_address
        self._on_outcome = on_outcome
        self._on_retry = on_retry
        self._wrong_key_reason = WRONG_LOCAL_KEY if keys.is_local else WRONG_KEY_FILE
        self._hang_ups = 0
        self._diagnosis: asyncio.Task[None] | None = None
        endpoint = f"inproc://handshakes-{next(_monitor_numbers)}"
        socket.raw.monitor(endpoint, _MONITORED_EVENTS)
        # The queue has no limit: a full monitor would block ZeroMQ's thread, and so every socket we have.
        self._monitor = LoopSocket(socket.raw.context, zmq.PAIR, self._on_event, rcvhwm=0)
        self._monitor.raw.connect(endpoint)
        self._monitor.poll_soon()

    def close(self) -> None:
        self._reset_diagnosis()
        if not self._watched.closed:
            self._watched.disable_monitor()
            self._monitor.close()

    def _on_event(self, *frames: bytes) -> None:
        message = parse_monitor_message(list(frames))
        match message["event"], message["value"]:
            case zmq.Event.CONNECT_RETRIED, _:
                self._on_retry()
            case zmq.Event.HANDSHAKE_SUCCEEDED, _:
                self._report("")
            case zmq.Event.HANDSHAKE_FAILED_AUTH, _:
                self._report(KEY_NOT_LISTED)
            case zmq.Event.HANDSHAKE_FAILED_PROTOCOL, zmq.Event.PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
                self._report(BROKER_WITHOUT_KEYS)
            case _ if not self._diagnosis:
                self._diagnosis = asyncio.create_task(self._diagnose_hang_up(self._current_address()))

    async def _diagnose_hang_up(self, address: Address) -> None:
        """Connect again to a peer that hung up, and read its greeting to see whether it is a broker.

        A broker that uses no keys is reported at once. One that does is reported after `HANG_UPS` hang-ups in
        a row, as having refused our key.
        """
        mechanism = await _read_security_mechanism(address)
        self._diagnosis = None
        self._hang_ups = self._hang_ups + 1 if mechanism == b"CURVE" else 0
        if mechanism == b"NULL":
            self._report(BROKER_WITHOUT_KEYS)
        elif self._hang_ups >= HANG_UPS:
            self._report(self._wrong_key_reason)

    def _report(self, refusal: str) -> None:
        self._reset_diagnosis()
        self._on_outcome(refusal)

    def _reset_diagnosis(self) -> None:
        if self._diagnosis:
            self._diagnosis.cancel()
        self._diagnosis = None
        self._hang_ups = 0


async def _read_security_mechanism(address: Address) -> bytes | None:
    """Return the mechanism, such as CURVE, in the peer's ZMTP greeting (RFC 23), or None if it sends none.

    A second ZeroMQ socket cannot do this. It sends its whole greeting, and a peer with another mechanism
    then hangs up, usually before it has named its own. We send too little for the peer to object to.
    """
    with suppress(OSError, EOFError):
        async with asyncio.timeout(GREETING_TIMEOUT_S):
            reader, writer = await asyncio.open_connection(address.host.strip("[]"), address.port)
            with closing(writer):
                writer.write(_GREETING_START)
                greeting = await reader.readexactly(_MECHANISM_FIELD.stop)
                if greeting[0] == _GREETING_START[0]:
                    return greeting[_MECHANISM_FIELD].rstrip(b"\0")
    return None
