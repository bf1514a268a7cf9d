"""The requests that are on their way to one node, sent again until it answers."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import msgspec

from runwire.data_folder import DataFolder
from runwire.folder_link import FolderLink
from runwire.keys import Keys
from runwire.link import Link
from runwire_protocol import wire
from runwire_protocol.commands import Command, GetHeads, GetMap
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.limits import KIB
from runwire_protocol.logs import log
from runwire_protocol.work import Heartbeat, Push

RESEND_S = 1.0
FRAME_BYTES = 256 * KIB
WINDOW = wire.MAX_IN_FLIGHT // 2
_SLOW_BYTES_PER_S = 10_000_000
_REPLIES = list[wire.Reply]
_URGENT = {Heartbeat, GetHeads, GetMap}


class Flight:
    """One request on its way. `done` gets the result, or a `RunwireError`."""

    __slots__ = ("data", "done", "due", "kind", "line", "number", "patient", "refusal", "space", "timed")
    line: "Line"

    def __init__(
        self, number: int, space: str | None, data: bytes, kind: type, done: Callable[[Any], None]
    ) -> None:
        self.number, self.data, self.kind, self.done = number, data, kind, done
        self.space = space
        """The space that it follows from node to node. With none, it stays on its line."""
        self.due = 0.0
        self.patient = not issubclass(kind, Command)
        """Whether to keep trying while the store is away. A user's command is refused at once instead."""
        self.refusal: Failure | None = None
        self.timed = False
        """Whether its caller would give up in the end, and so should hear at once of a refused key."""


class Line:
    def __init__(self, url: str, access: Keys | DataFolder, on_push: Callable[[Push], None]) -> None:
        """`access` is the keys for `url`, or else a folder, which gives both the address and the keys."""
        self.url, self._on_push = url, on_push
        self._loop = asyncio.get_running_loop()
        self.heard_at = -math.inf
        """When the node last said anything but `moved`."""
        callbacks = self._receive, self._flush, self._on_refused
        self.link = (
            FolderLink(access, *callbacks)
            if isinstance(access, DataFolder)
            else Link(url, access, *callbacks)
        )
        self._refusals = 0
        self._backlog: OrderedDict[int, Flight] = OrderedDict()
        """Those for which the window has no room yet."""
        self._flying: dict[int, Flight] = {}
        self._unsent: dict[int, Flight] = {}
        self._flushing = self._closed = False

    @property
    def flights(self) -> list[Flight]:
        return [*self._flying.values(), *self._backlog.values()]

    def close(self) -> None:
        self._closed = True
        self.link.close()

    def add(self, flight: Flight) -> None:
        flight.line, flight.due = self, 0.0
        if len(self._flying) < WINDOW or flight.kind in _URGENT:
            self._launch(flight)
        else:
            self._backlog[flight.number] = flight

    def remove(self, flight: Flight) -> None:
        for table in (self._flying, self._unsent, self._backlog):
            table.pop(flight.number, None)
        if self._backlog and len(self._flying) < WINDOW:
            self._launch(self._backlog.popitem(last=False)[1])

    def land(self, flight: Flight, result: Any) -> None:
        self.remove(flight)
        flight.done(result)

    def resend(self) -> bool:
        """Send again what is unsent, unanswered or refused for now, and say whether there was any."""
        self._turn_away()
        now = self._loop.time()
        overdue = [flight for flight in self._flying.values() if flight.due <= now]
        for flight in overdue:
            self._launch(flight)
        return bool(overdue)

    def _launch(self, flight: Flight) -> None:
        self._flying[flight.number] = self._unsent[flight.number] = flight
        if not self._flushing:
            self._flushing = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = False
        while self._unsent and not self._closed:
            batch: list[Flight] = []
            size = 0
            for flight in self._unsent.values():
                size += len(flight.data)
                if batch and size > FRAME_BYTES:
                    break
                batch.append(flight)
            if not self.link.send(wire.frame(flight.data for flight in batch)):
                return
            due = self._loop.time() + RESEND_S
            for flight in batch:
                flight.due = due + len(flight.data) / _SLOW_BYTES_PER_S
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
            elif reply.number == 0:
                self._unasked(reply)

    def _answer(self, flight: Flight, reply: wire.Reply) -> None:
        failure = reply.failure
        if failure is None:
            self.land(flight, wire.decoder(wire.reply_type(flight.kind)).decode(reply.result))
        elif failure.code in ("moved", "overloaded") or (
            failure.code == "store_unavailable" and flight.patient
        ):
            flight.refusal, flight.due = failure, self._loop.time()
        else:
            self.land(flight, failure.exception())

    def _unasked(self, reply: wire.Reply) -> None:
        if reply.failure is None:
            self._on_push(wire.decoder(Push).decode(reply.result))
        elif reply.failure.code == "unsupported_version":
            for flight in list(self._flying.values()):
                self.land(flight, reply.failure.exception())
        else:
            log.warning("frame_refused", code=reply.failure.code)
