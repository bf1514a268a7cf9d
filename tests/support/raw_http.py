"""HTTP over a bare socket, for requests that no client library would send."""

import asyncio
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

UPGRADE = {
    "connection": "upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": 13,
    "sec-websocket-key": "A" * 22 + "==",
}


def head(method, path, headers):
    lines = [f"{method} {path} HTTP/1.1", "host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


class Connections(ExitStack):
    """Opens connections to a gateway, and closes them all at the end of a `with`."""

    def __init__(self, url):
        super().__init__()
        self._port = urlsplit(str(url)).port

    async def open(self, data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        self.callback(lambda: writer.transport.abort())  # a writer that is let go closes its connection
        writer.write(data)
        return reader, writer


async def status(reader):
    return int((await reader.readline()).split()[1])


async def until_closed(reader):
    """All that comes before the other side closes or resets the connection."""
    data = b""
    with suppress(ConnectionError):
        while chunk := await reader.read(2**16):
            data += chunk
    return data
