"""The broker's two sockets: ROUTER for requests, and XPUB for broadcasts. Neither ever blocks."""

import os
from collections import deque
from collections.abc import Callable

import zmq

from runwire.config.addresses import Address
from runwire.transport.flow_control import SMALL_BYTES
from runwire.transport.zmq_socket import LoopSocket
from runwire_broker.authorized_keys import KeyAuthenticator, server_keys
from runwire_broker.settings import Settings
from runwire_protocol import wire
from runwire_protocol.errors import RunwireError

MAX_UNREAD_FRAMES = 16
MAX_SUBSCRIPTION_BYTES = 2048
_SUBSCRIBED_TO_PROBE = b"\x01" + wire.SUBSCRIPTION_PROBE
_MORE = int(zmq.SNDMORE | zmq.NOBLOCK)
_NOBLOCK = int(zmq.NOBLOCK)

_PeerQueue = tuple[bytes, bool]
"""The key under which unread bytes are counted: a peer's identity, and whether the frames are downloads."""


class Listeners:
    """Owns the broker's two sockets, and bounds what waits in them for each peer.

    ZeroMQ bounds a queue in frames, not in bytes. That is enough for small frames. The bytes of large frames
    that a peer has not read are counted here. Downloads, which are frames over `SMALL_BYTES`, have a count of
    their own, so that they never take the room of smaller replies.
    """

    def __init__(self, settings: Settings, on_request: Callable[..., None]) -> None:
        self._queue_bytes = settings.connection_queue_bytes
        self._large_frames: dict[_PeerQueue, deque[tuple[zmq.MessageTracker, int]]] = {}
        """The large frames that may not have left yet, each as its tracker and its size."""
        keys = server_keys(settings)
        self._context = zmq.Context()
        self._authenticator = KeyAuthenticator(self._context, keys, settings.client_keys)
        max_queued_frames = settings.connection_queue_bytes // wire.FRAGMENT_BYTES
        self._router = LoopSocket(
            self._context,
            zmq.ROUTER,
            on_request,
            router_mandatory=1,
            sndhwm=max_queued_frames,
            rcvhwm=MAX_UNREAD_FRAMES,
            maxmsgsize=2 * settings.frame_bytes,  # a frame beyond even this gets no error, but a disconnect
        )
        # Otherwise pyzmq copies a frame that it was asked to track, and reports it as sent at once.
        self._router.raw.copy_threshold = 0
        self._publisher = LoopSocket(
            self._context,
            zmq.XPUB,
            self._on_subscription,
            sndhwm=max_queued_frames,
            maxmsgsize=MAX_SUBSCRIPTION_BYTES,
        )
        for socket in (self._router, self._publisher):
            socket.raw.curve_secretkey = keys.secret
            socket.raw.curve_server = True
        self.broadcast: Callable[[bytes], object] = self._broadcast
        try:
            self.address = _bind(self._router, Address.parse(settings.listen), "listen")
            self.events_address = self._bind_events(settings.events)
        except RunwireError:
            self.close()
            raise
        self.own_url = url_from_this_process(self.address, settings.key)
        """The URL by which this process reaches its own broker."""

    def _bind_events(self, url: str) -> Address:
        """Bind the broadcast socket at `url`, or else at the port after the request socket's, or any port."""
        if url:
            return _bind(self._publisher, Address.parse(url), "events")
        next_port = (self.address.port + 1) % 65536
        try:
            return _bind(self._publisher, self.address._replace(port=next_port), "events")
        except RunwireError:  # clients are told the port, so any will do
            return _bind(self._publisher, self.address._replace(port=0), "events")

    def send(self, peer: bytes, frame: bytes) -> bool:
        """Send a frame. Drop it and return False if the peer has gone or has too much unread."""
        router = self._router
        large = len(frame) > wire.FRAGMENT_BYTES
        queue = peer, len(frame) > SMALL_BYTES
        if large and self._unread_bytes(queue) > self._queue_bytes:
            return False
        try:
            router.raw.send(peer, _MORE)
            tracker = router.raw.send(frame, _NOBLOCK, copy=not large, track=large)
        except zmq.ZMQError:
            return False
        finally:
            router.poll_if_ready()
        if large and tracker:
            self._large_frames.setdefault(queue, deque()).append((tracker, len(frame)))
        return True

    def _broadcast(self, frame: bytes) -> None:
        """Send a frame to its subscribers. ZeroMQ drops it for any whose queue is full."""
        self._publisher.poll_soon()
        self._publisher.raw.send(frame, _NOBLOCK)

    def _unread_bytes(self, queue: _PeerQueue) -> int:
        """The bytes of large frames that still wait in one queue. Frames that have left are forgotten."""
        for known, frames in list(self._large_frames.items()):
            while frames and frames[0][0].done:
                frames.popleft()
            if not frames:
                del self._large_frames[known]
        return sum(size for _, size in self._large_frames.get(queue, ()))

    def _on_subscription(self, frame: bytes) -> None:
        """Echo a probe subscription, which tells its sender that its earlier subscriptions are in effect."""
        if frame.startswith(_SUBSCRIBED_TO_PROBE):
            self._publisher.send(frame[1:])

    def close(self) -> None:
        self._router.close()
        self._publisher.close()
        self._authenticator.stop()
        self._context.term()


def url_from_this_process(address: Address, key: str) -> str:
    """The URL for connecting to `address` from this process: loopback for a wildcard, with the key file."""
    if address.is_wildcard:
        address = address._replace(host="[::1]" if address.is_ipv6 else "127.0.0.1")
    return f"{address}?key={os.path.abspath(os.path.expanduser(key))}" if key else str(address)


def _bind(socket: LoopSocket, address: Address, setting: str) -> Address:
    """Bind a socket and return the address that it got. `setting` is the flag that an error suggests."""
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
    socket.poll_soon()
    return Address.parse(socket.raw.get_string(zmq.LAST_ENDPOINT))
