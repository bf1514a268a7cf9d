"""A client's two sockets: DEALER for requests, and SUB for broadcasts."""

from collections.abc import Callable

import zmq

from runwire.addresses import Address
from runwire.sockets import Socket
from runwire_protocol.errors import RunwireError

UNSENT_FRAMES = 64
UNREAD_PIECES = 4096


class _Context(zmq.Context[zmq.Socket[bytes]]):
    """One for all of a process's connections, with room for more than ZeroMQ's usual 1,023 sockets."""

    _instance = None

    def __init__(self, io_threads: int = 1) -> None:
        super().__init__(io_threads)
        self.set(zmq.MAX_SOCKETS, self.get(zmq.SOCKET_LIMIT))


class Link:
    def __init__(self, url: str, on_frame: Callable[[bytes], None], on_writable: Callable[[], None]) -> None:
        self._address = Address.parse(url)
        self._context = _Context.instance()
        # `immediate` queues nothing while the broker is away, so a call that timed out stays unsent.
        self._dealer = Socket(
            self._context, zmq.DEALER, on_frame, on_writable, immediate=1, sndhwm=UNSENT_FRAMES
        )
        self._subscriber: Socket | None = None
        self._events_port = 0
        try:
            self._connect(self._dealer, self._address.port)
        except zmq.ZMQError as error:
            self.close()
            raise RunwireError("invalid", f"Cannot connect to {url!r}: {error.strerror}.") from None

    def send(self, frame: bytes) -> bool:
        return self._dealer.send(frame)

    def listen(self, port: int, on_piece: Callable[[bytes], None]) -> None:
        """Take broadcasts from `port`. A broker that restarts may name another. 0 is not known yet."""
        if self._subscriber is None:
            # With a send mark, ZeroMQ would drop subscriptions.
            self._subscriber = Socket(self._context, zmq.SUB, on_piece, sndhwm=0, rcvhwm=UNREAD_PIECES)
        if port != self._events_port:
            if self._events_port:
                self._subscriber.raw.disconnect(str(self._address._replace(port=self._events_port)))
            self._events_port = port
            self._connect(self._subscriber, port)

    def subscribe(self, prefix: bytes, on: bool) -> None:
        if self._subscriber and not self._subscriber.raw.closed:
            self._subscriber.raw.set(zmq.SUBSCRIBE if on else zmq.UNSUBSCRIBE, prefix)
            self._subscriber.poke()

    def close(self) -> None:
        for socket in (self._dealer, self._subscriber):
            if socket:
                socket.close()

    def _connect(self, socket: Socket, port: int) -> None:
        socket.raw.ipv6 = self._address.is_ipv6
        socket.raw.connect(str(self._address._replace(port=port)))
        socket.poke()
