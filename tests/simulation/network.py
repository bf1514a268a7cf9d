"""A network that drops, repeats and delays frames, in place of ZeroMQ."""

import asyncio
from itertools import count

from runwire_protocol import wire

LONGEST_DELAY_S = 1.5


class Network:
    def __init__(self, world):
        self.world = world
        self.trouble = self.broadcast_trouble = 0.0
        """The chance that a request or reply, and that a broadcast, goes wrong."""
        self.cut = set()
        """The processes that can reach nothing."""
        self._links = {}
        self._identities = count()
        self._broker = self._server = None

    def link(self, url, keys, on_frame, on_writable, on_refused):
        link = Link(self, on_frame, on_writable)
        self._links[link.identity] = link
        return link

    def identity(self):
        return b"%d" % next(self._identities)

    def attach(self, server):
        """A broker has started. Every client reconnects, as a new peer."""
        self._broker, self._server = asyncio.get_running_loop(), server
        links = [link for link in self._links.values() if link.open and link.process.alive]
        for link in links:
            link.identity = self.identity()
            link.process.call_later(self.world.random.uniform(0, 0.1), link.on_writable)
        self._links = {link.identity: link for link in links}

    def to_broker(self, link, frame):
        if not (self._broker and self._broker.alive):
            return False
        self._carry(link, self._broker, self.trouble, self._server.receive, link.identity, frame)
        return True

    def to_client(self, identity, frame):
        if link := self._links.get(identity):
            self._carry(link, link.process, self.trouble, link.hear, frame)
        return link is not None

    def broadcast(self, frame):
        prefix = frame[: frame.index(0) + 1]
        for link in self._links.values():
            if prefix in link.prefixes:
                self._carry(link, link.process, self.broadcast_trouble, link.hear_piece, frame)

    def echo(self, link, probe):
        self._carry(link, link.process, self.broadcast_trouble, link.hear_piece, probe)

    def _carry(self, link, process, trouble, receive, *arguments):
        if link.process in self.cut or not process.alive or self.world.over:
            return
        random = self.world.random
        delays = [random.uniform(0.0002, 0.002)]
        if random.random() < trouble:
            late = random.uniform(0, random.choice([0.05, LONGEST_DELAY_S]))
            delays = random.choice([[], [late], [*delays, late]])
        for delay in delays:
            process.call_later(delay, receive, *arguments)


class Link:
    def __init__(self, network, on_frame, on_writable):
        self._network, self._on_frame, self.on_writable = network, on_frame, on_writable
        self.process = asyncio.get_running_loop()
        self.identity = network.identity()
        self.prefixes = set()
        self.open = True
        self.refusal = ""

    def send(self, frame):
        return self._network.to_broker(self, frame)

    def listen(self, port, on_piece):
        self._on_piece = on_piece

    def subscribe(self, prefix, on):
        if not prefix.startswith(wire.SUBSCRIPTION_PROBE):
            (self.prefixes.add if on else self.prefixes.discard)(prefix)
        elif on:
            self._network.echo(self, prefix)

    def hear(self, frame):
        if self.open and self.process not in self._network.cut:
            self._on_frame(frame)

    def hear_piece(self, frame):
        if self.open:
            self._on_piece(frame)

    def close(self):
        self.open = False
