"""The runtime: finds or wakes the actor for each request, keeps time, and evicts the idle.

One runtime lasts until a commit fails, or its node's partitions change. Whatever is not stored is then
void, so the whole runtime is dropped and a new one wakes from the store.
"""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterator
from functools import partial
from typing import Any

from runwire_actors.actors.feed import FeedActor
from runwire_actors.actors.run import RunActor
from runwire_actors.actors.topic import TopicActor
from runwire_actors.actors.workspace import WorkspaceActor
from runwire_actors.dispatch.dispatcher import Dispatcher, Explain
from runwire_actors.reads.queries import FindQueues
from runwire_actors.records.notices import Tick
from runwire_actors.records.store import Store, StoreFull
from runwire_actors.runtime import listings
from runwire_actors.runtime.eraser import Eraser
from runwire_actors.runtime.recovery import Departures, Recovery
from runwire_actors.runtime.retention import keep_sweeping
from runwire_actors.services.clock import Clock
from runwire_actors.services.envelope import Envelope, Outlet
from runwire_actors.services.free_space import FULL, FreeSpace
from runwire_actors.services.journal import Journal
from runwire_actors.services.long_reads import LongReads
from runwire_actors.services.metrics import Metrics
from runwire_actors.services.outbox import Outbox
from runwire_actors.services.quotas import StorageQuotas
from runwire_actors.services.scheduler import Scheduler
from runwire_actors.services.timers import Timer, Timers, timers_of
from runwire_protocol import commands as c
from runwire_protocol.errors import Failure
from runwire_protocol.events import RunListed, RunUnlisted
from runwire_protocol.ids import is_within, root_of
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.status import Load
from runwire_protocol.state import Position, Wait
from runwire_protocol.topics import FEED, kind_of, run_topic

ACTORS: dict[str, type[TopicActor]] = {"run": RunActor, "workspace": WorkspaceActor, FEED: FeedActor}
LONGEST_TICK_S = 0.25
_SERVED_WHEN_FULL = (c.Query, c.ResolveTab, c.DeleteRun, c.Stop, c.Recall, c.CloseTab)


