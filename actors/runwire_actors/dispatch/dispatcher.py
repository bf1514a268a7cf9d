"""The dispatcher: the actor that offers jobs to workers, and notices when a worker has gone.

A job is a turn or a tool call. Runs tell the dispatcher of their jobs after each commit, and whenever they
wake. Workers tell it of themselves in every heartbeat. It queues each job that needs a worker, and offers it
when one has room. The worker then claims the job from its run, and the run tells the dispatcher who holds it.

From then on the worker has a *lease* on the job, which each heartbeat that lists the job renews. When a lease
runs out, or no worker comes in time, the dispatcher tells the run, and the run decides what follows.

Pushes to a worker can be lost, so the reply to each heartbeat repeats all that the worker is still owed. The
dispatcher stores nothing but its timers, since the rest is told to it again after a restart.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.dispatch.rotation import Rotation
from runwire_actors.dispatch.tickets import Ticket
from runwire_actors.dispatch.workers import KnownWorker, Workers
from runwire_actors.records.signals import HaltBegan, HaltEnded, JobChanged, JobEnded, JobExpired, Tick, Tree
from runwire_actors.rules.run.queries.why import WaitForWorker
from runwire_actors.services.envelope import INTERNAL_FAILURE, Envelope
from runwire_actors.services.ports import ActorPorts
from runwire_actors.services.scheduler import LoopActor
from runwire_actors.services.timers import Timers
from runwire_protocol import worker_commands as w
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log
from runwire_protocol.state import RunInfo, Wait
from runwire_protocol.topics import run_topic

INTRODUCTIONS_S = 2
"""Within this time after a broker's start, every running worker has sent it a heartbeat."""

QueueName = tuple[w.Kind, str]
"""A queue holds the jobs of one agent or of one tool, and is named by that kind and name."""


class Explain(Struct, frozen=True):
    """Asks the dispatcher to complete `why`'s waits for a worker, with the reason and the deadline."""

    waits: list[Wait]


class Barrier(Struct, frozen=True):
    """Asks the dispatcher only for a reply, which shows that it has handled all earlier messages."""


