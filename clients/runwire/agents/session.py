"""A worker session: one call of `Worker.serve`, with its connection, its heartbeats and the jobs it holds.

Everything rests on the heartbeat. About once a second, the session tells each node what it offers and which
of that node's jobs it holds, and that renews those jobs' leases. The broker *pushes* offers, cancels and
counts of ready outcomes as they arise, but a push can be lost. So each heartbeat's reply repeats the pushes
that the worker has yet to act on, and handling one twice does no harm. A lost push or a restarted broker then
needs no code of its own: the next heartbeat puts it right.

Each offered job runs in a task of its own. A session that is *draining* takes no new turns and lets the
others finish. When it *leaves*, it hands back whatever is left.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from runwire.agents.blocked_loop import BlockedLoopWatch
from runwire.agents.capacity.memory import CheckpointBudget, HistoryBudget
from runwire.agents.capacity.out_of_memory import HeadroomCheck, noticing_memory_errors
from runwire.agents.capacity.slots import Slot, Slots
from runwire.agents.capacity.threads import ToolThreads
from runwire.agents.job import Job
from runwire.agents.offered_agent import OfferedAgent
from runwire.agents.offered_tool import OfferedTool
from runwire.agents.presence import new_worker_id, serving_as
from runwire.agents.resources import Resources
from runwire.agents.write_batcher import WriteBatcher
from runwire.config.data_folder import DataFolder
from runwire.transport.connection import ANY_NODE, Connection
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

LONGEST_HEARTBEAT_INTERVAL_S = 1.0

LEAVE_S = 1.0
"""How long a worker that is leaving waits for the broker to hear of that, and then for its tasks to end."""

Lifespan = Callable[[], AbstractAsyncContextManager[object]]
"""Gives a context manager that stays open for as long as a worker serves."""


class WorkerSession:
    """Serves a worker's agents and tools to one broker or cluster, under one worker id, until it leaves."""

    def __init__(
        self,
        url: str | DataFolder,
        agents: Mapping[str, OfferedAgent],
        tools: Mapping[str, OfferedTool],
        slots: Slots,
        resources: Resources,
        history_budget: HistoryBudget,
    ) -> None:
        self.id = new_worker_id()
        self._task = asyncio.current_task()
        """The task that serves."""
        self._accepted = asyncio.Event()
        """Set once every node has heard what this worker offers."""
        self._agents = agents
        self._tools = tools
        self._connection = Connection(url, timeout_s=10)
        self._connection.on_push = self._on_push
        self._batcher = WriteBatcher(self._connection)
        self.blocked_loop_watch = BlockedLoopWatch(url, self._connection, self._send_blocked_heartbeat)

        self._slots = slots
        self._resources = resources
        self._threads = ToolThreads()
        self._history_budget = history_budget
        self._checkpoint_budgets: WeakValueDictionary[tuple[str, str], CheckpointBudget] = (
            WeakValueDictionary()
        )
        """The budget for each run's checkpoints, by space and run id."""
        self._headroom = HeadroomCheck()

        self._jobs: dict[str, Job] = {}
        self._tasks: dict[asyncio.Task[Any], None] = {}
        """The tasks of jobs and of their reports of usage, as an ordered set. Both can outlive their job."""

        self._lease_s = 4 * LONGEST_HEARTBEAT_INTERVAL_S
        self._heartbeat_number = 0
        self._unanswered_heartbeats: dict[str, PendingRequest] = {}
        """The latest heartbeat to each node that has not answered it, by the node's URL."""
        self._heartbeat_answered = asyncio.Event()
        """Set while every node has answered the latest heartbeat."""
        self._known_to_broker = False

        self._opening: asyncio.Timeout | None = None
        """While the lifespans are being entered, the deadline with which a drain cancels that."""
        self._draining = False
        self._leaving = False
        self._fatal_error: BaseException | None = None
        self._time_to_leave = asyncio.Event()
        self._has_left = asyncio.Event()

    # Serving and leaving

    async def serve(self, lifespans: Sequence[Lifespan]) -> None:
        """Open the lifespans, serve, and close them."""
        try:
            async with AsyncExitStack() as stack:
                await self._open(lifespans, stack)
                if not self._draining:
                    await self._serve_jobs()
        finally:
            self._connection.close()
            self._has_left.set()

    async def _open(self, lifespans: Sequence[Lifespan], stack: AsyncExitStack) -> None:
        try:
            async with asyncio.timeout(None) as self._opening:
                for lifespan in lifespans:
                    await stack.enter_async_context(lifespan())
        except TimeoutError:
            if not self._draining:
                raise
        finally:
            self._opening = None

    async def wait_until_accepted(self) -> None:
        """Wait until every node has heard what this worker offers, or raise what `serve` raised."""
        assert self._task
        accepted = asyncio.create_task(self._accepted.wait())
        try:
            await asyncio.wait([accepted, self._task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            accepted.cancel()
        if self._task.done():
            self._task.result()

    async def _serve_jobs(self) -> None:
        """Send heartbeats and run jobs until drained, cancelled or stopped by a fatal error. Then leave."""
        heartbeats = asyncio.create_task(self._keep_sending_heartbeats())
        heartbeats.add_done_callback(lambda task: self._stop(None if task.cancelled() else task.exception()))
        try:
            with serving_as(self.id), noticing_memory_errors(self._stop):
                await self._time_to_leave.wait()
            if self._fatal_error:
                log.error("worker_broken", error=type(self._fatal_error).__name__)
                raise self._fatal_error
            if heartbeats.done():
                heartbeats.result()
        finally:
            try:
                await self._leave()
            finally:
                heartbeats.cancel()
                self.blocked_loop_watch.stop()

    def _stop(self, fatal_error: BaseException | None) -> None:
        """Make `serve` leave at once, and raise `fatal_error` if there is one."""
        self._fatal_error = fatal_error
        self._time_to_leave.set()

    async def drain(self, timeout_s: float) -> None:
        """Take no new turns, give the tasks `timeout_s` to finish, and then wait for the session to leave."""
        was_draining, self._draining = self._draining, True
        if self._opening:
            if not was_draining:
                self._opening.reschedule(0)
        elif not self._connection.closed:
            self._send_heartbeat()
        for job in self._jobs.values():
            job.drain()
        await self._wait_for_tasks(timeout_s)
        self._time_to_leave.set()
        await self._has_left.wait()

    def _start_task(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Start a task that the session waits for before it leaves."""
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    async def _wait_for_tasks(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self._tasks:
                    await asyncio.wait(self._tasks)

    async def _leave(self) -> None:
        """Hand back the jobs that are left, so none waits for a lease to run out, and close resources."""
        self._draining = True
        self._leaving = True
        self._send_heartbeat()
        for job in list(self._jobs.values()):
            if self._fatal_error:
                # Let its lease run out, which uses up an attempt. Handing back does not, so a turn that broke
                # this worker would go on to break every other.
                job.cancel()
            else:
                job.hand_back()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(LEAVE_S):
                    # Wait, or closing could drop the heartbeat that tells the broker to offer no more turns.
                    if self._known_to_broker:
                        await self._heartbeat_answered.wait()
                    await self._wait_for_tasks(LEAVE_S)
        finally:
            for job in list(self._jobs.values()):
                job.cancel()
        await self._wait_for_tasks(LEAVE_S)
        await self._resources.close()

    # Heartbeats

    async def _keep_sending_heartbeats(self) -> None:
        """Wait for the broker, and then send heartbeats for ever, with the checks that go with each."""
        await self._connection.greet(patient=True)
        self._lease_s = self._connection.limits.lease_s
        self._connection.on_rerouted = self._on_rerouted
        while True:
            self._headroom.check()
            self._send_heartbeat()
            self._resources.check_runs_exist(self._connection)
            await asyncio.sleep(self._heartbeat_interval_s)

    def _on_rerouted(self) -> None:
        self._send_heartbeat()
        self._batcher.reroute()

    @property
    def _heartbeat_interval_s(self) -> float:
        return min(self._lease_s / 4, LONGEST_HEARTBEAT_INTERVAL_S)

    def _send_heartbeat(self) -> None:
        """Send each node a heartbeat with the jobs claimed from it. This replaces any unanswered one."""
        self._heartbeat_number += 1
        heartbeat = w.Heartbeat(
            worker=self.id,
            number=self._heartbeat_number,
            slots=self._slots.slots,
            agents=tuple(agent.offer for agent in self._agents.values()),
            tools=() if self._leaving else tuple(tool.spec for tool in self._tools.values()),
            warm=self._resources.listing(),
            draining=self._draining,
            full=tuple(name for name in self._agents if not self._slots.has_room(name)),
            spare_slots=self._slots.spares,
        )
        for unanswered in self._unanswered_heartbeats.values():
            self._connection.abandon(unanswered)
        self._heartbeat_answered.clear()
        claimed = [job for job in self._jobs.values() if job.claim_granted]
        self._unanswered_heartbeats = {
            node.url: self._connection.submit(
                ANY_NODE,
                replace(heartbeat, holds=holds),
                partial(self._on_heartbeat_reply, node.url),
                on=node,
            )
            for node, holds in _holds_by_node(self._connection, claimed).items()
        }
        self.blocked_loop_watch.note_heartbeat(heartbeat, self._heartbeat_interval_s)

    def _send_blocked_heartbeat(self, connection: Connection, heartbeat: w.Heartbeat) -> None:
        """Repeat `heartbeat` from the watching thread, on its own connection, while the loop is blocked.

        It lists unclaimed jobs too, because the reply that grants a claim may be lying unread.
        """
        for node in connection.request_queues.values():
            for pending in node.pending_requests:
                if pending.kind is w.Heartbeat:
                    connection.abandon(pending)
        for node, holds in _holds_by_node(connection, list(self._jobs.values())).items():
            blocked = replace(heartbeat, holds=holds, blocked=True)
            connection.submit(ANY_NODE, blocked, lambda reply: None, on=node)

    def _on_heartbeat_reply(self, node_url: str, reply: w.Owed | RunwireError) -> None:
        """Record that a node has answered the heartbeat, and handle the pushes that its reply repeats."""
        if isinstance(reply, RunwireError):
            if not self._connection.closed:
                log.error("heartbeat_refused", code=reply.code, reason=reply.message)
            return
        self._lease_s = reply.lease_s
        self._known_to_broker = True
        del self._unanswered_heartbeats[node_url]
        if not self._unanswered_heartbeats:
            self._accepted.set()
            self._heartbeat_answered.set()
        for push in reply.pushes:
            self._on_push(push)
        offered_ids = {push.job for push in reply.pushes if isinstance(push, w.Offered)}
        self._drop_withdrawn_offers(node_url, offered_ids)

    def _drop_withdrawn_offers(self, node_url: str, offered_ids: set[str]) -> None:
        """Cancel the unclaimed turns that a node no longer offers. They would pile up on a full worker."""
        for id, job in list(self._jobs.items()):
            if not job.queued_for_slot or id in offered_ids:
                continue
            if self._connection.request_queue_for(job.offer.space).url == node_url:
                job.cancel()

    # Jobs

    def _on_push(self, push: w.Push) -> None:
        """Act on a push from the broker, which may be a repeat."""
        match push:
            case w.Offered():
                self._accept_offer(push)
            case w.Cancelled(id, attempt) if id in self._jobs and self._jobs[id].offer.attempt == attempt:
                self._jobs[id].cancel(failed=push.failed)
            case w.Settled(id, count) if id in self._jobs:
                self._jobs[id].collect_outcomes(count)
            case w.WarmUp(run, agent) if agent in self._agents and not self._draining:
                if opener := self._agents[agent].open_resource:
                    self._resources.warm(run, agent, opener)
            case w.CoolDown(run):
                self._resources.cool_down(run)

    def _accept_offer(self, offer: w.Offered) -> None:
        """Start a task for an offered job, in place of any earlier attempt at it. A repeat is ignored.

        A draining worker takes no turns, but still takes tool calls, which its last turns may need.
        """
        if earlier := self._jobs.get(offer.job):
            if earlier.offer.attempt >= offer.attempt:
                return
            earlier.cancel()
        if self._leaving or (self._draining and offer.kind == "agent"):
            return
        job = Job(self._connection, self._batcher, offer, self._history_budget, self._start_task)
        self._jobs[offer.job] = job
        task = self._start_task(self._run_job(job))
        job.on_cancel += [task.cancel, lambda: self._forget_job(job)]

    def _forget_job(self, job: Job) -> None:
        if self._jobs.get(job.offer.job) is job:
            del self._jobs[job.offer.job]

    async def _run_job(self, job: Job) -> None:
        try:
            await (self._run_turn(job) if job.offer.kind == "agent" else self._run_call(job))
        except RunwireError as error:
            log.debug("job_refused", run=job.offer.run, job=job.offer.job, code=error.code)
        except Exception:
            if not job.cancelled:
                log.exception("job_failed", run=job.offer.run, job=job.offer.job)
        finally:
            job.cancel()

    async def _run_turn(self, job: Job) -> None:
        """Wait for a slot, claim the turn, and run its agent.

        The slot comes first, because an unclaimed turn can still go to a freer worker. An agent with a
        resource takes its slot later: it must not wait for the resource while it holds a slot, which the turn
        that has the resource may need.
        """
        agent = self._agents[job.offer.name]
        withdrawn = {name for name, tool in self._tools.items() if tool.withdrawn}
        listed = self._tools if agent.tools is None else agent.tools
        tools = {name: self._tools.get(name) for name in listed if name not in withdrawn}
        job.slot = Slot(self._slots, job.offer.name, job.offer.space)
        if not agent.open_resource:
            job.queued_for_slot = True
            await job.slot.take()
            job.queued_for_slot = False
            if self._draining:
                return
        await self._claim_turn(
            job, replace(agent.traits, tools=tuple(tools)), running=not agent.open_resource
        )
        await agent.run_turn(job, tools, self._resources)

    async def _claim_turn(self, job: Job, traits: w.Traits, *, running: bool) -> None:
        """Wait for room in the run's checkpoint budget, and then claim the turn.

        If the turn is silent, its copy of the checkpoint counts against that budget until the job ends.
        """
        budget = self._checkpoint_budgets.setdefault((job.offer.space, job.offer.run), CheckpointBudget())
        async with budget.claiming:
            await budget.wait_for_room()
            await job.claim(self.id, traits, running=running)
            if job.assignment.silent:
                job.on_cancel.append(budget.hold(job.assignment.checkpoint))

    async def _run_call(self, job: Job) -> None:
        tool = self._tools[job.offer.name]
        await job.claim(self.id, tool.traits)
        await tool.run_call(job, self._threads)


def _holds_by_node(connection: Connection, jobs: list[Job]) -> dict[RequestQueue, tuple[w.Hold, ...]]:
    """Sort jobs by the node that serves their space, in the form in which a heartbeat lists them."""
    holds: dict[RequestQueue, list[w.Hold]] = {node: [] for node in connection.nodes}
    for job in jobs:
        offer = job.offer
        node = connection.request_queue_for(offer.space)
        if node in holds:
            holds[node].append(w.Hold(offer.job, offer.attempt, job.collected_count, offer.space))
    return {node: tuple(listed) for node, listed in holds.items()}
