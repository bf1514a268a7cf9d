"""A TCP relay that fails as a network does: it closes connections, goes silent, or delivers late."""

import asyncio
from contextlib import suppress
from typing import Self


class TcpRelay:
    """Forwards TCP from `port` to `target`, both on loopback, for the length of an `async with`.

    A `port` of 0 picks a free one. The methods make the relay fail in different ways.
    """

    def __init__(self, port: int, target: int) -> None:
        self.port = port
        self._target = target
        self._awake = self._open = True
        self._writers: set[asyncio.StreamWriter] = set()
        self._silenced: set[asyncio.StreamWriter] = set()
        """The connections that stay open and never carry anything again."""
        self._reply_forwarders: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}
        """For each connection to the target, the task that forwards what the target sends back."""
        self._delayed: dict[asyncio.StreamWriter, bytearray] = {}
        """The bytes that are held back on each delayed connection to the target."""
        self._delay_trigger: tuple[bytes, asyncio.Event] | None = None
        """The text that `delay` is waiting for, and the event to set when a connection sends it."""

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
        """Close every connection, and close each new one at once until `wake` is called."""
        self._open = False
        self.cut()

    def sleep(self) -> None:
        """Silence every connection, and each new one until `wake`. They stay open and carry nothing."""
        self._awake = False
        self._silenced |= self._writers

    def wake(self) -> None:
        """Let new connections work again, after `refuse` or `sleep`."""
        self._awake = self._open = True

    def delay_all(self) -> None:
        """Hold back all that the open connections send to the target from now on, until `deliver`."""
        self._delayed = {
            writer: bytearray() for writer in self._reply_forwarders if writer not in self._silenced
        }

    async def delay(self, text: bytes) -> None:
        """Wait for a connection to send `text`. Hold back that and what follows it, until `deliver`."""
        seen = asyncio.Event()
        self._delay_trigger = text, seen
        await seen.wait()

    async def deliver(self) -> None:
        """Send the target what was held back, and wait until it has closed those connections."""
        ends = [self._reply_forwarders[writer] for writer in self._delayed]
        for writer, delayed in self._delayed.items():
            if not writer.is_closing():
                with suppress(OSError):
                    writer.write(delayed)
                    writer.write_eof()
        await asyncio.gather(*ends)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            target_reader, target_writer = await asyncio.open_connection("127.0.0.1", self._target)
        except OSError:
            writer.transport.abort()
            return
        self._writers |= {writer, target_writer}
        if not self._open:
            self.cut()
        elif not self._awake:
            self.sleep()
        reply_forwarder = self._reply_forwarders[target_writer] = asyncio.create_task(
            self._forward(target_reader, writer)
        )
        await asyncio.gather(self._forward(reader, target_writer), reply_forwarder)
        for each in (writer, target_writer):  # both ends have gone
            each.close()
            self._writers.discard(each)
            self._silenced.discard(each)
        self._delayed.pop(target_writer, None)
        del self._reply_forwarders[target_writer]

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(65536):
                text, seen = self._delay_trigger or (b"", None)
                is_to_target = writer in self._reply_forwarders
                if seen and is_to_target and text in data:
                    seen.set()
                    self._delay_trigger = None
                    self._delayed[writer] = bytearray(data)
                elif writer in self._delayed:
                    self._delayed[writer] += data
                elif writer not in self._silenced and not writer.is_closing():
                    writer.write(data)
        if writer not in self._silenced and writer not in self._delayed:
            writer.close()