class Dispatcher(LoopActor):
    """Matches the jobs of all spaces with the workers that are connected to this broker."""

    def __init__(self, ports: ActorPorts, timers: Timers) -> None:
        super().__init__(ports.scheduler, space="")
        self._ports = ports
        self._timers = timers
        self._limits = ports.limits
        self._up = ports.clock.up
        self.workers = Workers()
        self._tickets: dict[str, Ticket] = {}
        self._queues: dict[QueueName, Rotation] = {}
        self._served_queues: dict[QueueName, None] = {}
        """The queues for which a worker may be connected, in the order in which they are served.

        Clients can name any agent, so queues without a worker must not be scanned.
        """
        self._last_tick = 0.0
        self._on_offer: set[QueueName] = set()
        """The queues whose agent or tool some worker offered at the last tick."""
        self._halts: Counter[Tree] = Counter()
        """How many halts are on their way through each tree. Such a tree's queued jobs are not offered.

        Otherwise each child that ends would free a slot for the next, whose claim is then refused.
        """

    @property
    def queued(self) -> int:
        """How many jobs wait for a worker or a slot."""
        return sum(ticket.queued for ticket in self._tickets.values())

    def tickets(self) -> Iterable[Ticket]:
        return self._tickets.values()

    def on_receive(self, envelope: Envelope) -> None:
        reply: Any = None
        match message := envelope.message:
            case JobChanged():
                self._on_job_changed(message)
            case JobEnded(id, failed) if id in self._tickets:
                ticket = self._tickets.pop(id)
                self._timers.forget(ticket)
                self._cancel(ticket, failed=failed)
                self._unassign(ticket)
            case HaltBegan(tree):
                self._halts[tree] += 1
            case HaltEnded(tree):
                self._halts[tree] -= 1
                if not self._halts[tree]:
                    del self._halts[tree]
            case w.Heartbeat():
                reply = self._on_heartbeat(message, envelope.peer)
            case w.ListOffers():
                reply = self.workers.offers()
            case w.WarmUp(RunInfo(space, run), agent):
                worker = self.workers.home_of((space, run, agent)) or self.workers.freest(
                    "agent", agent, space
                )
                if worker and self._make_home(worker, space, run, agent):
                    self._push(worker, message)
            case w.CoolDown(RunInfo(space, run)):
                for worker in self.workers.by_id.values():
                    if any((space, run, agent) in self.workers.homes for agent in worker.agents):
                        self._push(worker, message)
            case Explain(waits):
                reply = tuple(map(self._explain, waits))
            case Tick():
                self._on_tick()
        if envelope.reply:
            send_reply, envelope.reply = envelope.reply, None  # so that `on_error` sends no second one
            send_reply(reply)
        if type(message) is not JobEnded or self.is_last_message:  # a stop ends thousands of jobs in a row
            self._serve_queues()

    # When handling a message raises

    def on_error(self, envelope: Envelope, error: BaseException) -> None:
        """Fail the one request, and rebuild the queues and slots, which may have been left half changed.

        They all follow from the tickets, so no run is disturbed and no deadline starts anew.
        """
        self._report(envelope.message, error)
        if envelope.reply:
            envelope.reply(INTERNAL_FAILURE)
        self._queues.clear()
        self.workers.forget_jobs()
        for ticket in self._tickets.values():
            ticket.worker = None
            ticket.queued = False
            try:
                self._dispatch(ticket)
            except Exception as again:  # this job then ends at its deadline
                self._report(ticket.job, again)

    def _report(self, message: object, error: BaseException) -> None:
        log.error("actor_failed", topic="dispatcher", on=type(message).__name__, exc_info=error)
        self._ports.metrics.counts["actor_errors"] += 1

    # What runs say

    def _on_job_changed(self, job: JobChanged) -> None:
        ticket = self._tickets.get(job.id)
        if ticket is None:
            ticket = self._tickets[job.id] = Ticket(job, self._up(), self._timers)
        old = ticket.job
        is_same_stage = (old.attempt, old.holder, old.wanted) == (job.attempt, job.holder, job.wanted)
        ticket.job = job  # first, so that `on_error` rebuilds from the newest word
        if is_same_stage and job.wanted and (ticket.worker or ticket.queued):
            return
        if not is_same_stage:
            ticket.restart_timers(self._up())
            if ticket.worker and old.holder:
                self._push(ticket.worker, w.Cancelled(old.id, old.attempt))
        self._unassign(ticket)
        self._dispatch(ticket)
        if is_same_stage and job.holder and ticket.worker and job.settled > old.settled:
            self._push(ticket.worker, w.Settled(job.id, job.settled))

    def _dispatch(self, ticket: Ticket) -> None:
        """Assign a job to its holder, offer it to its preferred worker, or queue it if it needs a worker.

        The ticket must have no worker and be in no queue.
        """
        job = ticket.job
        ticket.note_change()
        if job.holder:
            self._assign(ticket, self.workers.get(job.holder), job.has_slot)
        elif job.wanted and (worker := self.workers.preferred(job)):
            self._offer(ticket, worker)
        elif job.wanted:
            name = job.kind, job.name
            self._queues.setdefault(name, Rotation(self._halts)).add(job.space, root_of(job.run), job.id)
            self._served_queues[name] = None
            ticket.queued = True

    # Offering jobs

    def _serve_queues(self) -> None:
        """Offer jobs while there are free slots. A queue that has been served goes to the back."""
        has_served = True
        while has_served:
            has_served = False
            for name in list(self._served_queues):
                if name not in self._queues or not any(self.workers.offering(*name)):
                    del self._served_queues[name]
                elif found := self.workers.first_with_room(*name, self._queues[name].spaces()):
                    space, worker = found
                    self._served_queues[name] = self._served_queues.pop(name)
                    ticket = self._tickets[self._queues[name].next(space)]
                    self._offer(ticket, self.workers.preferred(ticket.job) or worker)
                    has_served = True

    def _offer(self, ticket: Ticket, worker: KnownWorker) -> None:
        job = ticket.job
        self._unassign(ticket)
        self._assign(ticket, worker, has_slot=job.kind == "agent")
        if job.kind == "agent":
            self._make_home(worker, job.space, job.run, job.name)
        self._push(worker, ticket.offer())

    def _make_home(self, worker: KnownWorker, space: str, run: str, agent: str) -> bool:
        """Note that this worker opens the agent's resource for the run. False if the agent has none."""
        has_resource = worker.agents[agent].has_resource
        if has_resource:
            self.workers.homes[space, run, agent] = worker.id, self._up()
        return has_resource

    def _assign(self, ticket: Ticket, worker: KnownWorker, has_slot: bool) -> None:
        ticket.note_change()
        ticket.worker = worker
        ticket.has_slot = has_slot
        worker.jobs[ticket.job.id] = None
        worker.count_slots(ticket.job, has_slot)

    def _unassign(self, ticket: Ticket) -> None:
        """Take a job from its worker, or out of its queue."""
        job = ticket.job
        if worker := ticket.worker:
            del worker.jobs[job.id]
            worker.count_slots(job, -ticket.has_slot)
        if ticket.queued:
            queue = self._queues[job.kind, job.name]
            queue.remove(job.space, root_of(job.run), job.id)
            if not queue:
                del self._queues[job.kind, job.name]
        ticket.worker = None
        ticket.queued = False

    def _cancel(self, ticket: Ticket, *, failed: bool) -> None:
        if ticket.worker and ticket.job.holder:
            self._push(ticket.worker, w.Cancelled(ticket.job.id, ticket.job.attempt, failed))

    def _push(self, worker: KnownWorker, push: w.Push) -> None:
        if worker.peer:
            self._ports.outlet.push(worker.peer, push)

    # What workers say

    def _on_heartbeat(self, beat: w.Heartbeat, peer: bytes) -> w.Owed:
        """Renew the leases of the jobs that the worker lists, and no others, and return what it is owed."""
        worker = self.workers.get(beat.worker)
        if beat.number < worker.beat.number:  # overtaken by a later one
            return w.Owed(self._limits.lease_s)
        up = self._up()
        worker.update(beat, peer, up)
        self._served_queues.update({("agent", name): None for name in worker.agents})
        self._served_queues.update({("tool", name): None for name in worker.tools})
        self.workers.update_homes(worker, up)
        owed: list[w.Push] = []
        stored_from = self._timers.stored_from(up)
        for hold in beat.holds:
            ticket = self._tickets.get(hold.job)
            if ticket and (ticket.job.holder, ticket.job.attempt) == (worker.id, hold.attempt):
                ticket.since = up
                ticket.save_timers_at = 0 if self._timers.has_stored(ticket) else stored_from
                if ticket.job.settled > hold.collected:
                    owed.append(w.Settled(hold.job, ticket.job.settled))
            elif hold.space not in self._ports.unrecovered:
                owed.append(w.Cancelled(hold.job, hold.attempt))
        self._take_back_offers(worker)
        owed += [ticket.offer() for ticket in self._unclaimed(worker)]
        return w.Owed(self._limits.lease_s, tuple(owed))

    def _unclaimed(self, worker: KnownWorker) -> list[Ticket]:
        """The jobs that have been offered to a worker, and that it has not claimed yet."""
        return [self._tickets[id] for id in worker.jobs if self._tickets[id].job.wanted]

    def _take_back_offers(self, worker: KnownWorker) -> None:
        for ticket in self._unclaimed(worker):
            if self.workers.should_offer_anew(worker, ticket.job):
                self._unassign(ticket)
                self._dispatch(ticket)

    # Deadlines

    def _on_tick(self) -> None:
        up = self._up()
        self.workers.partial &= up < INTRODUCTIONS_S
        for worker in self.workers.forget_silent(before=up - self._limits.lease_s):
            self._take_back_offers(worker)
        on_offer = {name for name in self._queues if any(self.workers.offering(*name))}
        for name in (on_offer ^ self._on_offer) & self._queues.keys():
            for id in self._queues[name].jobs():
                self._tickets[id].note_change()
        self._on_offer = on_offer
        for ticket in self._tickets.values():
            if ticket.check_at <= up and ticket.space not in self._ports.unrecovered:
                self._check(ticket, up)
        self._last_tick = up

    def _check(self, ticket: Ticket, up: float) -> None:
        """Tell a job's run if the job is overdue, and note when it can be at the earliest."""
        job = ticket.job
        if not (job.holder or job.wanted):
            ticket.check_at = math.inf
            return
        if not job.holder:
            ticket.note_served(bool(ticket.worker) or (job.kind, job.name) in self._on_offer, self._last_tick)
        ticket.check_at, reason = ticket.deadline(self._limits)
        if ticket.check_at <= up:
            log.debug("job_overdue", run=job.run, job=job.id, reason=reason)
            expired = JobExpired(job.id, job.attempt, reason)
            self._ports.deliver(job.space, run_topic(job.run), Envelope(expired))

    def _explain(self, wait: Wait) -> Wait:
        ticket = self._tickets.get(wait.id)
        if ticket is None or not isinstance(wait, WaitForWorker):
            return wait
        job = ticket.job
        offering = list(self.workers.offering(job.kind, job.name))
        deadline = ticket.since + self._limits.slot_wait_s
        if offering and all(worker.beat.blocked for worker in offering):
            waits_for = "a worker whose event loop is blocked"
        elif ticket.worker:
            waits_for = "a worker to take it"
        elif offering:
            waits_for = "a free slot"
        else:
            waits_for = f"a worker that offers {job.name}"
            # The ticket may not have learnt yet that the last such worker has gone.
            deadline = min(ticket.deadline(self._limits)[0], self._up() + self._limits.no_worker_s)
        now = self._ports.clock.now()
        return replace(wait, waits_for=waits_for, deadline=now.wall + deadline - now.up)
