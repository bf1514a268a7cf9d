"""A connection to a broker or a cluster: it keeps the map, and puts each request on the right line."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.keys import Keys
from runwire.config.local_key import keys_of
from runwire.transport.outage_log import log_outages
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.commands import Command, GetLimits, GetMap, Query, Request
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.nodes.partitions import Map
from runwire_protocol.request_sizes import check_request
from runwire_protocol.worker_commands import Push

R = TypeVar("R")

TICK_S = 0.25
MAP_S = 1.0
"""The map is asked for this often, and at every tick while any request is in trouble."""

ANY_NODE = ""
"""In place of a space, for a request that every node can answer."""

COMMAND_ID: ContextVar[str | None] = ContextVar("command_id", default=None)
"""Set by one that asks for another, such as the gateway, so that the other's retry is a repeat."""


class Connection:
    """The map comes from one node, the contact, until that fails to give it. Nodes learn of a change at
    slightly different times, so asking each in turn would make requests go back and forth.
    """

    def __init__(self, url: str | DataFolder, timeout_s: float, *, for_others: bool = False) -> None:
        """One that asks `for_others` keeps addresses and a refused key to its log: they are not theirs."""
        self.url, self.timeout_s, self._for_others = str(url), timeout_s, for_others
        self.limits, self.map = Limits(), Map()
        self.loop = asyncio.get_running_loop()
        self.closed = False
        self.on_push: Callable[[Push], None] = lambda push: None
        self.on_acknowledged: Callable[[str, str], None] = lambda space, topic: None
        self.on_rerouted: Callable[[], None] = lambda: None
        self._given, self._access = _urls_and_access(url)
        self.paused: set[str] = set()
        """The spaces whose large replies wait, because those that came before have not been passed on."""
        self._timeouts: dict[asyncio.Timeout, tuple[str, Callable[[], bool]]] = {}
        self.lines: dict[str, RequestQueue] = {}
        self._open(*self._given)
        self._contact = self.lines[self._given[0]]
        self._asking: PendingRequest | None = None
        self._ask_at = 0.0
        self._outage_log: asyncio.Task[None] | None = None
        self._numbers = count(1)
        self._order: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._timer = self.loop.call_later(TICK_S, self._tick)

    async def greet(self, *, patient: bool = False) -> None:
        """Learn the map and the limits. A `patient` caller never hears of an outage, so those are logged."""
        if patient and not self._outage_log:
            self._outage_log = self.loop.create_task(log_outages(self))
        self._ask_for_map()  # first, so that its reply comes no later
        self.limits = await self.request(ANY_NODE, GetLimits(), patient=patient)

    def close(self) -> None:
        self.closed = True
        self._timer.cancel()
        if self._outage_log:
            self._outage_log.cancel()
        for line in self.lines.values():
            line.close()
            for flight in line.flights:
                line.land(flight, closed_error())

    async def request(
        self,
        space: str,
        request: Request[R],
        *,
        command_id: str | None = None,
        patient: bool = False,
        on: RequestQueue | None = None,
        place: int = 0,
        on_deferred: Callable[[], None] | None = None,
    ) -> R:
        """Ask and wait. A `patient` request has no timeout. Commands to one topic keep their order.

        The broker carries out a command once for each `command_id`. By default each call gets a new one.
        """
        flight: PendingRequest | None = None
        answer: asyncio.Future[Any] = self.loop.create_future()
        is_command = isinstance(request, Command)
        order = (
            self._order.setdefault((space, request.address), asyncio.Lock()) if is_command else asyncio.Lock()
        )
        waits = order.locked()
        timeout = self.timeout(space, lambda: bool(flight and flight.is_unserved), patient=patient)
        try:
            async with timeout, order:
                flight = self.submit(
                    space, request, partial(_settle, answer), command_id=command_id, on=on, place=place
                )
                flight.patient |= patient
                flight.timed, flight.on_deferred = not (patient or self._for_others), on_deferred
                result = await answer
        except TimeoutError:
            raise self.timed_out(space, flight) from None
        finally:
            self.abandon(flight)
        if waits:
            flight.line.turn_at = flight.line.heard_at
        if not isinstance(request, Query):
            self.on_acknowledged(space, request.address)
        if isinstance(result, Failure):
            raise result.exception()
        reply: R = result
        return reply

    @asynccontextmanager
    async def timeout(
        self, space: str, is_unserved: Callable[[], bool] = lambda: False, *, patient: bool = False
    ) -> AsyncIterator[None]:
        """Raise `TimeoutError` after `timeout_s`, which starts again while queues move or `space` is paused.

        It does not while the request `is_unserved`, as that waits for no queue.
        """
        if patient:
            yield
            return
        async with asyncio.timeout(self.timeout_s) as timeout:
            self._timeouts[timeout] = space, is_unserved
            try:
                yield
            finally:
                del self._timeouts[timeout]

    def take_place(self) -> int:
        """A place in the queue for a series of requests, which then go before any that were begun later.

        So of many who read page after page, only a few hold half of their pages at a time.
        """
        return next(self._numbers)

    def timed_out(self, space: str, flight: PendingRequest | None = None) -> RunwireError:
        if not (flight and flight.refusal):
            where = flight.line.url if flight and flight.space is None else self.map.owner_of(space)
            advice = (
                "The cluster's map names that address: check that its node runs, and its `advertise`."
                if where and where not in self._given
                else "Start one with `runwire serve`, or check the address."
            )
            silence = f"No broker answered at {where or self.url} within {self.timeout_s:g} s."
            if self._for_others:
                return RunwireError("unreachable", "The gateway cannot reach its broker. Try again.")
            return RunwireError("unreachable", f"{silence} {advice}")
        if flight.refusal.code == "moved":
            return RunwireError(
                "store_unavailable",
                "No node could serve this, as happens while their database is away; their logs say why. "
                "Service resumes by itself: try again.",
            )
        return flight.refusal.exception()

    def submit(
        self,
        space: str,
        request: Request[Any],
        done: Callable[[Any], Any],
        *,
        command_id: str | None = None,
        on: RequestQueue | None = None,
        place: int = 0,
    ) -> PendingRequest:
        """Send to whichever node serves `space`, or else `on` one line and no other."""
        if self.closed:
            raise closed_error()
        body = wire.encode(request)
        if len(body) > self.limits.frame_bytes - 4 * KIB:
            self.limits.check_size("The request", len(body))
        check_request(body, self.limits)
        number, id = (
            next(self._numbers),
            (command_id or COMMAND_ID.get() or new_id()) if isinstance(request, Command) else "",
        )
        envelope = wire.WireRequest(number, space or "default", id, msgspec.Raw(body))
        flight = PendingRequest(envelope, None if on else space, request, done)
        flight.place = place or number
        (on or self.line_to(space)).add(flight)
        return flight

    def abandon(self, flight: PendingRequest | None) -> None:
        if flight:
            flight.line.abandon(flight)

    # Following the map

    @property
    def nodes(self) -> list[RequestQueue]:
        return [self.lines[url] for url in self.map.nodes] or [self._contact]

    def line_to(self, space: str) -> RequestQueue:
        owner = space and self.map.owner_of(space)
        return self.lines[owner] if owner else self._contact

    def _tick(self) -> None:
        self._timer = self.loop.call_later(TICK_S, self._tick)
        if self._asking and self._asking.due <= self.loop.time() and len(self.lines) > 1:
            lines = list(self.lines.values())
            self._contact = lines[(lines.index(self._contact) + 1) % len(lines)]
            self._reroute()
        troubled = [line for line in self.lines.values() if line.resend()]
        if troubled or self._ask_at <= self.loop.time():
            self._ask_for_map()
        for timeout, (space, is_unserved) in self._timeouts.items():
            line = self.line_to(space)
            deadline = (line.heard_at if space in self.paused else line.turn_at) + self.timeout_s
            if not timeout.expired() and deadline > (timeout.when() or 0) and not is_unserved():
                timeout.reschedule(deadline)

    def _ask_for_map(self) -> None:
        self._asking = self._asking or self.submit(ANY_NODE, GetMap(), self._take_map)

    def _take_map(self, map: Map | RunwireError) -> None:
        self._asking, self._ask_at = None, self.loop.time() + MAP_S
        if isinstance(map, Map) and map != self.map:
            self._open(*map.nodes)
            self.map = map
            self._reroute()

    def _open(self, *urls: str) -> None:
        for url in urls:
            if url not in self.lines:
                self.lines[url] = RequestQueue(
                    url, self._access, lambda push: self.on_push(push), self.paused
                )

    def _reroute(self) -> None:
        wanted = {*self._given, *self.map.nodes, self._contact.url}
        for url, line in list(self.lines.items()):
            for flight in line.flights:
                if flight.space is not None and (better := self.line_to(flight.space)) is not line:
                    line.remove(flight)
                    better.add(flight)
            if url not in wanted:
                self.lines.pop(url).close()
        self.on_rerouted()


def _settle(answer: asyncio.Future[Any], result: Any) -> None:
    """An error is kept as data. Raised while a frame holds it, it would keep every frame in a cycle."""
    if not answer.done():
        answer.set_result(Failure.of(result) if isinstance(result, RunwireError) else result)


def _urls_and_access(url: str | DataFolder) -> tuple[list[str], Keys | DataFolder]:
    if isinstance(url, DataFolder):
        return [str(url)], url
    addresses, key_file = parse_url(url)
    return [str(address) for address in addresses], keys_of(key_file)


def closed_error() -> RunwireError:
    return RunwireError("unreachable", "This connection is closed. Use it inside its `async with`.")
