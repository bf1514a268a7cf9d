"""Things that are slow to start, kept open between a run's turns and used by one turn at a time."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from runwire.agents.job import Job
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.state import RunInfo
from runwire_protocol.work import AwaitResource

Opener = Callable[[RunInfo], AbstractAsyncContextManager[Any]]


class Resource:
    """It opens and closes in a task of its own, so a turn that is cancelled does not interrupt either."""

    def __init__(self, opener: Opener, run: RunInfo, release_s: float) -> None:
        self.run = run
        self.value: Any = None
        self.opened = self.in_use = False
        self.refusal = "The agent could not start. Its worker's log says why."
        """What a turn fails with if this never opens."""
        self.changed = asyncio.Event()
        self.closing = asyncio.Event()
        self._release_s = release_s
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self.task = self._loop.create_task(self._hold(opener))

    async def _hold(self, opener: Opener) -> None:
        try:
            async with opener(self.run) as self.value:
                self.opened = True
                self.changed.set()
                await self.closing.wait()
        except TurnFailed as error:
            self.refusal = error.message
        except Exception:
            log.exception("resource_failed", run=self.run.id)

    @property
    def is_free(self) -> bool:
        return self.opened and not (self.in_use or self.closing.is_set())

    async def next_change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    def close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._loop.call_later(seconds, self.close)

    def close(self) -> None:
        self.close_in(None)
        self.closing.set()
        self._loop.call_later(self._release_s if self.opened else 0, self.task.cancel)


class Resources:
    def __init__(self, idle_s: float, release_s: float) -> None:
        self._idle_s, self._release_s = idle_s, release_s
        self.open: dict[tuple[str, str], Resource] = {}
        """By the run's key and the agent."""

    @property
    def homes(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((each.run.space, each.run.id, agent) for (_, agent), each in self.open.items())

    def warm(self, run: RunInfo, agent: str, opener: Opener) -> Resource:
        if (home := (run.key, agent)) not in self.open:
            resource = self.open[home] = Resource(opener, run, self._release_s)
            resource.task.add_done_callback(lambda _: self.open.pop(home).changed.set())
            resource.close_in(self._idle_s)
        return self.open[home]

    @asynccontextmanager
    async def lend(self, job: Job, opener: Opener) -> AsyncIterator[Any]:
        """A turn that fails may have done so because its resource is broken, so the next gets a new one."""
        run, agent = job.assignment.run, job.offer.name
        if not self.warm(run, agent, opener).is_free:
            job.operations.tell(AwaitResource())
        resource = await self._free(run, agent, opener)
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
            job.on_cancel.remove(overdue)
            resource.in_use = False
            resource.close_in(self._idle_s)
            resource.changed.set()

    async def _free(self, run: RunInfo, agent: str, opener: Opener) -> Resource:
        while not (resource := self.warm(run, agent, opener)).is_free:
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

    def cool_down(self, run: RunInfo) -> None:
        for resource in self.open.values():
            if resource.run.key == run.key:
                resource.close()

    async def close(self) -> None:
        for resource in self.open.values():
            resource.close()
        if self.open:
            await asyncio.wait(
                [resource.task for resource in self.open.values()], timeout=2 * self._release_s
            )
