"""A connection to a broker or a cluster, which sends each request to the node that serves its space.

The connection keeps a request queue for each node, and the cluster's map, which says what node owns each
space. When the map changes, unanswered requests move to their new owner's queue. A broker that is alone has
an empty map, and gets every request.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from runwire import tracing
from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.keys import Keys
from runwire.config.local_key import keys_of
from runwire.transport.outage_log import log_outages
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.commands import Command, GetLimits, GetMap, Query, Request
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.nodes.partitions import Map
from runwire_protocol.request_sizes import check_request
from runwire_protocol.worker_commands import Push

R = TypeVar("R")

TICK_S = 0.25
"""How often a connection sends overdue requests again and extends timeouts."""
MAP_S = 1.0
"""How often a connection asks for the map. While any request is overdue, it asks at every tick."""

ANY_NODE = ""
"""Given in place of a space, for a request that every node can answer."""


class _TimedWait(NamedTuple):
    """The arguments of a `Connection.timeout` that is running, which decide whether it is extended."""

    space: str
    is_unserved: Callable[[], bool]


class Connection:
    """Sends requests to a broker or a cluster, and retries them through restarts and changes of the map.

    The map comes from one node, the *contact*, until that node fails to give it. Nodes learn of a change at
    slightly different times, so asking each in turn would make requests go back and forth.

    `for_others` is for a gateway, which passes errors on to its own callers. The broker's addresses and a
    refused key pair are not their business, so those appear only in the log.
    """

    def __init__(self, url: str | DataFolder, timeout_s: float, *, for_others: bool = False) -> None:
        self.url = str(url)
        self.timeout_s = timeout_s
        self._for_others = for_others
        self.limits = Limits()
        self.map = Map()
        self.loop = asyncio.get_running_loop()
        self.closed = False
        self.on_push: Callable[[Push], None] = lambda push: None
        """Called with whatever a node sends unasked, such as the offer of a job."""
        self.on_acknowledged: Callable[[str, str], None] = lambda space, topic: None
        """Called with the space and topic when `request` gets a reply or refusal to anything but a query."""
        self.on_rerouted: Callable[[], None] = lambda: None
        """Called after the map or the contact has changed, when a space may have another request queue."""
        self._given_urls, self._access = _urls_and_access(url)
        self.paused_spaces: set[str] = set()
        """The spaces whose downloads are held back, because their earlier replies have not been passed on."""
        self._timed_waits: dict[asyncio.Timeout, _TimedWait] = {}
        self.request_queues: dict[str, RequestQueue] = {}
        """The request queue of every node that the URL or the map names, by the node's address."""
        self._open_queues(*self._given_urls)
        self._contact = self.request_queues[self._given_urls[0]]
        self._map_request: PendingRequest | None = None
        self._next_map_at = 0.0
        self._outage_log: asyncio.Task[None] | None = None
        self._numbers = count(1)
        self._topic_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        """A lock for each space and topic, which lets one command go at a time, so they keep their order."""
        self._timer = self.loop.call_later(TICK_S, self._tick)

    async def greet(self, *, patient: bool = False) -> None:
        """Fetch the cluster's map and the broker's limits.

        A `patient` caller waits without a timeout, and so never gets an error for an outage. For such a
        caller the connection logs outages from here on.
        """
        if patient and not self._outage_log:
            self._outage_log = self.loop.create_task(log_outages(self))
        self._ask_for_map()  # first, so that the map has arrived when the limits do
        self.limits = await self.request(ANY_NODE, GetLimits(), patient=patient)

    def close(self) -> None:
        """Close every socket. The requests that are still unanswered fail as `unreachable`."""
        self.closed = True
        self._timer.cancel()
        if self._outage_log:
            self._outage_log.cancel()
        for queue in self.request_queues.values():
            queue.close()
            for pending in queue.pending_requests:
                queue.fail(pending, closed_error())

    async def request(
        self,
        space: str,
        request: Request[R],
        *,
        command_id: str | None = None,
        caller: Caller = NOBODY,
        patient: bool = False,
        on: RequestQueue | None = None,
        place: int = 0,
        on_deferred: Callable[[], None] | None = None,
    ) -> R:
        """Send a request, and return its reply or raise its error. Commands to one topic keep their order.

        A `patient` request has no timeout, and also waits for a store that is away. `on_deferred` is called
        if the reply has to wait its turn as a download. The other options are those of `submit`.
        """
        pending: PendingRequest | None = None
        answer: asyncio.Future[Any] = self.loop.create_future()
        lock = asyncio.Lock()
        if isinstance(request, Command):
            lock = self._topic_locks.setdefault((space, request.address), lock)
        waits_for_earlier_command = lock.locked()
        timeout = self.timeout(space, lambda: bool(pending and pending.is_unserved), patient=patient)
        try:
            async with timeout, lock:
                on_result = partial(_set_answer, answer)
                pending = self.submit(
                    space, request, on_result, command_id=command_id, caller=caller, on=on, place=place
                )
                pending.waits_for_store |= patient
                pending.fails_if_key_refused = not (patient or self._for_others)
                pending.on_deferred = on_deferred
                result = await answer
        except TimeoutError:
            raise self.timeout_error(space, pending) from None
        finally:
            self.abandon(pending)
        if waits_for_earlier_command:  # count this as progress, so the commands behind it do not time out
            pending.request_queue.advanced_at = pending.request_queue.heard_at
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
        """Raise `TimeoutError` in the block after `timeout_s` without progress, unless it is `patient`.

        Waiting behind other requests is not a failure. So the time starts again whenever a reply makes room
        in the request queue of `space`, or, if the space is paused, whenever its node replies at all. It does
        not start again while `is_unserved()`, because a request that no node can serve is not just queued.
        """
        if patient:
            yield
            return
        async with asyncio.timeout(self.timeout_s) as timeout:
            self._timed_waits[timeout] = _TimedWait(space, is_unserved)
            try:
                yield
            finally:
                del self._timed_waits[timeout]

    def take_place(self) -> int:
        """Return a rank to pass as `place`: such requests wait ahead of their space's later requests.

        So when many callers read page after page, they finish one after another, and only a few hold half
        of their pages in memory at a time.
        """
        return next(self._numbers)

    def timeout_error(self, space: str, pending: PendingRequest | None = None) -> RunwireError:
        """Make the error for a timeout: the request's last refusal if it had one, or else `unreachable`."""
        if pending and pending.refusal:
            if pending.refusal.code != "moved":
                return pending.refusal.exception()
            return RunwireError(
                "store_unavailable",
                "No node could serve this, as happens while their database is away; their logs say why. "
                "Service resumes by itself: try again.",
            )
        if self._for_others:
            return RunwireError("unreachable", "The gateway cannot reach its broker. Try again.")
        node_url = (
            pending.request_queue.url if pending and pending.space is None else self.map.owner_of(space)
        )
        advice = (
            "The cluster's map names that address: check that its node runs, and its `advertise`."
            if node_url and node_url not in self._given_urls
            else "Start one with `runwire serve`, or check the address."
        )
        silence = f"No broker answered at {node_url or self.url} within {self.timeout_s:g} s."
        return RunwireError("unreachable", f"{silence} {advice}")

    def submit(
        self,
        space: str,
        request: Request[Any],
        on_result: Callable[[Any], Any],
        *,
        command_id: str | None = None,
        caller: Caller = NOBODY,
        on: RequestQueue | None = None,
        place: int = 0,
    ) -> PendingRequest:
        """Send a request without waiting or a timeout. `on_result` gets its reply, or a `RunwireError`.

        The request goes to whichever node serves `space`, unless `on` names the queue of one node. The broker
        carries out a command once for each `command_id`, which is new for each call unless it is given.
        `place` comes from `take_place`. A command carries the current span, if tracing is on.
        """
        if self.closed:
            raise closed_error()
        body = wire.encode(request)
        if len(body) > self.limits.frame_bytes - 4 * KIB:
            self.limits.check_size("The request", len(body))
        check_request(body, self.limits)
        number = next(self._numbers)
        id = ""
        if isinstance(request, Command):
            id = command_id or new_id()
            if span := tracing.current_span():
                caller = replace(caller, trace=tracing.trace_of(span))
        wire_request = wire.WireRequest(number, space or "default", id, msgspec.Raw(body), caller=caller)
        pending = PendingRequest(wire_request, None if on else space, request, on_result)
        pending.place = place or number
        queue = on or self.request_queue_for(space)
        queue.add(pending)
        return pending

    def abandon(self, pending: PendingRequest | None) -> None:
        """Give up on a request: it is not sent again, and its reply is ignored."""
        if pending:
            pending.request_queue.abandon(pending)

    @property
    def nodes(self) -> list[RequestQueue]:
        """The request queue of each node in the map, or only the contact's if the map is empty."""
        return [self.request_queues[url] for url in self.map.nodes] or [self._contact]

    def request_queue_for(self, space: str) -> RequestQueue:
        """Return the request queue of the node that owns `space`, or the contact's if no node does."""
        owner = space and self.map.owner_of(space)
        return self.request_queues[owner] if owner else self._contact

    def _tick(self) -> None:
        self._timer = self.loop.call_later(TICK_S, self._tick)
        map_is_overdue = self._map_request and self._map_request.resend_at <= self.loop.time()
        if map_is_overdue and len(self.request_queues) > 1:
            self._change_contact()
        resent = [queue.tick() for queue in self.request_queues.values()]
        if any(resent) or self._next_map_at <= self.loop.time():
            self._ask_for_map()
        self._extend_timeouts()

    def _extend_timeouts(self) -> None:
        """Move each running timeout to `timeout_s` after the last progress of its space's request queue."""
        for timeout, (space, is_unserved) in self._timed_waits.items():
            queue = self.request_queue_for(space)
            progress_at = queue.heard_at if space in self.paused_spaces else queue.advanced_at
            deadline = progress_at + self.timeout_s
            if not timeout.expired() and deadline > (timeout.when() or 0) and not is_unserved():
                timeout.reschedule(deadline)

    # Following the map

    def _change_contact(self) -> None:
        """Make the next known node the contact."""
        queues = list(self.request_queues.values())
        self._contact = queues[(queues.index(self._contact) + 1) % len(queues)]
        self._reroute()

    def _ask_for_map(self) -> None:
        if not self._map_request:
            self._map_request = self.submit(ANY_NODE, GetMap(), self.use_map)

    def use_map(self, map: Map | RunwireError) -> None:
        """Route by `map` from here on, and ask for the next map after `MAP_S`. An error changes no route."""
        self._map_request = None
        self._next_map_at = self.loop.time() + MAP_S
        if isinstance(map, Map) and map != self.map:
            self._open_queues(*map.nodes)
            self.map = map
            self._reroute()

    def _open_queues(self, *urls: str) -> None:
        for url in urls:
            if url not in self.request_queues:
                # `on_push` is looked up at each push, because it is set after the first queues are opened.
                self.request_queues[url] = RequestQueue(
                    url, self._access, lambda push: self.on_push(push), self.paused_spaces
                )

    def _reroute(self) -> None:
        """Move each request to the queue of its space's owner, and close the queues of departed nodes."""
        wanted_urls = {*self._given_urls, *self.map.nodes, self._contact.url}
        for url, queue in list(self.request_queues.items()):
            for pending in queue.pending_requests:
                owners_queue = queue if pending.space is None else self.request_queue_for(pending.space)
                if owners_queue is not queue:
                    queue.remove(pending)
                    owners_queue.add(pending)
            if url not in wanted_urls:
                self.request_queues.pop(url).close()
        self.on_rerouted()


def _set_answer(answer: asyncio.Future[Any], result: Any) -> None:
    """Resolve the future that `Connection.request` awaits, with an error as a plain `Failure`.

    An exception that is raised while a stack frame refers to it keeps all its frames in a reference cycle.
    """
    if not answer.done():
        answer.set_result(Failure.of(result) if isinstance(result, RunwireError) else result)


def _urls_and_access(url: str | DataFolder) -> tuple[list[str], Keys | DataFolder]:
    """Split a client's URL into its nodes' addresses and its key pair. A data folder stands for both."""
    if isinstance(url, DataFolder):
        return [str(url)], url
    addresses, key_file = parse_url(url)
    return [str(address) for address in addresses], keys_of(key_file)


def closed_error() -> RunwireError:
    return RunwireError("unreachable", "This connection is closed. Use it inside its `async with`.")
