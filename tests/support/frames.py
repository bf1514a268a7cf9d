"""Talking to a broker in bare frames, as a client in another language would."""

import asyncio
from collections import deque
from contextlib import contextmanager

import msgspec
import zmq
import zmq.asyncio

from runwire.config.local_key import keys_of
from runwire_protocol import wire


def envelope(number, request, id="", space="default"):
    body = request if isinstance(request, bytes) else wire.pack(request)
    return wire.pack(wire.WireRequest(number, space, id, msgspec.Raw(body)))


async def eventually(condition):
    """Wait for something that no view shows."""
    while not condition():
        await asyncio.sleep(0.005)


class Dealer:
    def __init__(self, socket):
        self.socket, self._replies = socket, deque()

    async def reply(self):
        while not self._replies:
            self._replies += wire.unframe(await self.socket.recv(), list[wire.Reply])
        return self._replies.popleft()

    async def ask(self, request, id=""):
        """The result, or the failure's code."""
        await self.socket.send(wire.frame([envelope(1, request, id)]))
        reply = await self.reply()
        if reply.failure:
            return reply.failure.code
        return wire.decode(reply.result, wire.reply_type(type(request)))


@contextmanager
def dealer(url, **options):
    with zmq.asyncio.Context() as context, context.socket(zmq.DEALER) as socket:
        for name, value in {"linger": 0, **keys_of(None).options, **options}.items():
            setattr(socket, name, value)
        socket.connect(url)
        yield Dealer(socket)
