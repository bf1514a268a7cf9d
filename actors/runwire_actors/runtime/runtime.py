"""`Runtime`: it builds the actors' services, connects them, and starts and stops them.

One runtime lasts until a commit fails, or until its node's partitions change. Whatever is in memory and not
stored is then void. So the whole runtime is dropped, and a new one recovers from the store.
"""

import asyncio
from collections.abc import Awaitable
from functools import partial

from msgspec.structs import asdict

from runwire_actors.actors.feed import FeedActor
from runwire_actors.actors.run import RunActor
from runwire_actors.actors.run_lookup import look_up_run
from runwire_actors.actors.topic import TopicActor
from runwire_actors.actors.workspace import WorkspaceActor
from runwire_actors.dispatch.dispatcher import Dispatcher
from runwire_actors.records.store import Store, StoreFull
from runwire_actors.runtime.directory import Directory
from runwire_actors.runtime.recovery import Departures, Leftovers, Recovery
from runwire_actors.runtime.retention import keep_sweeping
from runwire_actors.runtime.router import Router
from runwire_actors.runtime.ticker import keep_ticking, tick_period_s
from runwire_actors.services.background import BackgroundTasks
from runwire_actors.services.change_log.expiry import keep_expiring
from runwire_actors.services.change_log.registry import ConsumerRegistry
from runwire_actors.services.clock import Clock
from runwire_actors.services.free_space import FreeSpace
from runwire_actors.services.journal import Journal
from runwire_actors.services.log_writer import LogWriter
from runwire_actors.services.long_reads import LongReads
from runwire_actors.services.long_work import LongWork
from runwire_actors.services.metrics import Metrics
from runwire_actors.services.outbox import Outbox
from runwire_actors.services.ports import ActorPorts, Outlet, RunPorts, TopicPorts
from runwire_actors.services.quotas import StorageQuotas
from runwire_actors.services.scheduler import Scheduler
from runwire_actors.services.timers import Timers
from runwire_actors.services.working_children import WorkingChildren
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.status import Load
from runwire_protocol.topics import FEED, kind_of


class Runtime:
    """All the actors of one broker, with what they need to run. The server calls `request` for each request.

    `earlier` is the runtime that this one replaces. Its clock, its workers and its estimate of free space do
    not depend on what was committed, so they carry over.
    """

    def __init__(
        self,
        store: Store,
        limits: Limits,
        outlet: Outlet,
        metrics: Metrics,
        departures: Departures,
        earlier: "Runtime | None" = None,
    ) -> None:
        self.store = store
        self.clock: Clock = earlier.clock if earlier else Clock(tick_period_s(limits))
        self.scheduler = Scheduler()
        self.journal = Journal(store, self.scheduler.hold, metrics.commit)
        self.free_space: FreeSpace = FreeSpace(store, self.journal, earlier.free_space if earlier else None)
        self.actors = Directory(self._make_actor, self.clock)
        deliver = self.actors.deliver
        timers = Timers(self.clock, self.journal)
        unrecovered: dict[str, Leftovers] = {}

        common = ActorPorts(
            scheduler=self.scheduler,
            clock=self.clock,
            limits=limits,
            metrics=metrics,
            outlet=outlet,
            deliver=deliver,
            unrecovered=unrecovered,
        )
        self.dispatcher: Dispatcher = Dispatcher(common, timers)
        if earlier:
            self.dispatcher.workers.inherit(earlier.dispatcher.workers)
        self.consumers = ConsumerRegistry(store, self.journal, self.clock, limits)
        self.ports = TopicPorts(
            **asdict(common),
            store=store,
            journal=self.journal,
            log_writer=LogWriter(self.journal, self.consumers.note_stored, enabled=bool(limits.log_days)),
            outbox=Outbox(self.journal, deliver),
            quotas=StorageQuotas(limits.max_space_bytes, self.journal, store),
            background=BackgroundTasks(),
        )
        self.run_ports = RunPorts(
            tell_dispatcher=self.dispatcher.tell,
            tell_feed=self.actors.tell_feed,
            timers=timers,
            free_space=self.free_space,
            long_reads=LongReads(store.long_reads),
            long_work=LongWork(store, self.journal, deliver),
            working_children=WorkingChildren(),
        )

        self.recovery = Recovery(self.ports, self.run_ports, unrecovered, departures)
        self._router = Router(self.ports, self.run_ports, self.actors, self.recovery, self.consumers)
        self.request = self._router.route
        self.fail = self.ports.background.fail
        self.open = asyncio.Event()
        """Set once the runtime knows which spaces it must recover. Until then it takes only queries."""

    def _make_actor(self, space: str, topic: str) -> TopicActor:
        if topic == FEED:
            return FeedActor(self.ports, space, topic)
        if kind_of(topic) == "workspace":
            return WorkspaceActor(self.ports, partial(look_up_run, self.store, self.actors), space, topic)
        return RunActor(self.ports, self.run_ports, space, topic)

    async def run(self, guard: Awaitable[None]) -> None:
        """Recover, and then serve until the store fails or `guard` raises."""
        work = (self.journal.run(), self._start_up(), self.ports.background.failure, guard)
        tasks = [asyncio.ensure_future(each) for each in work]
        try:
            await asyncio.gather(*tasks)
        except StoreFull:
            self.free_space.learn_from_failure()
            raise
        finally:
            for task in tasks:
                task.cancel()
            # If an error and our own cancellation come in the same instant, `gather` raises only the error.
            own = asyncio.current_task()
            if own and own.cancelling():
                raise asyncio.CancelledError

    async def _start_up(self) -> None:
        start = self.ports.background.start
        await self.ports.log_writer.open(self.store)
        await self.recovery.find_leftovers()
        self.open.set()
        start(keep_ticking(self.ports, self.actors, self.dispatcher, self.run_ports.timers, self.free_space))
        await self.recovery.recover_all()
        start(self.run_ports.long_work.run())
        start(keep_expiring(self.ports, self.consumers))
        if self.ports.limits.search:
            start(self.run_ports.long_work.index_all())
        await keep_sweeping(self.ports)

    @property
    def failed(self) -> bool:
        return self.ports.background.failure.done()

    def close(self) -> None:
        """Drop every actor and task, and with them whatever is not stored."""
        self._router.closed = True
        self.ports.background.cancel()
        self.dispatcher.halt()
        self.actors.evict_all()

    def load(self) -> Load:
        """Count what is in memory, for `/metrics`. It is counted on demand, so that messages pay nothing."""
        runs = [actor.run for actor in self.actors.runs() if actor.run.exists]
        inboxes = [actor.actor_inbox for actor in (self.dispatcher, *self.actors.everyone())]
        return Load(
            len(runs),
            sum(turn.live for run in runs for turn in run.turns.values()),
            sum(len(run.entries) for run in runs),
            len(self.dispatcher.workers.serving()),
            {
                "jobs": self.dispatcher.queued,
                "mail": sum(len(inbox.envelopes) for inbox in inboxes),
                "changes": self.journal.queued,
            },
        )
