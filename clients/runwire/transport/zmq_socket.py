"""A ZeroMQ socket on the event loop, without a future for each frame."""

import asyncio
from collections.abc import Callable
from typing import Any

import zmq

FRAMES_PER_WAKE = 256
BYTES_PER_WAKE = 256 * 1024
KEEPALIVE = {"tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2, "tcp_keepalive_cnt": 3}
"""A machine that loses power closes nothing, and a socket that only listens would wait for it for ever."""

_EVENTS, _POLLIN, _POLLOUT, _NOBLOCK = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.POLLOUT), int(zmq.NOBLOCK)


class Socket:
    """Calls `on_frame` for each frame, after the peer's identity on a ROUTER.

    ZeroMQ's descriptor signals changes, not readiness, and any call on the socket can swallow the signal.
    So whoever uses `raw` calls `poke` afterwards.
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
        self._routed = kind == zmq.ROUTER
        self._on_frame, self._on_writable = on_frame, on_writable
        self._loop = asyncio.get_running_loop()
        self._poked = False
        self._descriptor = self.raw.fileno()
        self._loop.add_reader(self._descriptor, self._on_signal)

    def send(self, frame: bytes) -> bool:
        """Queue a frame, unless the socket is disconnected or full."""
        if not self._poked:
            self.poke()
        try:
            self.raw.send(frame, _NOBLOCK)
        except zmq.Again:
            return False
        return True

    def poke(self) -> None:
        if not self._poked:
            self._poked = True
            self._loop.call_soon(self._drain)

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        self.raw.close()

    def _on_signal(self) -> None:
        if not self._poked:
            self._drain()

    def _drain(self) -> None:
        self._poked, raw = False, self.raw
        if raw.closed:
            return
        events = int(raw.get(_EVENTS))
        if events & _POLLIN:
            self.poke()  # to look again afterwards, whatever happens meanwhile
            self._receive()
        if self._on_writable and events & _POLLOUT:
            self._on_writable()

    def _receive(self) -> None:
        """Asking whether there is a frame costs a system call, so read until there is none."""
        raw, size = self.raw, 0
        for _ in range(FRAMES_PER_WAKE):
            try:
                parts = raw.recv_multipart(_NOBLOCK) if self._routed else (raw.recv(_NOBLOCK),)
            except zmq.Again:
                return
            self._on_frame(*parts)
            size += len(parts[-1])
            if size > BYTES_PER_WAKE or raw.closed:
                return
