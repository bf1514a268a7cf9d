"""ZeroMQ signals a change only once, so `LoopSocket` must miss none."""

import asyncio
from contextlib import ExitStack, closing

import pytest
import zmq

from runwire.transport.zmq_socket import MAX_FRAMES_PER_POLL, LoopSocket
from tests.support.frames import eventually


@pytest.fixture
async def connect():
    """Gives a function that makes a `LoopSocket`, and returns it with a plain DEALER as its peer."""
    with zmq.Context() as context, ExitStack() as sockets:

        def connect(kind, *callbacks, **options):
            socket = sockets.enter_context(closing(LoopSocket(context, kind, *callbacks, **options)))
            peer = sockets.enter_context(context.socket(zmq.DEALER))
            peer.linger, peer.rcvhwm, peer.identity = 0, 1, b"peer"
            peer.bind("inproc://peer")
            socket.raw.connect("inproc://peer")
            socket.poll_if_ready()
            return socket, peer

        yield connect


async def test_every_message_arrives_whole_though_the_callback_raises_for_the_first(connect):
    heard = []

    def hear(*frames):
        heard.append(frames)
        assert len(heard) > 1

    asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
    _, peer = connect(zmq.ROUTER, hear)
    count = MAX_FRAMES_PER_POLL + 2
    for _ in range(count):
        peer.send_multipart([b"one", b"two"])
    await eventually(lambda: len(heard) == count)
    assert set(heard) == {(b"peer", b"one", b"two")}


async def test_a_message_whose_signal_a_send_has_swallowed_arrives(connect):
    heard = []
    socket, peer = connect(zmq.DEALER, heard.append)
    peer.send(b"reply")
    socket.send(b"request")
    await eventually(lambda: heard)


async def test_room_is_reported_after_a_send_has_failed(connect):
    room = asyncio.Event()
    socket, peer = connect(zmq.DEALER, print, room.set, sndhwm=1)
    await room.wait()
    room.clear()
    sent = 0
    while socket.send(b"request"):
        sent += 1
    for _ in range(sent):
        peer.recv()
    await room.wait()
