"""A TCP relay that fails as a network does: it closes connections, goes silent, or delivers late."""

import asyncio
from contextlib import suppress
from typing import Self


class Relay:
    """Forwards from one port of loopback to another, for the length of an `async with`. 0 picks a port."""

    def __init__(self, port: int, target: int) -> None:
        self.port, self._target = port, target
        self._awake = self._open = True
        self._writers: set[asyncio.StreamWriter] = set()
        self._dead: set[asyncio.StreamWriter] = set()
        self._far_ends: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}
        self._delayed: dict[asyncio.StreamWriter, bytearray] = {}
        self._awaited: tuple[bytes, asyncio.Event] | None = None

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", self.port)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.refuse()

    def cut(self) -> None:
        """Close every connection, so that both ends know."""
        for writer in self._writers:
            writer.transport.abort()

    def refuse(self) -> None:
        """Close every connection, and each one made before `wake`."""
        self._open = False
        self.cut()

    def sleep(self) -> None:
        """Every connection, and each one made before `wake`, stays open and never carries anything again."""
        self._awake = False
        self._dead |= self._writers

    def wake(self) -> None:
        self._awake = self._open = True

    def delay_all(self) -> None:
        """What the open connections send from now on reaches the target only with `deliver`."""
        self._delayed = {writer: bytearray() for writer in self._far_ends if writer not in self._dead}

    async def delay(self, text: bytes) -> None:
        """Wait for a connection to send `text`. That, and what follows it there, waits for `deliver`."""
        self._awaited = text, (seen := asyncio.Event())
        await seen.wait()

    async def deliver(self) -> None:
        """Let it arrive, and return when the target has read to the end and closed those connections."""
        ends = [self._far_ends[writer] for writer in self._delayed]
        for writer, delayed in self._delayed.items():
            if not writer.is_closing():
                with suppress(OSError):
                    writer.write(delayed)
                    writer.write_eof()
        await asyncio.gather(*ends)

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
        far_end = self._far_ends[far_writer] = asyncio.create_task(self._forward(far_reader, writer))
        await asyncio.gather(self._forward(reader, far_writer), far_end)
        for each in (writer, far_writer):  # both ends have gone
            each.close()
            self._writers.discard(each)
            self._dead.discard(each)
        self._delayed.pop(far_writer, None)
        del self._far_ends[far_writer]

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(65536):
                if self._awaited and self._awaited[0] in data and writer in self._far_ends:
                    self._awaited[1].set()
                    self._delayed[writer], self._awaited = bytearray(data), None
                elif writer in self._delayed:
                    self._delayed[writer] += data
                elif writer not in self._dead and not writer.is_closing():
                    writer.write(data)
        if writer not in self._dead and writer not in self._delayed:
            writer.close()
