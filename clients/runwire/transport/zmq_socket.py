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
    signal. So whoever uses `raw`, the pyzmq socket, must call `poll_soon` or `poll_if_ready` afterwards.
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
        self._awaited_events = _POLLIN | _POLLOUT if on_writable else _POLLIN
        """What a poll looks for. Room is of interest only at first, and after a send has failed."""
        self._poll_scheduled = False
        self._closed = False
        self._descriptor = self.raw.fileno()
        self._loop.add_reader(self._descriptor, self._on_signal)

    def send(self, frame: bytes) -> bool:
        """Queue a frame to be sent. Return False if the socket is disconnected or full."""
        try:
            self.raw.send(frame, _NOBLOCK)
        except zmq.Again:
            if self._on_writable:
                self._awaited_events = _POLLIN | _POLLOUT
            return False
        finally:
            self.poll_if_ready()
        return True

    def poll_soon(self) -> None:
        """Have the event loop's next pass check whether the socket can be read or written."""
        if not self._poll_scheduled:
            self._poll_scheduled = True
            self._loop.call_soon(self._poll)

    def poll_if_ready(self) -> None:
        """Do as `poll_soon`, but only if a poll would find something.

        It costs a system call and mostly saves a pass of the event loop. So it suits a single use of the
        socket, and `poll_soon` suits many in a row.
        """
        if self._poll_scheduled or self._closed:
            return
        if int(self.raw.get(_EVENTS)) & self._awaited_events:
            self.poll_soon()

    def close(self) -> None:
        self._closed = True
        self._loop.remove_reader(self._descriptor)
        self.raw.close()

    def _on_signal(self) -> None:
        """Read one message without asking first, since a signal mostly means just that, and then poll."""
        if self._poll_scheduled:
            return
        try:
            self._receive(max_messages=1)
        finally:
            if not self._poll_scheduled:
                self._poll()

    def _poll(self) -> None:
        """Ask ZeroMQ whether the socket can be read or written, and call the callbacks accordingly."""
        self._poll_scheduled = False
        if self._closed:
            return
        events = int(self.raw.get(_EVENTS)) & self._awaited_events
        if events & _POLLIN:
            self.poll_soon()  # to poll again afterwards, even if a callback raises or messages are left
            self._receive(MAX_FRAMES_PER_POLL)
        if events & _POLLOUT and self._on_writable:
            self._awaited_events = _POLLIN
            self._on_writable()

    def _receive(self, max_messages: int) -> None:
        """Pass waiting messages to `on_frame`, until none is left or this poll has read its share.

        Asking whether there is another message costs a system call, so we read until a read fails.
        """
        raw = self.raw
        received_bytes = 0
        for _ in range(max_messages):
            try:
                frames = [raw.recv(_NOBLOCK)]
            except zmq.Again:
                return
            has_more = self._is_multipart
            while has_more:  # `recv_multipart` takes twice as long, as it asks the socket after each frame
                frame = raw.recv(_NOBLOCK, copy=False)
                frames.append(frame.bytes)
                has_more = frame.more
            self._on_frame(*frames)
            received_bytes += len(frames[-1])
            if received_bytes > MAX_BYTES_PER_POLL or self._closed:
                self.poll_soon()
                return
