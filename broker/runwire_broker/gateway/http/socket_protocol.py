"""Uvicorn's WebSocket protocol, with a bound on each of its buffers.

It also sends a message in fragments, for which ASGI has no event. Without that the server copies a whole
snapshot for each reader, and keeps it for one that does not read. And it sends a small message by a plain
call, so that no task has to wake for it.
"""

import struct
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState
from websockets.frames import Frame
from websockets.protocol import State

from runwire_protocol.limits import KIB

FRAGMENT = "runwire.websocket.fragment"
"""The name of the ASGI extension, and the type of its event, which has UTF-8 `bytes` and `more`."""
SEND_NOW = "runwire.websocket.send_now"
"""The name of the ASGI extension whose `send` is `SocketProtocol.send_now`."""
UNSENT_BYTES = 512 * KIB
"""Pings go unanswered while more than this is unsent. Only pongs that nobody reads can pile up so high."""

_WHOLE_TEXT = 0x81
"""The first byte of a frame that holds a whole text message."""
_OPEN = State.OPEN
_short_header = struct.Struct("!BB").pack
_medium_header = struct.Struct("!BBH").pack


class SocketProtocol(WebSocketsSansIOProtocol):
    """Uvicorn's WebSocket connection, with bounded buffers and two ASGI extensions for sending."""

    def handle_ping(self) -> None:
        pongs = self.conn.data_to_send()
        if self.transport.get_write_buffer_size() <= UNSENT_BYTES:
            self.transport.write(b"".join(pongs))

    def handle_cont(self, event: Frame) -> None:
        if event.data or event.fin:  # empty fragments would be kept, and never reach the limit on size
            super().handle_cont(event)

    def shutdown(self) -> None:
        if not self.transport.is_closing():  # uvicorn raises if the peer has just closed the socket
            super().shutdown()

    async def run_asgi(self) -> None:
        self.scope["extensions"][FRAGMENT] = {}
        self.scope["extensions"][SEND_NOW] = {"send": self.send_now}
        try:
            await super().run_asgi()
        finally:
            del self.scope["extensions"][SEND_NOW]  # or the scope and the connection would form a cycle

    def send_now(self, text: bytes) -> bool:
        """Send UTF-8 of under 64 KiB as one message. Return False, and send nothing, if that would wait.

        The frame is made here, since the library takes several times as long. With no compression and no
        mask, it is only a length and the text.
        """
        conn = self.conn
        size = len(text)
        if size > 0xFFFF or conn.state is not _OPEN or conn.expect_continuation_frame:
            return False
        if not self.writable.is_set() or self.transport.is_closing():
            return False
        header = _short_header(_WHOLE_TEXT, size) if size < 126 else _medium_header(_WHOLE_TEXT, 126, size)
        self.transport.write(header + text)
        return True

    async def send(self, message: Any) -> None:
        if (text := message.get("text")) and self.send_now(text.encode()):
            return
        if message["type"] != FRAGMENT:
            await super().send(message)
            return
        if not message["more"] and self.send_now(message["bytes"]):
            return
        await self.writable.wait()
        if self.transport.is_closing():
            raise ConnectionResetError
        send = self.conn.send_continuation if self.conn.expect_continuation_frame else self.conn.send_text
        try:
            send(message["bytes"], fin=not message["more"])
        except InvalidState:
            raise ConnectionResetError from None
        self.transport.write(b"".join(self.conn.data_to_send()))
