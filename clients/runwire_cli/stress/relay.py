"""A TCP relay that fails as a network does: it closes connections, goes silent, or delivers late."""

import asyncio
from contextlib import suppress
from typing import Self


class Relay:
    """Forwards from one port of loopback to another, for the length of an `async with`. 0 picks a port."""

    def __init__(self, port: int, target: int) -> None:
        self.port, self._target = port, target
        self._awake = self._open = True
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._writers: set[asyncio.StreamWriter] = set()
        self._dead: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", self.port)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.refuse()
        self._flowing.set()

    def cut(self) -> None:
        """Close every connection, so that both ends know."""
        for writer in self._writers:
            writer.transport.abort()
        self._writers, self._dead = set(), set()

    def refuse(self) -> None:
        """Close every connection, and each one made before `wake`."""
        self._open = False
        self.cut()

    def sleep(self) -> None:
        """Every connection, and each one made before `wake`, stays open and never carries anything again."""
        self._awake = False
        self._dead |= self._writers

    def hold(self) -> None:
        """Keep all that is sent until `wake`, and deliver it then, even if its sender has given up."""
        self._flowing.clear()

    def wake(self) -> None:
        self._awake = self._open = True
        self._flowing.set()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        except OSError:
            writer.transport.abort()
            return
        self._writers |= {writer, far_writer}
        if not self._open:
            self.cut()
        elif not self._awake:
            self.sleep()
        await asyncio.gather(self._forward(reader, far_writer), self._forward(far_reader, writer))
        for each in (writer, far_writer):  # both ends have gone
            each.close()
            self._writers.discard(each)
            self._dead.discard(each)

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(65536):
                await self._flowing.wait()
                if writer not in self._dead and not writer.is_closing():
                    writer.write(data)
        await self._flowing.wait()
        if writer not in self._dead:
            writer.close()
