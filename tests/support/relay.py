"""A TCP relay whose connections can go dead without closing, as they do while a laptop sleeps."""

import asyncio
from contextlib import suppress

from tests.support.frames import eventually


class Relay:
    """Forwards from one port of loopback to another, for the length of an `async with`."""

    def __init__(self, port, target):
        self._port, self._target = port, target
        self._awake, self._refusing = True, False
        self._writers, self._dead = set(), set()
        self._far_ends, self._late, self._awaited = {}, {}, None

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

    def refuse(self):
        """Close every connection, and each one made before `wake`."""
        self._refusing = True
        self.cut()

    def wake(self):
        self._awake, self._refusing = True, False

    def cut(self):
        """Close every connection, so that both ends know."""
        for writer in self._writers:
            writer.transport.abort()

    async def delay(self, text):
        """Wait for a connection to send `text`. That, and what follows it there, waits for `deliver`."""
        self._awaited = text
        await eventually(lambda: self._late)

    async def deliver(self):
        """Let it arrive, and return when the target has read to the end and closed the connection."""
        ((writer, data),) = self._late.items()
        writer.write(data)
        writer.write_eof()
        await self._far_ends[writer]

    async def _accept(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers |= {writer, far_writer}
        if not self._awake:
            self.sleep()
        if self._refusing:
            self.cut()
        self._far_ends[far_writer] = asyncio.create_task(self._forward(far_reader, writer))
        await asyncio.gather(self._forward(reader, far_writer), self._far_ends[far_writer])

    async def _forward(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if self._awaited and self._awaited in data:
                    self._late[writer], self._awaited = data, None
                elif writer in self._late:
                    self._late[writer] += data
                elif writer not in self._dead:
                    writer.write(data)
        if writer not in self._dead and writer not in self._late:
            writer.close()
