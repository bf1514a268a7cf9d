"""A client's two ZeroMQ sockets to one node: a DEALER for requests, and a SUB for broadcasts."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import zmq

from runwire.config.addresses import Address
from runwire.config.keys import Keys
from runwire.transport.handshakes import HandshakeMonitor
from runwire.transport.zmq_socket import LoopSocket
from runwire_protocol.errors import RunwireError

MAX_UNSENT_FRAMES = 64
"""How many frames of requests ZeroMQ queues for a node. Further requests stay in the request queue."""
MAX_UNREAD_FRAGMENTS = 4096
"""How many fragments of broadcasts ZeroMQ queues for a client that is slow to read them."""
UNHEARD_UNSUBSCRIBES = 16_384
"""After this many unsubscribes with no broadcast in between, the SUB socket reconnects.

ZeroMQ queues every change of subscription for a broker that is away, and reconnecting empties that queue.
"""
REFUSED_PAUSE_S = 1.0
"""The pause before connecting again to a broker that has refused the handshake."""
OTHER_FAMILY_PAUSE_S = 0.1
"""The pause between trying a host name by IPv4 and by IPv6."""
CONNECT_TIMEOUT_MS = 3000
"""The longest that one attempt to connect waits for a host that does not answer."""


class _ClientContext(zmq.Context[zmq.Socket[bytes]]):
    """The ZeroMQ context that all of a process's connections share, without the limit of 1,023 sockets."""

    _instance = None  # or `instance()` could return the application's own context

    def __init__(self, io_threads: int = 1) -> None:
        super().__init__(io_threads)
        self.set(zmq.MAX_SOCKETS, self.get(zmq.SOCKET_LIMIT))


