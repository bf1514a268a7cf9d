"""The requests that are on their way to one node, sent again until it answers."""

import asyncio
import math
from collections.abc import Callable, Container, Hashable
from typing import Any

import msgspec
from msgspec.structs import replace

from runwire.config.data_folder import DataFolder
from runwire.config.keys import Keys
from runwire.transport.flow_control import SMALL_BYTES, Window, Windows
from runwire.transport.folder_sockets import FolderLink
from runwire.transport.node_sockets import NodeSockets
from runwire_protocol import wire
from runwire_protocol.commands import Command, GetHeads, GetMap, Query, Request, ResolveTab, Sync
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.limits import KIB
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Claim, Heartbeat, Push

RESEND_S = 1.0
FRAME_BYTES = 256 * KIB
REMEMBERED_SIZES = 1024
"""For this many subjects whose last reply was large, the next read is a download from the start."""
_SLOW_BYTES_PER_S = 10_000_000
_REPLIES = list[wire.Reply]
_URGENT = {Heartbeat, GetHeads, GetMap}
_READS = (Query, ResolveTab, Claim)
"""The requests whose reply may be large. Each is harmless to repeat."""


class PendingRequest:
    """One request on its way. `done` gets the result, or a `RunwireError`."""

    line: "RequestQueue"

    def __init__(
        self,
        envelope: wire.WireRequest,
        space: str | None,
        request: Request[Any],
        done: Callable[[Any], None],
    ) -> None:
        kind = type(request)
        self.number, self.data, self.kind, self.done = envelope.number, wire.pack(envelope), kind, done
        self.space = space
        """The space that it follows from node to node. With none, it stays on its line."""
        self.due = 0.0
        self.window: Window | None = None
        self.place = self.number
        """Among its space's requests that wait, the lowest goes first."""
        self.max_reply_bytes = 0
        self.subject: Hashable = None
        """What it reads. Replies about one subject tend to be of one size, unless they only catch up."""
        if isinstance(request, _READS) and kind not in _URGENT:
            self.allow(SMALL_BYTES)
            self.subject = (
                None if isinstance(request, Sync) and request.since else (space, kind, request.address)
            )
        self.on_deferred: Callable[[], None] | None = None
        """Called when the broker has served it, but the reply has to wait its turn."""
        self.patient = not issubclass(kind, Command)
        """Whether to keep trying while the store is away. A user's command is refused at once instead."""
        self.refusal: Failure | None = None
        self.timed = False
        """Whether its caller would give up in the end, and so should hear at once of a refused key."""

    @property
    def is_unserved(self) -> bool:
        """Whether it has had its turn, and found no node or no store."""
        return bool(self.due and self.refusal and self.refusal.code != "overloaded")

    def allow(self, reply_bytes: int) -> None:
        self.max_reply_bytes = reply_bytes
        envelope = wire.decoder(wire.WireRequest).decode(self.data)
        self.data = wire.pack(replace(envelope, max_reply_bytes=reply_bytes))


