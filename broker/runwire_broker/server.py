"""The server: it turns frames into requests for the runtime, and replies and steps back into frames.

It is all of the broker but the sockets, which it reaches only through two functions. So the simulation can
run it on a network of its own. It checks each request, bounds what one connection may have in flight, and
itself answers the few requests that need no actor.
"""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any

from msgspec import Meta, Raw
from msgspec.structs import replace

from runwire_actors.records.store import Store
from runwire_actors.runtime.recovery import Departures
from runwire_actors.runtime.runtime import Runtime
from runwire_actors.services.envelope import Envelope
from runwire_broker.cluster.ownership import Ownership, SoleOwnership
from runwire_broker.supervisor import MOVED, Supervisor
from runwire_protocol import wire
from runwire_protocol.admin_commands import (
    CONSUMERS_SPACE,
    AddConsumer,
    ForgetConsumer,
    ListSpaces,
    ReadChanges,
    StopReading,
)
from runwire_protocol.commands import (
    CheckReady,
    Command,
    GetHeads,
    GetLimits,
    GetMap,
    GetStatus,
    Heads,
    Query,
    Synced,
)
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import Id, Space
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.nodes.status import Status
from runwire_protocol.request_sizes import check_request
from runwire_protocol.state import Resolution
from runwire_protocol.worker_commands import Heartbeat, JobBatch, Push, WriteMany

BATCH_BYTES = 32 * KIB
"""Replies share a frame up to this size. A larger one goes alone, so that dropping it loses no others."""

_REQUESTS = Annotated[list[wire.WireRequest], Meta(max_length=2 * wire.MAX_IN_FLIGHT)]
"""The type of a frame's content. Its bound stops the decoding of a frame that has far too many requests."""
_FOR_MANY_SPACES = (Heartbeat, WriteMany, ReadChanges, StopReading, ListSpaces)
_ABOUT_CONSUMERS = (AddConsumer, ForgetConsumer)
_CHECKED_BY_RULES = (JobBatch, WriteMany)
"""The requests whose items are checked, and refused, one by one."""
_NOTHING = Raw(wire.pack(None))
_OVERLOADED = Failure(
    "overloaded", "This connection has too many unanswered requests. Wait for some replies."
)
_UNREAD = Failure("overloaded", "This connection has too many unread replies. Read them, and ask again.")
_DEFERRED = Failure("too_large", "The reply is larger than the request allows. Ask again with room for it.")


class Peer:
    """A connection, for as long as it has requests unanswered or replies unsent."""

    __slots__ = ("flooding", "replies", "reply_bytes", "request_bytes", "requests")

    def __init__(self) -> None:
        self.requests: dict[int, int] = {}
        """The size of each unanswered request, by its number."""
        self.request_bytes = 0
        self.replies: list[bytes] = []
        """Encoded replies that wait to be sent in one frame."""
        self.reply_bytes = 0
        self.flooding = False
        """Whether it has sent too many requests. Its frames are dropped until those are all answered."""


