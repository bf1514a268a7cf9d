"""Readers that ask a gateway for something large, take its first bytes, and then read no more."""

import asyncio
import json
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

from websockets.frames import Frame, Opcode

from tests.support.gateway import RUN
from tests.support.raw_http import UPGRADE, head

PATHS = {
    "sse": f"{RUN}/events",
    "websocket": "/v1/ws",
    "snapshot": RUN,
    "history": f"{RUN}/messages",
    "message": f"{RUN}/messages/first",
}


@contextmanager
def stalling(http):
    """`await stall(kind)` gives a socket on which a run of x's has begun to arrive."""
    loop, where, readers = asyncio.get_running_loop(), urlsplit(http), []

    async def stall(kind):
        readers.append(reader := socket.socket())
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.setblocking(False)
        await loop.sock_connect(reader, (where.hostname, where.port))
        upgrade = UPGRADE if kind == "websocket" else {}
        await loop.sock_sendall(reader, head("GET", PATHS[kind], upgrade))
        if upgrade:
            await _read_until(reader, b"\r\n\r\n")
            for said in ({"type": "auth"}, {"type": "watch", "topic": "run/chat"}):
                await loop.sock_sendall(
                    reader, Frame(Opcode.TEXT, json.dumps(said).encode()).serialize(mask=True)
                )
        await _read_until(reader, b"x" * 100)
        return reader

    try:
        yield stall
    finally:
        for reader in readers:
            reader.close()


async def _read_until(reader, wanted):
    data = b""
    while wanted not in data:
        data += (more := await asyncio.get_running_loop().sock_recv(reader, 4096))
        assert more, data
