"""Sending a WebSocket message in fragments, for which ASGI has no event.

Without it the server copies a whole snapshot for each reader, and keeps it for one that does not read.
"""

from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState

FRAGMENT = "runwire.websocket.fragment"
"""The name of the ASGI extension, and the type of its event, which has UTF-8 `bytes` and `more`."""


class FragmentingProtocol(WebSocketsSansIOProtocol):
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