class RequestQueue:
    def __init__(
        self, url: str, access: Keys | DataFolder, on_push: Callable[[Push], None], paused: Container[str]
    ) -> None:
        """`access` is the keys for `url`, or else a folder, which gives both the address and the keys."""
        self.url, self._on_push = url, on_push
        self._loop = asyncio.get_running_loop()
        self.heard_at = -math.inf
        """When the node last said anything but `moved`."""
        self.turn_at = -math.inf
        """When an answer last let a waiting request go. While that happens, waiting is no timeout."""
        callbacks = self._receive, self._flush, self._on_refused
        self.link = (
            FolderLink(access, *callbacks)
            if isinstance(access, DataFolder)
            else NodeSockets(url, access, *callbacks)
        )
        self._refusals = 0
        self._windows = Windows(paused)
        self._reply_sizes: dict[Hashable, int] = {}
        self._flying: dict[int, PendingRequest] = {}
        self._abandoned: dict[int, PendingRequest] = {}
        """Those that nobody waits for. Their bytes are still on the way, so they keep their room."""
        self._unsent: dict[int, PendingRequest] = {}
        self._flushing = self._closed = False

    @property
    def flights(self) -> list[PendingRequest]:
        return [*self._flying.values(), *(flight for window in self._windows for flight in window.waiting)]

    def close(self) -> None:
        self._closed = True
        self.link.close()

    def add(self, flight: PendingRequest) -> None:
        flight.line, flight.due = self, 0.0
        if (size := self._reply_sizes.get(flight.subject, 0)) > flight.max_reply_bytes:
            flight.allow(_with_slack(size))
        flight.window = None if flight.kind in _URGENT else self._windows.of(flight)
        if not flight.window or flight.window.add(flight):
            self._launch(flight)

    def remove(self, flight: PendingRequest) -> bool:
        """Take a request off the line, and say whether that let another go."""
        for table in (self._flying, self._unsent, self._abandoned):
            table.pop(flight.number, None)
        window, flight.window = flight.window, None
        if not window:
            return False
        window.remove(flight)
        return self._admit(window)

    def abandon(self, flight: PendingRequest) -> None:
        if flight.window and flight.due and not flight.refusal and flight.number not in self._unsent:
            self._flying.pop(flight.number, None)
            self._abandoned[flight.number] = flight
        else:
            self.remove(flight)

    def land(self, flight: PendingRequest, result: Any) -> None:
        self.remove(flight)
        flight.done(result)

    def resend(self) -> bool:
        """Send again what is unsent, unanswered or refused for now, and say whether there was any."""
        self._turn_away()
        if self._admit(self._windows.downloads):
            self.turn_at = self.heard_at
        for flight in self._overdue(self._abandoned):
            self.remove(flight)
        overdue = self._overdue(self._flying)
        for flight in overdue:
            self._launch(flight)
        return bool(overdue)

    def _overdue(self, flights: dict[int, PendingRequest]) -> list[PendingRequest]:
        """Something large is overdue only once the node is heard again, or copies would pile up for it."""
        now = self._loop.time()
        return [
            flight
            for flight in flights.values()
            if flight.due <= (self.heard_at if self._is_large(flight) and not flight.refusal else now)
        ]

    def _is_large(self, flight: PendingRequest) -> bool:
        return flight.window in (self._windows.uploads, self._windows.downloads)

    def _admit(self, window: Window) -> bool:
        admitted = list(window.admit())
        for flight in admitted:
            self._launch(flight)
        return bool(admitted)

    def _launch(self, flight: PendingRequest) -> None:
        self._flying[flight.number] = self._unsent[flight.number] = flight
        if not self._flushing:
            self._flushing = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = False
        while self._unsent and not self._closed:
            batch: list[PendingRequest] = []
            size = 0
            for flight in self._unsent.values():
                size += len(flight.data)
                if batch and size > FRAME_BYTES:
                    break
                batch.append(flight)
            if not self.link.send(wire.frame(flight.data for flight in batch)):
                return
            due = self._loop.time() + RESEND_S
            transfer_s = (
                self._windows.uploads.used_bytes + self._windows.downloads.used_bytes
            ) / _SLOW_BYTES_PER_S
            for flight in batch:
                flight.due = due + transfer_s if self._is_large(flight) else due
                del self._unsent[flight.number]

    def _on_refused(self, reason: str) -> None:
        self._refusals += 1
        if self._refusals == 2:  # so it is a worker or a view, which keeps trying and has only the log
            log.error("connection_refused", reason=reason)
        self._turn_away()

    def _turn_away(self) -> None:
        if reason := self.link.refusal:
            for flight in self.flights:
                if flight.timed:
                    self.land(flight, RunwireError("unauthorized", reason))

    def _receive(self, frame: bytes) -> None:
        self._refusals = 0
        try:
            replies = wire.unframe(frame, _REPLIES, "broker")
        except RunwireError as error:
            replies = [wire.Reply(0, Failure.of(error), msgspec.Raw())]
        if any(reply.failure is None or reply.failure.code != "moved" for reply in replies):
            self.heard_at = self._loop.time()
        for reply in replies:
            if flight := self._flying.get(reply.number):
                self._answer(flight, reply)
            elif flight := self._abandoned.get(reply.number):
                self._make_way(flight)
            elif reply.number == 0:
                self._unasked(reply)

    def _answer(self, flight: PendingRequest, reply: wire.Reply) -> None:
        failure = reply.failure
        if failure is None:
            result = wire.decoder(wire.reply_type(flight.kind)).decode(reply.result)
            self._note_size(flight, len(reply.result))
            self._make_way(flight)
            flight.done(result)
        elif failure.code == "too_large" and (size := wire.decoder(int | None).decode(reply.result)):
            self._defer(flight, size)
        elif failure.code in ("moved", "overloaded") or (
            failure.code == "store_unavailable" and flight.patient
        ):
            flight.refusal, flight.due = failure, self._loop.time()
        else:
            self._make_way(flight)
            flight.done(failure.exception())

    def _make_way(self, flight: PendingRequest) -> None:
        if self.remove(flight):
            self.turn_at = self.heard_at

    def _defer(self, flight: PendingRequest, size: int) -> None:
        """Queue a read as a download, unless this is the late answer to a copy that allowed less."""
        if size > flight.max_reply_bytes:
            self._note_size(flight, size)
            self._make_way(flight)
            flight.allow(_with_slack(size))
            self.add(flight)
            if flight.on_deferred:
                flight.on_deferred()

    def _note_size(self, flight: PendingRequest, size: int) -> None:
        """Half of the last size stays, so that a short last page does not undo what the others showed."""
        if flight.subject:
            sizes = self._reply_sizes
            if (size := max(size, sizes.pop(flight.subject, 0) // 2)) > SMALL_BYTES:
                sizes[flight.subject] = size
            if len(sizes) > REMEMBERED_SIZES:
                del sizes[next(iter(sizes))]

    def _unasked(self, reply: wire.Reply) -> None:
        if reply.failure is None:
            self._on_push(wire.decoder(Push).decode(reply.result))
        elif reply.failure.code == "unsupported_version":
            for flight in list(self._flying.values()):
                self.land(flight, reply.failure.exception())
        else:
            log.warning("frame_refused", code=reply.failure.code)


def _with_slack(size: int) -> int:
    """Room for a reply that has grown since its size was known."""
    return size + size // 2
