"""A client's two sockets: DEALER for requests, and SUB for broadcasts."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import zmq

from runwire.config.addresses import Address
from runwire.config.keys import Keys
from runwire.transport.handshakes import Handshakes
from runwire.transport.zmq_socket import Socket
from runwire_protocol.errors import RunwireError

UNSENT_FRAMES = 64
UNREAD_PIECES = 4096
UNHEARD_UNSUBSCRIBES = 16_384
"""After this many with no broadcast in between, the subscriber connects anew, which empties its queue."""
REDIAL_S = 1.0
OTHER_FAMILY_S = 0.1
"""The pause between trying a name by IPv4 and by IPv6."""
CONNECT_MS = 3000
"""The longest that one try waits for a host that is silent."""


class _Context(zmq.Context[zmq.Socket[bytes]]):
    """One for all of a process's connections, with room for more than ZeroMQ's usual 1,023 sockets."""

    _instance = None

    def __init__(self, io_threads: int = 1) -> None:
        super().__init__(io_threads)
        self.set(zmq.MAX_SOCKETS, self.get(zmq.SOCKET_LIMIT))


class NodeSockets:
    def __init__(
        self,
        url: str,
        keys: Keys,
        on_frame: Callable[[bytes], None],
        on_writable: Callable[[], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._address, self._keys, self._on_refused = Address.parse(url), keys, on_refused
        self.refusal = ""
        """Why the broker has just turned it away. It lasts only until the next try."""
        self._ipv6 = self._address.is_ipv6
        self._redialled = False
        """Whether the subscriber must connect anew, once the broker has let the dealer in."""
        self._redialling: asyncio.TimerHandle | None = None
        self._context = _Context.instance()
        # `immediate` queues nothing while the broker is away, so a call that timed out stays unsent.
        self._dealer = Socket(
            self._context,
            zmq.DEALER,
            on_frame,
            on_writable,
            immediate=1,
            connect_timeout=CONNECT_MS,
            sndhwm=UNSENT_FRAMES,
            **keys.options,
        )
        self._handshakes = Handshakes(self._dealer, self._dialled, keys, self._on_verdict, self._on_retry)
        self._subscriber: Socket | None = None
        self._events_port = self._unheard_unsubscribes = 0
        try:
            self._connect(self._dealer, self._address.port)
        except zmq.ZMQError as error:
            self.close()
            raise RunwireError("invalid", f"Cannot connect to {url!r}: {error.strerror}.") from None

    def send(self, frame: bytes) -> bool:
        return self._dealer.send(frame)

    def listen(self, port: int, on_piece: Callable[[bytes], None]) -> None:
        """Take broadcasts from `port`. A broker that restarts may name another. 0 is not known yet."""

        def hear(piece: bytes) -> None:
            self._unheard_unsubscribes = 0
            on_piece(piece)

        if self._subscriber is None:
            # With a send mark, ZeroMQ would drop subscriptions.
            self._subscriber = Socket(
                self._context, zmq.SUB, hear, None, sndhwm=0, rcvhwm=UNREAD_PIECES, **self._keys.options
            )
        if port != self._events_port:
            self._disconnect(self._subscriber, self._events_port)
            self._events_port = port
            self._connect(self._subscriber, port)

    def subscribe(self, prefix: bytes, on: bool) -> None:
        if self._subscriber and not self._subscriber.raw.closed:
            self._subscriber.raw.set(zmq.SUBSCRIBE if on else zmq.UNSUBSCRIBE, prefix)
            self._subscriber.poke()
            self._unheard_unsubscribes += not on
            if self._unheard_unsubscribes >= UNHEARD_UNSUBSCRIBES:
                self._subscribe_anew()

    def close(self) -> None:
        if self._redialling:
            self._redialling.cancel()
        self._handshakes.close()
        for socket in (self._dealer, self._subscriber):
            if socket:
                socket.close()

    def _on_verdict(self, refusal: str) -> None:
        """ZeroMQ never connects again after a refusal, but the key may yet be listed."""
        if self.refusal:
            return
        if refusal:
            self._hang_up(REDIAL_S)
            self.refusal = f"The broker at {self._address} {refusal}"
            self._on_refused(self.refusal)
        elif self._redialled:
            self._redialled = False
            self._subscribe_anew()

    def _subscribe_anew(self) -> None:
        """A new connection is sent only the subscriptions that still hold."""
        self._unheard_unsubscribes = 0
        if self._subscriber and self._events_port:
            self._disconnect(self._subscriber, self._events_port)
            self._connect(self._subscriber, self._events_port)

    def _on_retry(self) -> None:
        """ZeroMQ looks a name up in one family only, so IPv4 and IPv6 take turns until one connects."""
        if self._address.is_name and not self._redialling:
            self._hang_up(OTHER_FAMILY_S)
            self._ipv6 = not self._ipv6

    def _dialled(self) -> Address:
        return self._address.in_family(ipv6=self._ipv6)

    def _hang_up(self, pause_s: float) -> None:
        if self._redialling:
            self._redialling.cancel()
        self._disconnect(self._dealer, self._address.port)
        self._redialling = asyncio.get_running_loop().call_later(pause_s, self._redial)

    def _redial(self) -> None:
        self._redialling, self._redialled, self.refusal = None, True, ""
        self._connect(self._dealer, self._address.port)

    def _disconnect(self, socket: Socket, port: int) -> None:
        for ipv6 in (False, True):
            with suppress(zmq.ZMQError):  # it never connected, or ZeroMQ has given up on it
                socket.raw.disconnect(str(self._address._replace(port=port).in_family(ipv6=ipv6)))
        socket.poke()

    def _connect(self, socket: Socket, port: int) -> None:
        socket.raw.ipv6 = self._ipv6
        socket.raw.connect(str(self._dialled()._replace(port=port)))
        socket.poke()