class NodeSockets:
    """The DEALER and SUB sockets to one node, which keep reconnecting until they are closed.

    `on_frame` gets each frame of replies. `on_writable` is called when `send` may succeed again.
    `on_refused` gets the reason whenever the broker refuses a handshake.
    """

    def __init__(
        self,
        url: str,
        keys: Keys,
        on_frame: Callable[[bytes], None],
        on_writable: Callable[[], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._address = Address.parse(url)
        self._keys = keys
        self._on_refused = on_refused
        self.refusal = ""
        """Why the broker refused the latest handshake. It is empty again once the next attempt begins."""
        self._ipv6 = self._address.is_ipv6
        self._subscriber_must_reconnect = False
        """Whether we have reconnected the DEALER, and must reconnect the SUB once a handshake succeeds."""
        self._reconnect_timer: asyncio.TimerHandle | None = None
        self._context = _ClientContext.instance()
        # `immediate` queues nothing while the broker is away, so a call that timed out stays unsent.
        self._dealer = LoopSocket(
            self._context,
            zmq.DEALER,
            on_frame,
            on_writable,
            immediate=1,
            connect_timeout=CONNECT_TIMEOUT_MS,
            sndhwm=MAX_UNSENT_FRAMES,
            **keys.options,
        )
        self._handshakes = HandshakeMonitor(
            self._dealer, self._current_address, keys, self._on_handshake, self._try_other_family
        )
        self._subscriber: LoopSocket | None = None
        self._events_port = 0
        self._unheard_unsubscribes = 0
        try:
            self._connect(self._dealer, self._address.port)
        except zmq.ZMQError as error:
            self.close()
            raise RunwireError("invalid", f"Cannot connect to {url!r}: {error.strerror}.") from None

    def send(self, frame: bytes) -> bool:
        """Queue a frame of requests. Return False if the node is not connected or the socket is full."""
        return self._dealer.send(frame)

    def listen(self, port: int, on_fragment: Callable[[bytes], None]) -> None:
        """Receive the node's broadcasts from `port`, and pass each fragment to `on_fragment`.

        Port 0 means that the port is not known yet. Call this again when a restarted broker names another.
        """

        def receive(fragment: bytes) -> None:
            self._unheard_unsubscribes = 0
            on_fragment(fragment)

        if self._subscriber is None:
            self._subscriber = LoopSocket(
                self._context,
                zmq.SUB,
                receive,
                None,
                sndhwm=0,  # with a limit on what it sends, ZeroMQ would drop subscriptions
                rcvhwm=MAX_UNREAD_FRAGMENTS,
                **self._keys.options,
            )
        if port != self._events_port:
            self._disconnect(self._subscriber, self._events_port)
            self._events_port = port
            self._connect(self._subscriber, port)

    def subscribe(self, prefix: bytes, on: bool) -> None:
        """Turn the subscription to broadcasts that begin with `prefix` on or off. Call `listen` first."""
        if not self._subscriber or self._subscriber.raw.closed:
            return
        self._subscriber.raw.set(zmq.SUBSCRIBE if on else zmq.UNSUBSCRIBE, prefix)
        self._subscriber.poll_soon()
        if not on:
            self._unheard_unsubscribes += 1
        if self._unheard_unsubscribes >= UNHEARD_UNSUBSCRIBES:
            self._reconnect_subscriber()

    def close(self) -> None:
        if self._reconnect_timer:
            self._reconnect_timer.cancel()
        self._handshakes.close()
        self._dealer.close()
        if self._subscriber:
            self._subscriber.close()

    def _on_handshake(self, refusal: str) -> None:
        """After a refused handshake, connect again later. When such a retry succeeds, reconnect the SUB too.

        ZeroMQ itself never connects again after a refusal, but the operator may yet list our public key.
        """
        if self.refusal:
            return
        if refusal:
            self._reconnect_dealer_after(REFUSED_PAUSE_S)
            self.refusal = f"The broker at {self._address} {refusal}"
            self._on_refused(self.refusal)
        elif self._subscriber_must_reconnect:
            self._subscriber_must_reconnect = False
            self._reconnect_subscriber()

    def _reconnect_subscriber(self) -> None:
        """Give the SUB socket a new connection, to which ZeroMQ sends only the current subscriptions."""
        self._unheard_unsubscribes = 0
        if self._subscriber and self._events_port:
            self._disconnect(self._subscriber, self._events_port)
            self._connect(self._subscriber, self._events_port)

    def _try_other_family(self) -> None:
        """Switch between IPv4 and IPv6 after a failure to connect to a host name.

        ZeroMQ looks a name up in one family only, so the two take turns until one connects.
        """
        if self._address.is_name and not self._reconnect_timer:
            self._reconnect_dealer_after(OTHER_FAMILY_PAUSE_S)
            self._ipv6 = not self._ipv6

    def _current_address(self) -> Address:
        return self._address.in_family(ipv6=self._ipv6)

    def _reconnect_dealer_after(self, pause_s: float) -> None:
        """Disconnect the DEALER socket at once, and connect it again after `pause_s`."""
        if self._reconnect_timer:
            self._reconnect_timer.cancel()
        self._disconnect(self._dealer, self._address.port)
        self._reconnect_timer = asyncio.get_running_loop().call_later(pause_s, self._reconnect_dealer)

    def _reconnect_dealer(self) -> None:
        self._reconnect_timer = None
        self._subscriber_must_reconnect = True
        self.refusal = ""
        self._connect(self._dealer, self._address.port)

    def _disconnect(self, socket: LoopSocket, port: int) -> None:
        address = self._address._replace(port=port)
        for ipv6 in (False, True):
            with suppress(zmq.ZMQError):  # the socket never connected there, or ZeroMQ has given up
                socket.raw.disconnect(str(address.in_family(ipv6=ipv6)))
        socket.poll_soon()

    def _connect(self, socket: LoopSocket, port: int) -> None:
        socket.raw.ipv6 = self._ipv6
        socket.raw.connect(str(self._current_address()._replace(port=port)))
        socket.poll_soon()
