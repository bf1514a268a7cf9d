"""Uvicorn's WebSocket protocol, with a bound on each of its buffers.

It also sends a message in fragments, for which ASGI has no event. Without that the server copies a whole
snapshot for each reader, and keeps it for one that does not read.
"""

from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState
from websockets.frames import Frame

from runwire_protocol.limits import KIB

FRAGMENT = "runwire.websocket.fragment"
"""The name of the ASGI extension, and the type of its event, which has UTF-8 `bytes` and `more`."""
UNSENT_BYTES = 512 * KIB
"""Pings go unanswered while more than this is unsent. Only pongs that nobody reads can pile up so high."""


class SocketProtocol(WebSocketsSansIOProtocol):
    """Uvicorn's WebSocket connection, with bounded buffers and an ASGI extension that sends fragments."""

    def handle_ping(self) -> None:
        pongs = self.conn.data_to_send()
        if self.transport.get_write_buffer_size() <= UNSENT_BYTES:
            self.transport.write(b"".join(pongs))

    def handle_cont(self, event: Frame) -> None:
        if event.data or event.fin:  # empty fragments would be kept, and never reach the limit on size
            super().handle_cont(event)

    async def run_asgi(self) -> None:
        self.scope["extensions"][FRAGMENT] = {}
        await super().run_asgi()

    async def send(self, message: Any) -> None:
        if message["type"] != FRAGMENT:
            await super().send(message)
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
