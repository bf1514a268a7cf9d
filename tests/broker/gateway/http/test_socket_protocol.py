"""Nothing that a WebSocket's peer sends makes a buffer grow without bound."""

import asyncio
import socket
from contextlib import asynccontextmanager

from websockets.frames import Frame, Opcode

from runwire_broker.gateway import hosting
from runwire_broker.gateway.http import socket_protocol
from runwire_protocol.limits import KIB
from tests.support.frames import eventually
from tests.support.raw_http import UPGRADE, Connections, head, status


def frame(opcode, data=b"", fin=True):
    return Frame(opcode, data, fin).serialize(mask=True)


@asynccontextmanager
async def after_sending(data):
    """The server's side of a socket that has sent `data`, up to a message that the app does not take."""
    accepted = asyncio.Future()

    async def app(scope, receive, send):
        await send({"type": "websocket.accept"})
        accepted.set_result(send.__self__)
        await done.wait()

    done = asyncio.Event()
    async with hosting.serving(app, "127.0.0.1:0") as http:
        with Connections(http) as connections:
            connections.callback(done.set)
            reader, writer = await connections.open(head("GET", "/", UPGRADE))
            assert await status(reader) == 101
            protocol = await accepted
            protocol.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, KIB)
            writer.transport.pause_reading()
            writer.write(data)
            yield protocol


async def test_pongs_that_are_not_read_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(socket_protocol, "UNSENT_BYTES", 16 * KIB)
    async with after_sending(frame(Opcode.PING, bytes(125)) * 8000 + frame(Opcode.TEXT)) as protocol:
        await eventually(lambda: protocol.read_paused)
        assert 16 * KIB < protocol.transport.get_write_buffer_size() < 32 * KIB


async def test_empty_fragments_are_not_kept():
    fragments = frame(Opcode.CONT, fin=False) * 1000 + frame(Opcode.CONT, b"b", fin=False)
    async with after_sending(frame(Opcode.TEXT, b"a", fin=False) + fragments) as protocol:
        await eventually(lambda: b"b" in protocol.frames)
        assert protocol.frames == [b"a", b"b"]


async def test_few_tiny_messages_wait_for_the_app():
    async with after_sending(frame(Opcode.TEXT) * 20_000) as protocol:
        await eventually(lambda: protocol.read_paused)
        assert protocol.queue.qsize() < 1000


async def test_a_shutdown_just_after_the_peers_close_raises_nothing():
    async with after_sending(b"") as protocol:
        protocol.data_received(frame(Opcode.CLOSE))
        protocol.shutdown()
        assert protocol.transport.is_closing()
