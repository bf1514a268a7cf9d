"""Things that are slow to start, kept open between a run's turns and used by one turn at a time."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from runwire.agents.job import Job
from runwire.transport.connection import Connection
from runwire_protocol.commands import GetHistory
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log
from runwire_protocol.state import RunInfo
from runwire_protocol.worker_commands import AwaitResource, SetState

Opener = Callable[[RunInfo], AbstractAsyncContextManager[Any]]


class Resource:
    """It opens and closes in a task of its own, so a turn that is cancelled does not interrupt either."""

    def __init__(
        self, opener: Opener, run: RunInfo, agent: str, release_s: float, replaces: list["Resource"]
    ) -> None:
        """It opens once those that it `replaces` have closed."""
        self.run, self.agent = run, agent
        self.value: Any = None
        self.opened = self.in_use = False
        self.waiters = 0
        self.refusal = "The agent could not start. Its worker's log says why."
        """What a turn fails with if this never opens."""
        self.changed = asyncio.Event()
        self.closing = asyncio.Event()
        self._release_s = release_s
        self._loop = asyncio.get_running_loop()
        self.used_at = self.checked_at = self._loop.time()
        self._timer: asyncio.TimerHandle | None = None
        self.task: asyncio.Task[None] = self._loop.create_task(
            self._hold(opener, [each.task for each in replaces])
        )

    async def _hold(self, opener: Opener, earlier: list[asyncio.Task[None]]) -> None:
        try:
            if earlier:
                await asyncio.wait(earlier, timeout=2 * self._release_s)
            async with opener(self.run) as self.value:
                self.opened = True
                self.changed.set()
                await self.closing.wait()
        except TurnFailed as error:
            self.refusal = error.message
        except Exception:
            log.exception("resource_failed", run=self.run.id)
        finally:
            self.value = None

    @property
    def is_free(self) -> bool:
        return self.opened and not (self.in_use or self.closing.is_set())

    @property
    def is_idle(self) -> bool:
        return self.is_free and not self.waiters

    async def next_change(self) -> None:
        self.waiters += 1
        self.changed.clear()
        try:
            await self.changed.wait()
        finally:
            self.waiters -= 1

    def close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self.used_at = self._loop.time()
        never = seconds is None or self.closing.is_set() or self.task.done()
        self._timer = None if never else self._loop.call_later(seconds or 0, self.close)

    def close(self) -> None:
        self.close_in(None)
        self.closing.set()
        self._loop.call_later(self._release_s if self.opened else 0, self.task.cancel)


class Resources:
    """Past `limit`, a new resource replaces the idlest one of the space that has the most.

    If none can go, a warm is ignored, but a turn still gets its resource: those in use may be waiting for it.
    A turn that waits for a tool or a person keeps its resource without a slot, so slots do not bound these.
    Instead, only `turns_per_space` of a space's turns may have one at once.
    """

    def __init__(self, limit: int, turns_per_space: int, idle_s: float, release_s: float) -> None:
        self._limit, self._idle_s, self._release_s = limit, idle_s, release_s
        self._turns_per_space = turns_per_space
        self._permits: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.open: dict[tuple[str, str], Resource] = {}
        """By the run's key and the agent."""

    @property
    def homes(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((each.run.space, each.run.id, each.agent) for each in self.open.values())

    def warm(self, run: RunInfo, agent: str, opener: Opener) -> None:
        if resource := self.open.get((run.key, agent)):
            if resource.is_idle:
                resource.close_in(self._idle_s)
            return
        replaced = []
        own = [each for each in self._staying() if each.run.space == run.space]
        if 2 * len(own) >= self._limit:  # a warm is only a guess, so it gets a space no more than half
            if not (idlest := _idlest(own, run.space)):
                return
            idlest.close()
            replaced.append(idlest)
        replaced += self._make_room(run)
        if len(self._staying()) < self._limit:
            self._open(run, agent, opener, replaced)

    def _open(self, run: RunInfo, agent: str, opener: Opener, replaces: list[Resource]) -> Resource:
        resource = self.open[run.key, agent] = Resource(opener, run, agent, self._release_s, replaces)
        resource.task.add_done_callback(lambda _: self.open.pop((run.key, agent)).changed.set())
        resource.close_in(self._idle_s)
        return resource

    def _staying(self) -> list[Resource]:
        return [each for each in self.open.values() if not each.closing.is_set()]

    def _make_room(self, run: RunInfo) -> list[Resource]:
        """Close what must go so that `run` can open one, and give those that went for the limit."""
        for each in self._staying():
            if (each.run.space, each.run.id) == (run.space, run.id) and each.run.key != run.key:
                each.close()  # its run was deleted, and made again
        closed = []
        while len(staying := self._staying()) >= self._limit and (idlest := _idlest(staying, run.space)):
            idlest.close()
            closed.append(idlest)
        return closed

    @asynccontextmanager
    async def lend(self, job: Job, opener: Opener) -> AsyncIterator[Any]:
        """A turn that fails may have done so because its resource is broken, so the next gets a new one."""
        await self._take_permit(job)
        resource = await self._free(job, opener)
        resource.in_use = True
        resource.close_in(None)
        job.on_cancel.append(overdue := lambda: resource.close_in(self._release_s))
        try:
            yield resource.value
        except BaseException:
            if not await job.is_over():
                resource.close()
            raise
        finally:
            if job.failed:
                resource.close()
            if not job.cancelled:
                job.on_cancel.remove(overdue)
            resource.in_use = False
            resource.close_in(self._idle_s)
            resource.changed.set()

    async def _take_permit(self, job: Job) -> None:
        """A sub-agent needs none, as the turns that have them may be waiting for it."""
        if root_of(job.offer.run) == job.offer.run:
            permits = self._permits.setdefault(job.offer.space, asyncio.Semaphore(self._turns_per_space))
            if permits.locked():
                job.operations.tell(SetState("waiting"))
            await permits.acquire()
            job.on_cancel.append(permits.release)

    async def _free(self, job: Job, opener: Opener) -> Resource:
        run, agent = job.assignment.run, job.offer.name
        resource = self.open.get((run.key, agent))
        if not (resource and resource.is_free):
            job.operations.tell(AwaitResource())
        while not (resource := await self._find_or_open(job, opener)).is_free:
            if job.slot and (resource.in_use or resource.waiters):  # the turn ahead may need it
                job.slot.give_back()
            if not resource.opened:  # it is not idle while a turn waits for it, however slowly it starts
                resource.close_in(None)
            try:
                await resource.next_change()
            finally:
                if not resource.in_use:
                    resource.close_in(self._idle_s)
            if resource.task.done() and not (resource.opened or resource.closing.is_set()):
                raise TurnFailed(resource.refusal)
        return resource

    async def _find_or_open(self, job: Job, opener: Opener) -> Resource:
        """Only a turn with a slot opens one, or all that wait for a slot would have theirs open."""
        run, agent = job.assignment.run, job.offer.name
        if (run.key, agent) not in self.open:
            await job.take_slot()
        if resource := self.open.get((run.key, agent)):
            return resource
        own = [each for each in self._make_room(run) if each.run.space == run.space]
        return self._open(run, agent, opener, own)

    def cool_down(self, run: RunInfo) -> None:
        for resource in self.open.values():
            if resource.run.key == run.key:
                resource.close()

    def check_runs(self, connection: Connection) -> None:
        """Ask, once in a lease, whether each unused resource's run is there. Word of a delete can be lost."""
        now = connection.loop.time()
        for resource in self._staying():
            if not resource.in_use and now - resource.checked_at > connection.limits.lease_s:
                resource.checked_at = math.inf
                run = resource.run
                connection.submit(run.space, GetHistory(run.id, limit=1), partial(_on_checked, resource))

    async def close(self) -> None:
        for resource in self.open.values():
            resource.close()
        if self.open:
            await asyncio.wait(
                [resource.task for resource in self.open.values()], timeout=2 * self._release_s
            )


def _idlest(resources: list[Resource], space: str) -> Resource | None:
    """The one to close for `space`: its own, or one of a space that has more."""
    counts = Counter(each.run.space for each in resources)
    return max(
        (
            each
            for each in resources
            if each.is_idle and (each.run.space == space or counts[each.run.space] > counts[space])
        ),
        key=lambda each: (counts[each.run.space], -each.used_at),
        default=None,
    )


def _on_checked(resource: Resource, reply: object) -> None:
    resource.checked_at = resource.task.get_loop().time()
    if isinstance(reply, RunwireError) and reply.code == "not_found":
        resource.close()
