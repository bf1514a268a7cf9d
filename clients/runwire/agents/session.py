"""A worker's time with one broker or cluster: heartbeats, and the jobs that it holds."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from runwire.agents.agent import Agent
from runwire.agents.blocked_loop import BlockageWatch
from runwire.agents.capacity.memory import Checkpoints, Headroom, HistoryBudget, noticing_memory_errors
from runwire.agents.capacity.slots import Slot, Slots
from runwire.agents.capacity.threads import ToolThreads
from runwire.agents.job import Job
from runwire.agents.presence import new_worker_id, serving_as
from runwire.agents.resources import Resources
from runwire.agents.tools import Tool
from runwire.config.data_folder import DataFolder
from runwire.transport.connection import ANY_NODE, Connection
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

LONGEST_BEAT_S = 1.0
GOODBYE_S = 1.0


class Session:
    def __init__(
        self,
        url: str | DataFolder,
        agents: Mapping[str, Agent],
        tools: Mapping[str, Tool],
        slots: Slots,
        resources: Resources,
        budget: HistoryBudget,
    ) -> None:
        self.id = new_worker_id()
        self.accepted = asyncio.Event()
        """Set once every node has heard what this worker offers."""
        self.ended = asyncio.Event()
        self._agents, self._tools, self._slots, self._resources = agents, tools, slots, resources
        self._connection = Connection(url, timeout_s=10)
        self._connection.on_push = self._on_push
        self._threads = ToolThreads()
        self._budget = budget
        self._checkpoints: WeakValueDictionary[tuple[str, str], Checkpoints] = WeakValueDictionary()
        """By space and run."""
        self.watch = BlockageWatch(url, self._connection, self._renew)
        self._headroom = Headroom()
        self._broken: BaseException | None = None
        self._jobs: dict[str, Job] = {}
        self._tasks: dict[asyncio.Task[None], None] = {}
        self._no_jobs, self._drained = asyncio.Event(), asyncio.Event()
        self._no_jobs.set()
        self._draining = self._leaving = self._known = False
        self._beats = 0
        self._unanswered: dict[str, PendingRequest] = {}
        self._heard = asyncio.Event()
        """Set while every node has answered the last heartbeat."""
        self._lease_s = 4 * LONGEST_BEAT_S

    async def serve(self) -> None:
        beating = asyncio.create_task(self._keep_beating())
        beating.add_done_callback(lambda _: self._break(None if beating.cancelled() else beating.exception()))
        try:
            with serving_as(self.id), noticing_memory_errors(self._break):
                await self._drained.wait()
            if self._broken:
                log.error("worker_broken", error=type(self._broken).__name__)
                raise self._broken
            if beating.done():
                beating.result()
        finally:
            try:
                await self._leave()
            finally:
                beating.cancel()
                self.watch.stop()
                self._connection.close()
                self.ended.set()

    def _break(self, error: BaseException | None) -> None:
        self._broken = error
        self._drained.set()

    async def drain(self, timeout_s: float) -> None:
        self._draining = True
        if not self._connection.closed:
            self._send_beat()
        for job in self._jobs.values():
            job.drain()
        await self._wait_for_no_jobs(timeout_s)
        self._drained.set()
        await self.ended.wait()

    async def _wait_for_no_jobs(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self._jobs:
                    await self._no_jobs.wait()

    async def _leave(self) -> None:
        """Hand back what is left, so that nobody has to wait for a lease to run out."""
        self._draining = self._leaving = True
        self._send_beat()
        for job in list(self._jobs.values()):
            if self._broken:  # it must cost an attempt, or the turn that broke this would break every worker
                job.cancel()
            else:
                job.hand_back()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(GOODBYE_S):
                    if self._known:  # closing drops what is unsent, and turns would wait for us
                        await self._heard.wait()
                    await self._wait_for_no_jobs(GOODBYE_S)
        finally:
            for job in list(self._jobs.values()):
                job.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=GOODBYE_S)
        await self._resources.close()

    async def _keep_beating(self) -> None:
        await self._connection.greet(patient=True)
        self._lease_s, self._connection.on_rerouted = self._connection.limits.lease_s, self._send_beat
        while True:
            self._headroom.check()
            self._send_beat()
            self._resources.check_runs(self._connection)
            await asyncio.sleep(self._beat_s)

    @property
    def _beat_s(self) -> float:
        return min(self._lease_s / 4, LONGEST_BEAT_S)

    def _send_beat(self) -> None:
        self._beats += 1
        beat = w.Heartbeat(
            self.id,
            self._beats,
            self._slots.slots,
            tuple(agent.offer for agent in self._agents.values()),
            () if self._leaving else tuple(tool.spec for tool in self._tools.values()),
            (),
            self._resources.homes,
            self._draining,
            tuple(name for name in self._agents if not self._slots.has_room(name)),
            self._slots.spares,
        )
        for flight in self._unanswered.values():
            self._connection.abandon(flight)
        self._heard.clear()
        held = [job for job in self._jobs.values() if job.held]
        self._unanswered = {
            node.url: self._connection.submit(
                ANY_NODE, replace(beat, holds=holds), partial(self._on_owed, node.url), on=node
            )
            for node, holds in _holds(self._connection, held).items()
        }
        self.watch.note(beat, self._beat_s)

    def _renew(self, connection: Connection, beat: w.Heartbeat) -> None:
        """Called on another thread. It lists unclaimed jobs too, as a claim's reply may be lying unread."""
        for line in connection.lines.values():
            for flight in line.flights:
                if flight.kind is w.Heartbeat:
                    connection.abandon(flight)
        for node, holds in _holds(connection, list(self._jobs.values())).items():
            connection.submit(ANY_NODE, replace(beat, holds=holds, blocked=True), lambda owed: None, on=node)

    def _on_owed(self, node: str, owed: Any) -> None:
        if isinstance(owed, w.Owed):
            self._lease_s, self._known = owed.lease_s, True
            del self._unanswered[node]
            if not self._unanswered:
                self.accepted.set()
                self._heard.set()
            for push in owed.pushes:
                self._on_push(push)
            self._drop_withdrawn(node, {push.job for push in owed.pushes if isinstance(push, w.Offered)})
        elif not self._connection.closed:
            log.error("heartbeat_refused", code=owed.code, reason=owed.message)

    def _drop_withdrawn(self, node: str, offered: set[str]) -> None:
        """A node repeats every offer that stands. The others would pile up while this worker is full."""
        for id, job in list(self._jobs.items()):
            if job.in_line and id not in offered and self._connection.line_to(job.offer.space).url == node:
                job.cancel()

    def _on_push(self, push: w.Push) -> None:
        match push:
            case w.Offered():
                self._take(push)
            case w.Cancelled(id, attempt) if id in self._jobs and self._jobs[id].offer.attempt == attempt:
                self._jobs[id].cancel(failed=push.failed)
            case w.Settled(id, count) if id in self._jobs:
                self._jobs[id].hear_settled(count)
            case w.WarmUp(run, name) if name in self._agents and not self._draining:
                if opener := self._agents[name].resource:
                    self._resources.warm(run, name, opener)
            case w.CoolDown(run):
                self._resources.cool_down(run)

    def _take(self, offer: w.Offered) -> None:
        if earlier := self._jobs.get(offer.job):
            if earlier.offer.attempt >= offer.attempt:
                return
            earlier.cancel()
        if self._leaving or (self._draining and offer.kind == "agent"):
            return
        job = self._jobs[offer.job] = Job(self._connection, offer, self._budget)
        self._no_jobs.clear()
        task = asyncio.create_task(self._work(job))
        self._tasks[task] = None
        job.on_cancel += [task.cancel, lambda: self._let_go(job)]
        task.add_done_callback(self._tasks.pop)

    def _let_go(self, job: Job) -> None:
        if self._jobs.get(job.offer.job) is job:
            del self._jobs[job.offer.job]
            if not self._jobs:
                self._no_jobs.set()

    async def _work(self, job: Job) -> None:
        try:
            await (self._do_turn(job) if job.offer.kind == "agent" else self._do_call(job))
        except RunwireError as error:
            log.debug("job_refused", run=job.offer.run, job=job.offer.job, code=error.code)
        except Exception:
            if not job.cancelled:
                log.exception("job_failed", run=job.offer.run, job=job.offer.job)
        finally:
            job.cancel()

    async def _do_turn(self, job: Job) -> None:
        agent = self._agents[job.offer.name]
        names = self._tools if agent.tools is None else agent.tools
        tools = {name: self._tools[name].spec if name in self._tools else None for name in names}
        job.slot = Slot(self._slots, job.offer.name, job.offer.space)
        # Until it is claimed, a turn can go to a freer worker. One with a resource must not wait for that
        # with a slot in hand, which the turn that has the resource may need.
        if not agent.resource:
            job.in_line = True
            await job.slot.take()
            job.in_line = False
            if self._draining:
                return
        await self._claim_turn(job, replace(agent.traits, tools=tuple(tools)))
        await agent.serve(job, tools, self._resources)

    async def _claim_turn(self, job: Job, traits: w.Traits) -> None:
        checkpoints = self._checkpoints.setdefault((job.offer.space, job.offer.run), Checkpoints())
        async with checkpoints.claiming:
            await checkpoints.wait_for_room()
            await job.claim(self.id, traits)
            if job.assignment.silent:
                job.on_cancel.append(checkpoints.hold(job.assignment.checkpoint))

    async def _do_call(self, job: Job) -> None:
        tool = self._tools[job.offer.name]
        await job.claim(self.id, tool.traits)
        await tool.serve(job, self._threads)


def _holds(connection: Connection, jobs: list[Job]) -> dict[RequestQueue, tuple[w.Hold, ...]]:
    """What to list in the heartbeat to each node."""
    holds: dict[RequestQueue, list[w.Hold]] = {node: [] for node in connection.nodes}
    for job in jobs:
        offer = job.offer
        if (node := connection.line_to(offer.space)) in holds:
            holds[node].append(w.Hold(offer.job, offer.attempt, job.collected, offer.space))
    return {node: tuple(listed) for node, listed in holds.items()}
