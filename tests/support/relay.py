"""A TCP relay whose connections can go dead without closing, as they do while a laptop sleeps."""

import asyncio
from contextlib import suppress


class Relay:
    """Forwards from one port of loopback to another, for the length of an `async with`."""

    def __init__(self, port, target):
        self._port, self._target = port, target
        self._awake = True
        self._writers, self._dead = set(), set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def sleep(self):
        """Every connection, and each one made before `wake`, stays open and never carries anything again."""
        self._awake = False
        self._dead |= self._writers

    def wake(self):
        self._awake = True

    def cut(self):
        """Close every connection, so that both ends know."""
        for writer in self._writers:
            writer.transport.abort()

    async def _accept(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers |= {writer, far_writer}
        if not self._awake:
            self.sleep()
        await asyncio.gather(self._forward(reader, far_writer), self._forward(far_reader, writer))

    async def _forward(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if writer not in self._dead:
                    writer.write(data)
        if writer not in self._dead:
            writer.close()