class Server:
    """Serves the requests of all connections. `send` and `broadcast` write a frame to the two sockets."""

    def __init__(
        self,
        store: Store,
        limits: Limits,
        send: Callable[[bytes, bytes], bool],
        broadcast: Callable[[bytes], object],
        ownership: Ownership | None = None,
        departures: Departures | None = None,
    ) -> None:
        self._store = store
        self._limits = limits
        self._frame_bytes = limits.frame_bytes
        self._send = send
        self._broadcast = broadcast
        self._ownership = ownership or SoleOwnership(store)
        self._loop = asyncio.get_running_loop()
        self.events_port = 0
        self.address = ""
        """This broker's address in the cluster's map, if it is a node."""
        self._supervisor = Supervisor(
            store, limits, self._ownership, self, self._refuse_unanswered, departures or Departures()
        )
        self.counts = self._supervisor.metrics.counts
        self.started = self._supervisor.started
        self._peers: dict[bytes, Peer] = {}
        self._to_flush: dict[bytes, Peer] = {}

    async def run(self) -> None:
        """Serve until cancelled."""
        try:
            await self._supervisor.run()
        finally:
            if self._ownership.map.nodes:  # so that clients look for the next owner at once
                self._refuse_unanswered(MOVED)
            else:
                self._to_flush.clear()

    @property
    def runtime(self) -> Runtime:
        return self._supervisor.runtime

    @property
    def refusal(self) -> Failure | None:
        return self._supervisor.refusal

    def status(self) -> Status:
        metrics = self._supervisor.metrics
        load = self.runtime.load()
        load.queues["requests"] = sum(len(peer.requests) for peer in self._peers.values())
        return Status(
            self.refusal,
            self._ownership.map,
            self._ownership.map.count(self.address) if self._ownership.has_lease else 0,
            load,
            metrics.counts,
            metrics.turns,
            metrics.first_delta,
            metrics.commit,
            self.runtime.consumers.lags(),
        )

    def _refuse_unanswered(self, refusal: Failure) -> None:
        for identity, peer in list(self._peers.items()):
            for number in list(peer.requests):
                self._reply(identity, number, refusal)

    def receive(self, identity: bytes, *frames: bytes) -> None:
        """Take one ZeroMQ message from the connection `identity`."""
        if identity in self._peers and self._peers[identity].flooding:
            self.counts["dropped_frames"] += 1
            return
        try:
            if len(frames) != 1:
                raise RunwireError("invalid", "A message is one frame.")
            if len(frames[0]) > self._frame_bytes:
                self._limits.check_size("The frame", len(frames[0]))
            requests = wire.unframe(frames[0], _REQUESTS)
            if len(requests) > wire.MAX_IN_FLIGHT:
                raise RunwireError("too_large", f"A frame holds at most {wire.MAX_IN_FLIGHT} requests.")
        except RunwireError as error:
            self.counts["bad_frames"] += 1
            self._reply(identity, 0, Failure.of(error))
            return
        for request in requests:
            try:
                self._take(identity, request)
            except RunwireError as error:
                self.counts["bad_requests"] += 1
                self._reply(identity, request.number, Failure.of(error))

    def _take(self, identity: bytes, sent: wire.WireRequest) -> None:
        """Check and decode one request, and answer it or pass it to the runtime."""
        peer = self._peer(identity)
        number = sent.number
        if number in peer.requests:
            return  # sent again while its first copy is still being answered
        too_many = len(peer.requests) >= wire.MAX_IN_FLIGHT
        # Only large requests count against the bytes, so that a gateway's small ones pass its uploads.
        is_large = len(sent.request) > self._limits.inline_bytes
        if too_many or (is_large and peer.request_bytes > self._frame_bytes):
            peer.flooding = too_many
            self.counts["overloaded"] += 1
            self._reply(identity, number, _OVERLOADED)
            return
        check_request(sent.request, self._limits)
        request = wire.decode(sent.request, wire.AnyRequest)
        space = CONSUMERS_SPACE if type(request) in _ABOUT_CONSUMERS else _space(sent.space)
        if (answer := self._answer_at_once(space, request)) is not None:
            self._reply(identity, number, answer)
            return
        if not isinstance(request, _CHECKED_BY_RULES):
            check_json(request, self._limits.max_json_depth)
        if type(request) is Heartbeat:  # drop other nodes' jobs, which the dispatcher would cancel
            request = replace(request, holds=tuple(h for h in request.holds if self._ownership.owns(h.space)))
        id = wire.checked(sent.id, Id) if isinstance(request, Command) else ""
        peer.requests[number] = size = len(sent.request)
        peer.request_bytes += size
        reply = partial(self._reply, identity, number, max_bytes=sent.max_reply_bytes)
        self._supervisor.runtime.request(space, Envelope(request, reply, id, identity, sent.caller))

    def _answer_at_once(self, space: str, request: Any) -> Any:
        """The reply to a request that needs no actor or cannot be served now. None for any other."""
        runtime = self._supervisor.runtime
        ownership = self._ownership
        kind = type(request)
        if kind is GetStatus:
            return self.status()
        if not ownership.has_lease:
            return MOVED
        if kind is CheckReady:
            return self.refusal or True
        if kind is GetHeads:
            positions = tuple(runtime.actors.head(*topic) for topic in request.topics)
            return Heads(runtime.clock.now().wall, self.events_port, positions)
        if kind is GetLimits:
            return self._limits
        if kind is GetMap:
            return ownership.map
        if kind not in _FOR_MANY_SPACES and not ownership.owns(space):
            return MOVED
        return (
            None
            if runtime.open.is_set() or isinstance(request, Query)
            else self._supervisor.refusal_until_open
        )

    def _peer(self, identity: bytes) -> Peer:
        if (peer := self._peers.get(identity)) is None:
            peer = self._peers[identity] = Peer()
        return peer

    def _reply(self, identity: bytes, number: int, result: Any, max_bytes: int = 0) -> None:
        """Queue a reply, to be sent with the others of this turn of the event loop. Number 0 is a push."""
        peer = self._peer(identity)
        peer.request_bytes -= peer.requests.pop(number, 0)
        if not self._to_flush:
            self._loop.call_soon(self._flush)
        self._to_flush[identity] = peer
        data = _encode(number, result, max_bytes)
        if peer.reply_bytes + len(data) > BATCH_BYTES:
            self._send_batch(identity, peer)
        if len(data) > BATCH_BYTES:
            if self._send(identity, wire.frame([data])):
                return
            self.counts["dropped_replies"] += 1
            data = _encode(number, _UNREAD)
        peer.replies.append(data)
        peer.reply_bytes += len(data)

    def _send_batch(self, identity: bytes, peer: Peer) -> None:
        if peer.replies and not self._send(identity, wire.frame(peer.replies)):
            self.counts["dropped_replies"] += len(peer.replies)  # the client asks again
        peer.replies, peer.reply_bytes = [], 0

    def _flush(self) -> None:
        flushing, self._to_flush = self._to_flush, {}
        for identity, peer in flushing.items():
            self._send_batch(identity, peer)
            if not peer.requests:
                del self._peers[identity]

    def push(self, peer: bytes, push: Push) -> None:
        self._reply(peer, 0, push)

    def publish(self, prefix: bytes, seq: int, step: bytes) -> None:
        for piece in wire.fragments(prefix, seq, step):
            self._broadcast(piece)


def _encode(number: int, result: Any, max_bytes: int = 0) -> bytes:
    """Encode a reply. If it is over the request's `max_bytes`, encode only `too_large` and its size.

    A tab's `repaired` is sent whatever its size, because a client that asked again would be told `bound`.
    """
    if type(result) is Failure:
        return wire.pack(wire.Reply(number, result, _NOTHING))
    if type(result) is Resolution and result.outcome == "repaired":
        max_bytes = 0
    if type(result) is Synced and 0 < max_bytes < len(result.snapshot):  # measured without a copy
        size = len(result.snapshot)
    else:
        data = wire.pack((number, None, result))
        if not 0 < max_bytes < (size := len(data)):
            return data
    return wire.pack((number, _DEFERRED, size))


@lru_cache(4096)
def _space(name: str) -> str:
    return wire.checked(name, Space)
