"""The broker's two sockets: ROUTER for requests, and XPUB for broadcasts. Neither ever blocks."""

import os
from collections import deque
from collections.abc import Callable

import zmq

from runwire.config.addresses import Address
from runwire.transport.flow_control import SMALL_BYTES
from runwire.transport.zmq_socket import Socket
from runwire_broker.authorized_keys import Admission, server_keys
from runwire_broker.settings import Settings
from runwire_protocol import wire
from runwire_protocol.errors import RunwireError

UNREAD_FRAMES = 16
LONGEST_SUBSCRIPTION = 2048
_SUBSCRIBED_TO_PROBE = b"\x01" + wire.PROBE
_MORE, _NOBLOCK = int(zmq.SNDMORE | zmq.NOBLOCK), int(zmq.NOBLOCK)


class Listeners:
    """ZeroMQ bounds a queue in frames. Small frames are left to it, and large ones are counted in bytes.

    Downloads are counted apart from the other frames, so that a large reply never costs a small one its room.
    """

    def __init__(self, settings: Settings, on_request: Callable[..., None]) -> None:
        self._queue_bytes = settings.connection_queue_bytes
        self._large: dict[tuple[bytes, bool], deque[tuple[zmq.MessageTracker, int]]] = {}
        keys = server_keys(settings)
        self._context = zmq.Context()
        self._admission = Admission(self._context, keys, settings.client_keys)
        mark = settings.connection_queue_bytes // wire.PIECE_BYTES
        self._router = Socket(
            self._context,
            zmq.ROUTER,
            on_request,
            router_mandatory=1,
            sndhwm=mark,
            rcvhwm=UNREAD_FRAMES,
            maxmsgsize=2 * settings.frame_bytes,  # up to here a frame gets an error; past it, a disconnect
        )
        self._router.raw.copy_threshold = (
            0  # or pyzmq would copy, and report as sent, what it is asked to track
        )
        self._publisher = Socket(
            self._context, zmq.XPUB, self._on_subscription, sndhwm=mark, maxmsgsize=LONGEST_SUBSCRIPTION
        )
        for socket in (self._router, self._publisher):
            socket.raw.curve_secretkey, socket.raw.curve_server = keys.secret, True
        self.broadcast = self._publisher.send
        try:
            self.address = _bind(self._router, Address.parse(settings.listen), "listen")
            self.events_address = self._bind_events(settings.events)
        except RunwireError:
            self.close()
            raise
        self.own_url = _own_url(self.address, settings.key)
        """How this process reaches its own broker."""

    def _bind_events(self, url: str) -> Address:
        if url:
            return _bind(self._publisher, Address.parse(url), "events")
        try:
            return _bind(
                self._publisher, self.address._replace(port=(self.address.port + 1) % 65536), "events"
            )
        except RunwireError:  # clients are told the port, so any will do
            return _bind(self._publisher, self.address._replace(port=0), "events")

    def send(self, peer: bytes, frame: bytes) -> bool:
        """Send a frame, unless its peer has gone or is too far behind. The client will ask again."""
        large, router = len(frame) > wire.PIECE_BYTES, self._router
        queue = peer, len(frame) > SMALL_BYTES
        if large and self._unread_bytes(queue) > self._queue_bytes:
            return False
        router.poke()
        try:
            router.raw.send(peer, _MORE)
            tracker = router.raw.send(frame, _NOBLOCK, copy=not large, track=large)
        except zmq.ZMQError:
            return False
        if large and tracker:
            self._large.setdefault(queue, deque()).append((tracker, len(frame)))
        return True

    def _unread_bytes(self, queue: tuple[bytes, bool]) -> int:
        for known, frames in list(self._large.items()):
            while frames and frames[0][0].done:
                frames.popleft()
            if not frames:
                del self._large[known]
        return sum(size for _, size in self._large.get(queue, ()))

    def _on_subscription(self, frame: bytes) -> None:
        if frame.startswith(_SUBSCRIBED_TO_PROBE):
            self._publisher.send(frame[1:])

    def close(self) -> None:
        self._router.close()
        self._publisher.close()
        self._admission.stop()
        self._context.term()


def _own_url(address: Address, key: str) -> str:
    if address.is_wildcard:
        address = address._replace(host="[::1]" if address.is_ipv6 else "127.0.0.1")
    return f"{address}?key={os.path.abspath(os.path.expanduser(key))}" if key else str(address)


def _bind(socket: Socket, address: Address, setting: str) -> Address:
    address = address.resolved()
    try:
        socket.raw.ipv6 = address.is_ipv6
        socket.raw.bind(str(address))
    except zmq.ZMQError as error:
        cause = zmq.strerror(error.errno or 0).lower()
        raise RunwireError(
            "invalid",
            f"Cannot listen on {address}: {cause}. Stop what uses it, or choose another with --{setting}.",
        ) from None
    socket.poke()
    return Address.parse(socket.raw.get_string(zmq.LAST_ENDPOINT))
