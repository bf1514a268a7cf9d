"""Keeps agents' resources open between turns. A *resource* is slow to start, as a process or a browser is.

An agent's `resource=` gives an async context manager. The worker enters one for each run and agent, at the
first turn or when a client warms the run, and lends what it yields to one turn at a time. The context manager
runs in a task of its own, so a cancelled turn interrupts neither its opening nor its closing.

A resource is closed when it has been idle for too long, to make room for another, or when its run is
deleted. It is also closed when it may be broken: after a turn has failed, or when a cancelled turn does not
let go of it in time. The next turn then opens a new one.
"""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from runwire import tracing
from runwire.agents.job import Job
from runwire.transport.connection import Connection
from runwire_protocol.commands import GetHistory
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log
from runwire_protocol.operations import AwaitResource, SetState
from runwire_protocol.state import RunInfo

ResourceOpener = Callable[[RunInfo], AbstractAsyncContextManager[Any]]
"""An agent's `resource=`: it takes a run, and gives the context manager that opens the run's resource."""


class Resource:
    """One agent's resource for one run, with the task that opens it, keeps it open and closes it.

    It starts to open once the resources that it `replaces` have closed. Closing may take `release_s`, after
    which the task is cancelled.
    """

    def __init__(
        self, opener: ResourceOpener, run: RunInfo, agent: str, release_s: float, replaces: list["Resource"]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._release_s = release_s
        self._close_timer: asyncio.TimerHandle | None = None
        self.run = run
        self.agent = agent
        self.value: Any = None
        """What the context manager has yielded, which a turn gets as `turn.resource`."""
        self.opened = False
        self.in_use = False
        self.waiter_count = 0
        self.failure_message = "The agent could not start. Its worker's log says why."
        """The error that a turn fails with if this resource cannot be opened."""
        self.changed = asyncio.Event()
        """Set when the resource has opened, has been given back by a turn, or has closed."""
        self.closing = asyncio.Event()
        self.used_at = self._loop.time()
        self.run_checked_at = self.used_at
        """When the broker last said whether the run exists. It is infinite while a reply is awaited."""
        with tracing.activated(None):  # it serves later turns too, so it belongs in no turn's trace
            self.task: asyncio.Task[None] = self._loop.create_task(
                self._keep_open(opener, [replaced.task for replaced in replaces])
            )

    async def _keep_open(self, opener: ResourceOpener, replaced_tasks: list[asyncio.Task[None]]) -> None:
        """Enter the user's context manager, and stay inside it until `closing` is set."""
        try:
            if replaced_tasks:
                await asyncio.wait(replaced_tasks, timeout=2 * self._release_s)
            async with opener(self.run) as self.value:
                self.opened = True
                self.changed.set()
                await self.closing.wait()
        except TurnFailed as error:
            self.failure_message = error.message
        except Exception:
            log.exception("resource_failed", run=self.run.id)
        finally:
            self.value = None

    @property
    def is_free(self) -> bool:
        """Whether a turn could use the resource now: it is open, not in use and not closing."""
        return self.opened and not (self.in_use or self.closing.is_set())

    @property
    def is_idle(self) -> bool:
        """Whether the resource is free and no turn is waiting for it, so that it may be closed for room."""
        return self.is_free and not self.waiter_count

    @property
    def failed_to_open(self) -> bool:
        """Whether the task has ended before the resource opened, although nobody closed it."""
        return self.task.done() and not (self.opened or self.closing.is_set())

    async def wait_for_change(self) -> None:
        """Wait until the resource opens, is given back or closes. It does not count as idle meanwhile."""
        self.waiter_count += 1
        self.changed.clear()
        try:
            await self.changed.wait()
        finally:
            self.waiter_count -= 1

    def cancel_close_timer(self) -> None:
        """Cancel the timer that `close_after` started, and count the resource as just used."""
        if self._close_timer:
            self._close_timer.cancel()
        self._close_timer = None
        self.used_at = self._loop.time()

    def close_after(self, delay_s: float | None) -> None:
        """Start a timer that closes the resource, in place of any earlier timer. None means never."""
        self.cancel_close_timer()
        if delay_s is not None and not (self.closing.is_set() or self.task.done()):
            self._close_timer = self._loop.call_later(delay_s, self.close)

    def close(self) -> None:
        """Start to close the resource, without waiting. One that is still opening is cancelled at once."""
        self.cancel_close_timer()
        self.closing.set()
        self._loop.call_later(self._release_s if self.opened else 0, self.task.cancel)


class Resources:
    """All the resources that a worker has open. It lends them to turns, and keeps their number near `limit`.

    At the limit, an idle resource is closed to make room for a new one: see `_pick_to_close`. If none can be
    closed, a request to warm a run is ignored. A turn still gets its resource, over the limit, because the
    turns that hold the others may be waiting for this turn.

    A turn that waits for a tool or a person keeps its resource but not its slot, so slots do not bound the
    resources in use. Instead, only `turns_per_space` of one space's turns may hold a resource at once.
    """

    def __init__(self, limit: int, turns_per_space: int, idle_s: float, release_s: float) -> None:
        self._limit = limit
        self._turns_per_space = turns_per_space
        self._idle_s = idle_s
        self._release_s = release_s
        self._permits_by_space: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.open: dict[tuple[str, str], Resource] = {}
        """The resources by run key and agent, counting those that are still opening or closing."""

    def listing(self) -> tuple[tuple[str, str, str], ...]:
        """List each resource's space, run and agent for a heartbeat, so that the run's turns come here."""
        return tuple((each.run.space, each.run.id, each.agent) for each in self.open.values())

    # Opening

    def warm(self, run: RunInfo, agent: str, opener: ResourceOpener) -> None:
        """Open a run's resource ahead of its next turn, if there is room, or restart its idle timer.

        Warming is only a guess that a turn will come, so it stops at half of the limit for each space.
        """
        if resource := self.open.get((run.key, agent)):
            if resource.is_idle:
                resource.close_after(self._idle_s)
            return
        replaced = []
        of_this_space = [each for each in self._not_closing() if each.run.space == run.space]
        if 2 * len(of_this_space) >= self._limit:
            idlest = _pick_to_close(of_this_space, run.space)
            if not idlest:
                return
            idlest.close()
            replaced.append(idlest)
        replaced += self._make_room(run)
        if len(self._not_closing()) < self._limit:
            self._open(run, agent, opener, replaced)

    def _open(self, run: RunInfo, agent: str, opener: ResourceOpener, replaces: list[Resource]) -> Resource:
        resource = self.open[run.key, agent] = Resource(opener, run, agent, self._release_s, replaces)
        resource.task.add_done_callback(lambda _: self.open.pop((run.key, agent)).changed.set())
        resource.close_after(self._idle_s)
        return resource

    def _not_closing(self) -> list[Resource]:
        return [each for each in self.open.values() if not each.closing.is_set()]

    def _make_room(self, run: RunInfo) -> list[Resource]:
        """Close idle resources until `run` can open one within the limit, and return those that were closed.

        It also closes the resources of a deleted run that had the same id as `run`.
        """
        for each in self._not_closing():
            if (each.run.space, each.run.id) == (run.space, run.id) and each.run.key != run.key:
                each.close()
        closed = []
        while len(remaining := self._not_closing()) >= self._limit:
            idlest = _pick_to_close(remaining, run.space)
            if not idlest:
                break
            idlest.close()
            closed.append(idlest)
        return closed

    # Lending

    @asynccontextmanager
    async def lend(self, job: Job, opener: ResourceOpener) -> AsyncIterator[Any]:
        """Lend a turn its resource for the length of the block, first opening it or waiting for it.

        If the turn fails, the resource may be the cause. So it is closed, and the next turn gets a new one.
        """
        await self._take_permit(job)
        resource = await self._wait_until_free(job, opener)
        resource.in_use = True
        resource.cancel_close_timer()
        close_if_not_released = partial(resource.close_after, self._release_s)
        job.on_cancel.append(close_if_not_released)
        try:
            yield resource.value
        except BaseException:
            if not await job.was_given_up():
                resource.close()
            raise
        finally:
            if job.failed_by_broker:
                resource.close()
            if not job.cancelled:
                job.on_cancel.remove(close_if_not_released)
            resource.in_use = False
            resource.close_after(self._idle_s)
            resource.changed.set()

    async def _take_permit(self, job: Job) -> None:
        """Wait until fewer than `turns_per_space` of the space's turns hold a resource, and count this one.

        A sub-agent's turn is not counted, because all the counted turns may be waiting for it.
        """
        if root_of(job.offer.run) != job.offer.run:
            return
        permits = self._permits_by_space.setdefault(job.offer.space, asyncio.Semaphore(self._turns_per_space))
        if permits.locked():
            job.operations.enqueue(SetState("waiting"))
        await permits.acquire()
        job.on_cancel.append(permits.release)

    async def _wait_until_free(self, job: Job, opener: ResourceOpener) -> Resource:
        """Return a turn's resource once it is open and unused. Raises `TurnFailed` if it cannot be opened."""
        existing = self.open.get((job.assignment.run.key, job.offer.name))
        if not (existing and existing.is_free):
            job.operations.enqueue(AwaitResource())
        while not (resource := await self._find_or_open(job, opener)).is_free:
            if job.slot and (resource.in_use or resource.waiter_count):
                job.slot.give_back()  # the turn ahead of this one may need the slot
            if not resource.opened:
                resource.cancel_close_timer()  # a turn is waiting for it, however slowly it starts
            try:
                await resource.wait_for_change()
            finally:
                if not resource.in_use:
                    resource.close_after(self._idle_s)
            if resource.failed_to_open:
                raise TurnFailed(resource.failure_message)
        return resource

    async def _find_or_open(self, job: Job, opener: ResourceOpener) -> Resource:
        """Return a turn's resource, in whatever state it is. If there is none, take a slot and start one.

        The slot comes first, or every turn that waits for a slot would have its resource open.
        """
        run = job.assignment.run
        agent = job.offer.name
        if (run.key, agent) not in self.open:
            await job.take_slot()
        if resource := self.open.get((run.key, agent)):
            return resource
        closed_in_this_space = [each for each in self._make_room(run) if each.run.space == run.space]
        return self._open(run, agent, opener, closed_in_this_space)

    # Closing

    def cool_down(self, run: RunInfo) -> None:
        """Close the resources of a run that the broker says has been deleted."""
        for resource in self.open.values():
            if resource.run.key == run.key:
                resource.close()

    def check_runs_exist(self, connection: Connection) -> None:
        """Ask the broker, once in each `lease_s`, whether each unused resource's run exists. Close it if not.

        This is needed because the broker's notice of a delete can be lost.
        """
        now = connection.loop.time()
        for resource in self._not_closing():
            if not resource.in_use and now - resource.run_checked_at > connection.limits.lease_s:
                resource.run_checked_at = math.inf
                request = GetHistory(resource.run.id, limit=1)
                connection.submit(resource.run.space, request, partial(_on_run_checked, resource))

    async def close(self) -> None:
        """Close every resource, and wait a bounded time for them to finish closing."""
        for resource in self.open.values():
            resource.close()
        if self.open:
            tasks = [resource.task for resource in self.open.values()]
            await asyncio.wait(tasks, timeout=2 * self._release_s)


def _pick_to_close(resources: list[Resource], space: str) -> Resource | None:
    """Pick an idle resource to close so that `space` can open one, or return None if there is none to pick.

    It must belong to `space`, or to a space that has more resources than `space`. Of those spaces, the one
    with the most resources gives up the one that has been unused for longest.
    """
    counts = Counter(each.run.space for each in resources)
    candidates = [
        each
        for each in resources
        if each.is_idle and (each.run.space == space or counts[each.run.space] > counts[space])
    ]
    return max(candidates, key=lambda each: (counts[each.run.space], -each.used_at), default=None)


def _on_run_checked(resource: Resource, reply: object) -> None:
    resource.run_checked_at = resource.task.get_loop().time()
    if isinstance(reply, RunwireError) and reply.code == "not_found":
        resource.close()
