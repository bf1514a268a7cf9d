"""Requests and their replies, sent again until the broker answers."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

from runwire.link import Link
from runwire_protocol import wire
from runwire_protocol.commands import Command, GetHeads, GetLimits, Query, Request
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.logs import log
from runwire_protocol.work import Heartbeat, Push

R = TypeVar("R")

RESEND_S = 1.0
TICK_S = 0.25
FRAME_BYTES = 256 * KIB
WINDOW = wire.MAX_IN_FLIGHT // 2
_SLOW_BYTES_PER_S = 10_000_000
_REPLIES = list[wire.Reply]

COMMAND_ID: ContextVar[str | None] = ContextVar("command_id", default=None)
"""Set by one that asks for another, such as the gateway, so that the other's retry is a repeat."""


class Flight:
    """One request on its way. `done` gets the result, or a `RunwireError`."""

    __slots__ = ("data", "done", "due", "kind", "number", "patient", "refusal")

    def __init__(self, number: int, data: bytes, kind: type, done: Callable[[Any], None]) -> None:
        self.number, self.data, self.kind, self.done = number, data, kind, done
        self.due = 0.0
        self.patient = not issubclass(kind, Command)
        """Whether to keep trying while the store is away. A user's command is refused at once instead."""
        self.refusal: Failure | None = None


class Connection:
    def __init__(self, url: str, timeout_s: float) -> None:
        self.url, self.timeout_s = url, timeout_s
        self.limits = Limits()
        self.loop = asyncio.get_running_loop()
        self.heard_at = self.loop.time()
        self.closed = False
        self.on_push: Callable[[Push], None] = lambda push: None
        self.on_acknowledged: Callable[[str, str], None] = lambda space, topic: None
        self.link = Link(url, self._receive, self._flush)
        self._numbers = count(1)
        self._backlog: OrderedDict[int, Flight] = OrderedDict()
        """Those for which the window has no room yet."""
        self._flying: dict[int, Flight] = {}
        self._unsent: dict[int, Flight] = {}
        self._flushing = False
        self._order: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._timer = self.loop.call_later(TICK_S, self._tick)

    async def greet(self, *, patient: bool = False) -> None:
        self.limits = await self.request("default", GetLimits(), patient=patient)

    def close(self) -> None:
        self.closed = True
        self._timer.cancel()
        self.link.close()
        for flight in [*self._flying.values(), *self._backlog.values()]:
            self._land(flight, closed_error())

    async def request(self, space: str, request: Request[R], *, patient: bool = False) -> R:
        """Ask and wait. A `patient` request has no timeout. Commands to one topic keep their order."""
        flight = None
        answer: asyncio.Future[Any] = self.loop.create_future()
        is_command = isinstance(request, Command)
        order = (
            self._order.setdefault((space, request.address), asyncio.Lock()) if is_command else asyncio.Lock()
        )
        try:
            async with asyncio.timeout(None if patient else self.timeout_s), order:
                flight = self.submit(
                    space, request, lambda got: None if answer.done() else answer.set_result(got)
                )
                flight.patient |= patient
                result = await answer
        except TimeoutError:
            refusal = flight and flight.refusal
            raise (refusal.exception() if refusal else self.unreachable()) from None
        finally:
            self.abandon(flight)
        if not isinstance(request, Query):
            self.on_acknowledged(space, request.address)
        if isinstance(result, RunwireError):
            raise result
        reply: R = result
        return reply

    def unreachable(self) -> RunwireError:
        return RunwireError(
            "unreachable",
            f"No broker answered at {self.url} within {self.timeout_s:g} s. "
            "Start one with `runwire serve`, or check the address.",
        )

    def submit(self, space: str, request: Request[Any], done: Callable[[Any], Any]) -> Flight:
        if self.closed:
            raise closed_error()
        body = wire.encode(request)
        if len(body) > self.limits.frame_bytes - 4 * KIB:
            self.limits.check_size("The request", len(body))
        number, id = (
            next(self._numbers),
            (COMMAND_ID.get() or new_id()) if isinstance(request, Command) else "",
        )
        data = wire.pack(wire.Envelope(number, space, id, msgspec.Raw(body)))
        flight = Flight(number, data, type(request), done)
        if len(self._flying) < WINDOW or isinstance(request, Heartbeat | GetHeads):
            self._launch(flight)
        else:
            self._backlog[number] = flight
        return flight

    def abandon(self, flight: Flight | None) -> None:
        if flight:
            for table in (self._flying, self._unsent, self._backlog):
                table.pop(flight.number, None)
            if self._backlog and len(self._flying) < WINDOW and not self.closed:
                self._launch(self._backlog.popitem(last=False)[1])

    def _launch(self, flight: Flight) -> None:
        self._flying[flight.number] = self._unsent[flight.number] = flight
        if not self._flushing:
            self._flushing = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = False
        while self._unsent and not self.closed:
            batch: list[Flight] = []
            size = 0
            for flight in self._unsent.values():
                size += len(flight.data)
                if batch and size > FRAME_BYTES:
                    break
                batch.append(flight)
            if not self.link.send(wire.frame(flight.data for flight in batch)):
                return
            due = self.loop.time() + RESEND_S
            for flight in batch:
                flight.due = due + len(flight.data) / _SLOW_BYTES_PER_S
                del self._unsent[flight.number]

    def _tick(self) -> None:
        self._timer = self.loop.call_later(TICK_S, self._tick)
        now = self.loop.time()
        for flight in [flight for flight in self._flying.values() if flight.due <= now]:
            self._launch(flight)

    def _receive(self, frame: bytes) -> None:
        try:
            replies = wire.unframe(frame, _REPLIES)
        except RunwireError as error:
            replies = [wire.Reply(0, Failure.of(error), msgspec.Raw())]
        self.heard_at = self.loop.time()
        for reply in replies:
            if flight := self._flying.get(reply.number):
                self._answer(flight, reply)
            elif reply.number == 0:
                self._unasked(reply)

    def _answer(self, flight: Flight, reply: wire.Reply) -> None:
        failure = reply.failure
        if failure is None:
            try:
                result = wire.decode_reply(reply.result, wire.reply_type(flight.kind))
            except msgspec.DecodeError:
                result = wire.unsupported()
            self._land(flight, result)
        elif failure.code == "overloaded" or (failure.code == "store_unavailable" and flight.patient):
            flight.refusal, flight.due = failure, self.loop.time()
        else:
            self._land(flight, failure.exception())

    def _unasked(self, reply: wire.Reply) -> None:
        if reply.failure is None:
            try:
                push = wire.decode_reply(reply.result, Push)
            except msgspec.ValidationError:
                return  # from a newer broker
            self.on_push(push)
        elif reply.failure.code == "unsupported_version":
            for flight in list(self._flying.values()):
                self._land(flight, reply.failure.exception())
        else:
            log.warning("frame_refused", code=reply.failure.code)

    def _land(self, flight: Flight, result: Any) -> None:
        self.abandon(flight)
        flight.done(result)


def closed_error() -> RunwireError:
    return RunwireError("unreachable", "This connection is closed. Use it inside its `async with`.")