class Runtime:
    def __init__(
        self,
        store: Store,
        limits: Limits,
        outlet: Outlet,
        figures: Metrics,
        departures: Departures,
        earlier: "Runtime | None" = None,
    ) -> None:
        """`earlier` is the one that this takes the place of. What it knew without the store still holds."""
        self.store, self.limits, self.outlet = store, limits, outlet
        self.figures, self.counts = figures, figures.counts
        shortest = min(
            limits.lease_s, limits.silence_s, limits.no_worker_s, limits.tool_timeout_s, limits.idle_s
        )
        self.clock: Clock = earlier.clock if earlier else Clock(min(LONGEST_TICK_S, shortest / 5))
        self.scheduler = Scheduler()
        self.journal = Journal(store, self.scheduler.hold, figures.commit)
        self.committed = self.journal.latest
        self.post = Outbox(self)
        self.room: FreeSpace = FreeSpace(store, self.journal, earlier.room if earlier else None)
        self.long_reads = LongReads(store.long_reads)
        self.quotas = StorageQuotas(limits.max_space_bytes, self.journal, store)
        self.timers = Timers(self.clock, self.journal)
        self.eraser = Eraser(self)
        self.dispatcher: Dispatcher = Dispatcher(self)
        if earlier:
            self.dispatcher.roster.inherit(earlier.dispatcher.roster)
        self.actors: dict[tuple[str, str], TopicActor] = {}
        self.working: dict[tuple[str, str], dict[str, None]] = {}
        """The children that are working in each tree, by space and root."""
        self.recovery = Recovery(self, departures)
        self.open = asyncio.Event()
        """Set once it knows what there is to recover. Until then it takes only queries."""
        self._closed = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._failed: asyncio.Future[None] = self.scheduler.loop.create_future()

    async def run(self, guard: Awaitable[None]) -> None:
        """Recover, then serve until the store fails or `guard` raises."""
        work = (self.journal.run(), self._keep_time(), self._recover_and_tidy(), self._failed, guard)
        tasks = [asyncio.ensure_future(each) for each in work]
        try:
            await asyncio.gather(*tasks)
        except StoreFull:
            self.room.learn_from_failure()
            raise
        finally:
            for task in tasks:
                task.cancel()
            # `gather` gives an error that came in the same instant in place of the cancellation.
            if (own := asyncio.current_task()) and own.cancelling():
                raise asyncio.CancelledError

    @property
    def failed(self) -> bool:
        return self._failed.done()

    def fail(self, error: BaseException) -> None:
        if not self.failed:
            self._failed.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    def close(self) -> None:
        self._closed = True
        self._failed.cancel()
        for actor in (self.dispatcher, *self.actors.values()):
            actor.halt()
        self.actors.clear()
        for task in self._tasks:
            task.cancel()

    def start(self, serving: Coroutine[Any, Any, None]) -> None:
        """Serve a request beside the actors. Each connection's window of requests bounds how many wait."""
        self._tasks.add(task := asyncio.create_task(serving))
        task.add_done_callback(self._on_served)

    def _on_served(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if error := not task.cancelled() and task.exception():
            self.fail(error)

    def request(self, space: str, mail: Envelope) -> None:
        if self._closed:  # requests still arrive while the broker stops
            return
        request = mail.message
        if not (topic := request.address):
            self.dispatcher.tell(mail)
        elif space in self.recovery.spaces:
            self.recovery.after(space, partial(self.request, space, mail))
        elif not isinstance(request, _SERVED_WHEN_FULL) and self.room.is_full and mail.reply:
            mail.reply(FULL)
        elif type(request) in (c.ListRuns, c.ListWorkspaces):
            self.start(listings.serve(self.long_reads, space, mail))
        elif type(request) is c.Why:
            ask = partial(self._ask_why, space, request.run, mail)
            self.deliver(space, topic, Envelope(FindQueues(request.run), ask))
        elif type(request) is c.CreateRun:  # a deleted run's children must be gone before its id is reused
            self.post.when_fenced(space, topic, partial(self.deliver, space, topic, mail))
        else:
            self.deliver(space, topic, mail)

    def deliver(self, space: str, topic: str, mail: Envelope) -> None:
        if (actor := self.actors.get((space, topic))) is None:
            actor = self.actors[space, topic] = ACTORS[kind_of(topic)](self, space, topic)
        actor.tell(mail)

    async def ask(self, space: str, topic: str, message: Any) -> Any:
        reply = self.scheduler.loop.create_future()
        self.deliver(
            space, topic, Envelope(message, lambda result: None if reply.done() else reply.set_result(result))
        )
        return await reply

    def head(self, space: str, topic: str) -> Position | None:
        """The last published position of a topic that is in memory. Asking keeps it there."""
        if (actor := self.actors.get((space, topic))) is None or actor.published is None:
            return None
        actor.used_at = self.clock.ticked_at
        return Position(*actor.published)

    def load(self) -> Load:
        """It looks at every actor, so that nothing has to be kept up to date on the way of a message."""
        runs = turns = entries = 0
        mail = len(self.dispatcher.actor_inbox.envelopes)
        for actor in self.actors.values():
            mail += len(actor.actor_inbox.envelopes)
            if type(actor) is RunActor and (run := actor.run).exists:
                runs += 1
                entries += len(run.entries)
                for turn in run.turns.values():
                    turns += turn.live
        workers = sum(bool(each.agents or each.tools) for each in self.dispatcher.roster.members.values())
        queues = {"jobs": self.dispatcher.queued, "mail": mail, "changes": self.journal.queued}
        return Load(runs, turns, entries, workers, queues)

    def tell_feed(self, space: str, row: RunListed | RunUnlisted) -> None:
        if feed := self.actors.get((space, FEED)):
            feed.tell(Envelope(row))

    def count_child(self, tree: tuple[str, str], run: str, *, working: bool) -> None:
        children = self.working.setdefault(tree, {})
        if working:
            children[run] = None
        else:
            children.pop(run, None)
            if not children:
                del self.working[tree]

    def _ask_why(self, space: str, run: str, mail: Envelope, queues: tuple[str, ...] | Failure) -> None:
        """Ask a run and every unfinished run below it, and let the dispatcher complete their answers."""
        assert mail.reply
        if isinstance(queues, Failure):
            mail.reply(queues)
            return
        tree = dict.fromkeys((*self.working.get((space, root_of(run)), ()), *queues))
        below = [id for id in tree if id != run and is_within(id, run)]
        answers: dict[str, Any] = {}

        def gather(id: str, answer: tuple[Wait, ...] | Failure) -> None:
            answers[id] = answer
            if len(answers) <= len(below):
                return
            assert mail.reply
            if isinstance(answers[run], Failure):
                mail.reply(answers[run])
            else:
                found = [answers[id] for id in (run, *below) if not isinstance(answers[id], Failure)]
                self.dispatcher.tell(
                    Envelope(Explain([wait for waits in found for wait in waits]), mail.reply)
                )

        for id in (run, *below):
            self.deliver(space, run_topic(id), Envelope(c.Why(id), partial(gather, id)))

    async def _recover_and_tidy(self) -> None:
        await self.recovery.run()
        self.start(self.eraser.run())
        await keep_sweeping(self)

    async def _keep_time(self) -> None:
        await self.open.wait()
        while True:
            await asyncio.sleep(self.clock.period_s)
            self.clock.tick(stand_still=self.room.is_full)  # workers cannot write, so they are not late
            self.dispatcher.tell(Envelope(Tick()))
            self._sweep(self.clock.up())
            if self.timers.is_due:
                self.timers.save(self._running_timers(), self.recovery.spaces)

    def _running_timers(self) -> Iterator[Timer]:
        yield from self.dispatcher.timers()
        for actor in self.actors.values():
            if type(actor) is RunActor and actor.run.deadlines:
                yield from timers_of(actor.run)

    def _sweep(self, up: float) -> None:
        unused_since = self.clock.ticked_at - self.limits.idle_s
        for actor in list(self.actors.values()):
            if actor.space in self.recovery.spaces:
                continue
            if actor.is_due(up):
                actor.tell(Envelope(Tick()))
            elif actor.is_spare(unused_since) and actor.at_rest and actor.batch.committed:
                self.actors.pop((actor.space, actor.topic)).halt()
