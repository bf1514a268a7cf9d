"""Frames in, frames out: everything of the broker but its sockets."""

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
from runwire_broker.cluster.ownership import Alone, Ownership
from runwire_broker.supervisor import MOVED, Supervisor
from runwire_protocol import wire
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
from runwire_protocol.worker_commands import Heartbeat, Operate, Push

BATCH_BYTES = 32 * KIB
"""Replies share a frame up to this size. A larger one goes alone, so that dropping it loses no others."""

_ENVELOPES = Annotated[list[wire.WireRequest], Meta(max_length=2 * wire.MAX_IN_FLIGHT)]
"""A frame of many more requests than are allowed is not even decoded."""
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
        self.request_bytes = self.reply_bytes = 0
        self.replies: list[bytes] = []
        self.flooding = False
        """It has sent past its window. Until all of that is answered, its frames are not even decoded."""


class Server:
    def __init__(
        self,
        store: Store,
        limits: Limits,
        send: Callable[[bytes, bytes], bool],
        broadcast: Callable[[bytes], object],
        tenure: Ownership | None = None,
        departures: Departures | None = None,
    ) -> None:
        self._store, self._limits, self._send, self._broadcast = store, limits, send, broadcast
        self._tenure = tenure or Alone(store)
        self._loop = asyncio.get_running_loop()
        self.events_port = 0
        self.address = ""
        """Its name in the map, if it is a node."""
        self._terms = Supervisor(
            store, limits, self._tenure, self, self._refuse_unanswered, departures or Departures()
        )
        self.counts, self.started = self._terms.figures.counts, self._terms.started
        self._peers: dict[bytes, Peer] = {}
        self._to_flush: dict[bytes, Peer] = {}

    async def run(self) -> None:
        """Serve until cancelled."""
        try:
            await self._terms.run()
        finally:
            if self._tenure.map.nodes:  # so that clients look for the next owner at once
                self._refuse_unanswered(MOVED)
            else:
                self._to_flush.clear()

    @property
    def runtime(self) -> Runtime:
        return self._terms.runtime

    @property
    def refusal(self) -> Failure | None:
        return self._terms.refusal

    def status(self) -> Status:
        figures, load = self._terms.figures, self.runtime.load()
        load.queues["requests"] = sum(len(peer.requests) for peer in self._peers.values())
        return Status(
            self.refusal,
            self._tenure.map,
            self._tenure.map.count(self.address) if self._tenure.holds else 0,
            load,
            figures.counts,
            figures.turns,
            figures.first_delta,
            figures.commit,
        )

    def _refuse_unanswered(self, excuse: Failure) -> None:
        for identity, peer in list(self._peers.items()):
            for number in list(peer.requests):
                self._reply(identity, number, excuse)

    def receive(self, identity: bytes, *frames: bytes) -> None:
        if identity in self._peers and self._peers[identity].flooding:
            self.counts["dropped_frames"] += 1
            return
        try:
            if len(frames) != 1:
                raise RunwireError("invalid", "A message is one frame.")
            if len(frames[0]) > self._limits.frame_bytes:
                self._limits.check_size("The frame", len(frames[0]))
            envelopes = wire.unframe(frames[0], _ENVELOPES)
            if len(envelopes) > wire.MAX_IN_FLIGHT:
                raise RunwireError("too_large", f"A frame holds at most {wire.MAX_IN_FLIGHT} requests.")
        except RunwireError as error:
            self.counts["bad_frames"] += 1
            self._reply(identity, 0, Failure.of(error))
            return
        for envelope in envelopes:
            try:
                self._take(identity, envelope)
            except RunwireError as error:
                self.counts["bad_requests"] += 1
                self._reply(identity, envelope.number, Failure.of(error))

    def _take(self, identity: bytes, envelope: wire.WireRequest) -> None:
        peer, number = self._peer(identity), envelope.number
        if number in peer.requests:
            return  # sent again while its first copy is still being answered
        is_large = len(envelope.request) > self._limits.inline_bytes  # a gateway's others go on meanwhile
        if len(peer.requests) >= wire.MAX_IN_FLIGHT or (
            is_large and peer.request_bytes > self._limits.frame_bytes
        ):
            peer.flooding = len(peer.requests) >= wire.MAX_IN_FLIGHT
            self.counts["overloaded"] += 1
            self._reply(identity, number, _OVERLOADED)
            return
        check_request(envelope.request, self._limits)
        space, request = _space(envelope.space), wire.decode(envelope.request, wire.AnyRequest)
        if (answer := self._answer_at_once(space, request)) is not None:
            self._reply(identity, number, answer)
            return
        if type(request) is not Operate:  # its operations are checked, and refused, one by one
            check_json(request, self._limits.max_json_depth)
        if type(request) is Heartbeat:  # or the dispatcher would cancel the other nodes' jobs
            request = replace(request, holds=tuple(h for h in request.holds if self._tenure.owns(h.space)))
        id = wire.checked(envelope.id, Id) if isinstance(request, Command) else ""
        peer.requests[number] = size = len(envelope.request)
        peer.request_bytes += size
        self._terms.runtime.request(
            space,
            Envelope(
                request,
                partial(self._reply, identity, number, max_bytes=envelope.max_reply_bytes),
                id,
                identity,
            ),
        )

    def _answer_at_once(self, space: str, request: Any) -> Any:
        """The answer, if it needs no actor."""
        runtime, tenure, kind = self._terms.runtime, self._tenure, type(request)
        if kind is GetStatus:
            return self.status()
        if not tenure.holds:
            return MOVED
        if kind is CheckReady:
            return self.refusal or True
        if kind is GetHeads:
            positions = tuple(runtime.head(*topic) for topic in request.topics)
            return Heads(runtime.clock.now().wall, self.events_port, positions)
        if kind is GetLimits:
            return self._limits
        if kind is GetMap:
            return tenure.map
        if kind is not Heartbeat and not tenure.owns(space):
            return MOVED
        return None if runtime.open.is_set() or isinstance(request, Query) else self._terms.excuse

    def _peer(self, identity: bytes) -> Peer:
        if (peer := self._peers.get(identity)) is None:
            peer = self._peers[identity] = Peer()
        return peer

    def _reply(self, identity: bytes, number: int, result: Any, max_bytes: int = 0) -> None:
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
        for piece in wire.pieces(prefix, seq, step):
            self._broadcast(piece)


def _encode(number: int, result: Any, max_bytes: int = 0) -> bytes:
    if type(result) is Failure:
        return wire.pack(wire.Reply(number, result, _NOTHING))
    if type(result) is Resolution and result.outcome == "repaired":  # asked again, it would be `bound`
        max_bytes = 0
    if type(result) is Synced and 0 < max_bytes < len(result.snapshot):  # a crowd's copies are not even made
        size = len(result.snapshot)
    else:
        data = wire.pack((number, None, result))
        if not 0 < max_bytes < (size := len(data)):
            return data
    return wire.pack((number, _DEFERRED, size))


@lru_cache(4096)
def _space(name: str) -> str:
    return wire.checked(name, Space)
