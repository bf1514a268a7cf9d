"""A ZeroMQ socket that the event loop drives by callbacks. `zmq.asyncio` would cost a future per frame."""

import asyncio
from collections.abc import Callable
from typing import Any

import zmq

MAX_FRAMES_PER_POLL = 256
MAX_BYTES_PER_POLL = 256 * 1024
"""After reading this much from one socket, we let the event loop run its other callbacks."""
KEEPALIVE = {"tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2, "tcp_keepalive_cnt": 3}
"""The socket options that turn on TCP keepalive.

A machine that loses power closes no connection, and a socket that only listens would wait for it for ever.
"""

# Plain integers, because operations on pyzmq's enums are slow.
_EVENTS = int(zmq.EVENTS)
_POLLIN = int(zmq.POLLIN)
_POLLOUT = int(zmq.POLLOUT)
_NOBLOCK = int(zmq.NOBLOCK)


class LoopSocket:
    """A ZeroMQ socket that calls `on_frame` for each message it receives, and `on_writable` when it has room.

    `on_frame` gets one argument for each frame of the message. A ROUTER's message is the peer's identity and
    the frame, a monitor's (a PAIR) is the event and the address, and any other's is a single frame.

    ZeroMQ's file descriptor signals a change, not readiness, and any call on the socket can swallow that
    signal. So whoever uses `raw`, the pyzmq socket, must call `poll_soon` afterwards.
    """

    def __init__(
        self,
        context: zmq.Context[Any],
        kind: int,
        on_frame: Callable[..., None],
        on_writable: Callable[[], None] | None = None,
        **options: int | bytes,
    ) -> None:
        self.raw: zmq.Socket[bytes] = context.socket(kind)
        for name, value in {"linger": 0, **KEEPALIVE, **options}.items():
            setattr(self.raw, name, value)
        self._is_multipart = kind in (zmq.ROUTER, zmq.PAIR)
        self._on_frame = on_frame
        self._on_writable = on_writable
        self._loop = asyncio.get_running_loop()
        self._poll_scheduled = False
        self._descriptor = self.raw.fileno()
        self._loop.add_reader(self._descriptor, self._on_signal)

    def send(self, frame: bytes) -> bool:
        """Queue a frame to be sent. Return False if the socket is disconnected or full."""
        if not self._poll_scheduled:
            self.poll_soon()
        try:
            self.raw.send(frame, _NOBLOCK)
        except zmq.Again:
            return False
        return True

    def poll_soon(self) -> None:
        """Have the event loop's next pass check whether the socket can be read or written."""
        if not self._poll_scheduled:
            self._poll_scheduled = True
            self._loop.call_soon(self._poll)

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        self.raw.close()

    def _on_signal(self) -> None:
        if not self._poll_scheduled:
            self._poll()

    def _poll(self) -> None:
        """Ask ZeroMQ whether the socket can be read or written, and call the callbacks accordingly."""
        self._poll_scheduled = False
        raw = self.raw
        if raw.closed:
            return
        events = int(raw.get(_EVENTS))
        if events & _POLLIN:
            self.poll_soon()  # to poll again afterwards, even if a callback raises or messages are left
            self._receive()
        if self._on_writable and events & _POLLOUT:
            self._on_writable()

    def _receive(self) -> None:
        """Pass waiting messages to `on_frame`, until none is left or this poll has read its share.

        Asking whether there is another message costs a system call, so we read until a read fails.
        """
        raw = self.raw
        received_bytes = 0
        for _ in range(MAX_FRAMES_PER_POLL):
            try:
                frames = raw.recv_multipart(_NOBLOCK) if self._is_multipart else (raw.recv(_NOBLOCK),)
            except zmq.Again:
                return
            self._on_frame(*frames)
            received_bytes += len(frames[-1])
            if received_bytes > MAX_BYTES_PER_POLL or raw.closed:
                return
