"""The dispatcher: offers jobs to workers, keeps their leases, and repeats what they are owed.

Only its timers are stored. Runs tell it of their jobs after each commit and whenever they wake, and workers
tell it of themselves in every heartbeat.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.dispatch.rotation import Rotation
from runwire_actors.dispatch.workers import KnownWorker, Workers
from runwire_actors.records.notices import JobChanged, JobEnded, JobExpired, Tick
from runwire_actors.rules.run.why import NEEDS_WORKER
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.scheduler import LoopActor
from runwire_actors.services.timers import Timer, Timers
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import Failure
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log
from runwire_protocol.state import RunInfo, Wait
from runwire_protocol.topics import run_topic

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime


INTRODUCTIONS_S = 2
"""By then every worker has found a broker that has just started."""


class Explain(Struct, frozen=True):
    """Fill in what the waits for a worker wait for, and until when."""

    waits: list[Wait]


class Ticket:
    """A job is queued, offered to a worker, held by one, or parked while it waits for something else."""

    __slots__ = ("has_slot", "job", "member", "queued", "since", "unserved_since")

    def __init__(self, job: JobChanged, up: float, timers: Timers) -> None:
        self.job = job
        self.member: KnownWorker | None = None
        self.queued = self.has_slot = False
        self.since = up - timers.passed_s(job.space, _timer(job, "lease" if job.holder else "slot"))
        """When its lease was last renewed, or when it began to need a worker."""
        self.unserved_since = up - timers.passed_s(job.space, _timer(job, "worker"))


class Dispatcher(LoopActor):
    def __init__(self, runtime: "Runtime") -> None:
        super().__init__(runtime.scheduler, space="")
        self._runtime, self._limits, self._up = runtime, runtime.limits, runtime.clock.up
        self.roster = Workers()
        self._tickets: dict[str, Ticket] = {}
        self._queues: dict[tuple[w.Kind, str], Rotation] = {}
        self._on_offer: dict[tuple[w.Kind, str], None] = {}
        """The queues that some worker may serve. Anyone can make others, so those must cost nothing."""

    @property
    def queued(self) -> int:
        """The jobs that wait for a worker or a slot."""
        return sum(ticket.queued for ticket in self._tickets.values())

    def timers(self) -> Iterator[Timer]:
        for ticket in self._tickets.values():
            job = ticket.job
            if job.holder or job.wanted:
                yield job.space, _timer(job, "lease" if job.holder else "slot"), ticket.since
            if job.wanted:
                yield job.space, _timer(job, "worker"), ticket.unserved_since

    def on_receive(self, mail: Envelope) -> None:
        reply: Any = None
        match message := mail.message:
            case JobChanged():
                self._change(message)
            case JobEnded(id, failed) if id in self._tickets:
                self._cancel(self._tickets[id], failed=failed)
                self._unplace(self._tickets.pop(id))
            case w.Heartbeat():
                reply = self._hear(message, mail.peer)
            case w.ListOffers():
                reply = self.roster.offers()
            case w.WarmUp(RunInfo(space, run), agent):
                home = self.roster.home_of((space, run, agent))
                member = home or self.roster.freest("agent", agent, space)
                if member and self._make_home(member, space, run, agent):
                    self._push(member, message)
            case w.CoolDown(RunInfo(space, run)):
                for member in self.roster.members.values():
                    if any((space, run, agent) in self.roster.homes for agent in member.agents):
                        self._push(member, message)
            case Explain(waits):
                reply = tuple(map(self._explain, waits))
            case Tick():
                self._sweep()
        if mail.reply:
            mail.reply(reply)
        self._serve_queues()

    def on_error(self, mail: Envelope, error: BaseException) -> None:
        if mail.reply:
            mail.reply(Failure("internal", "The broker failed at this. Its log says why."))
        self._runtime.fail(error)  # its tables are rebuilt only by waking every run

    def _change(self, job: JobChanged) -> None:
        if (ticket := self._tickets.get(job.id)) is None:
            ticket = self._tickets[job.id] = Ticket(job, self._up(), self._runtime.timers)
        old = ticket.job
        same = (old.attempt, old.holder, old.wanted) == (job.attempt, job.holder, job.wanted)
        if same and job.wanted and (ticket.member or ticket.queued):
            ticket.job = job
            return
        if not same:
            self._cancel(ticket)
            ticket.since = ticket.unserved_since = self._up()
        self._unplace(ticket)
        ticket.job = job
        if job.holder:
            self._place(ticket, member := self.roster.member(job.holder), job.has_slot)
            if same and job.settled > old.settled:
                self._push(member, w.Settled(job.id, job.settled))
        elif job.wanted:
            self._seek(ticket)

    def _seek(self, ticket: Ticket) -> None:
        job = ticket.job
        if member := self.roster.preferred(job):
            self._offer(ticket, member)
        else:
            self._queues.setdefault((job.kind, job.name), Rotation()).add(job.space, root_of(job.run), job.id)
            self._on_offer[job.kind, job.name] = None
            ticket.queued = True

    def _serve_queues(self) -> None:
        """Offer jobs while there are free slots. The queue that was served goes to the back."""
        served = True
        while served:
            served = False
            for name in list(self._on_offer):
                if name not in self._queues or not any(self.roster.offering(*name)):
                    del self._on_offer[name]
                elif found := self.roster.first_with_room(*name, self._queues[name].spaces()):
                    space, member = found
                    self._on_offer[name] = self._on_offer.pop(name)
                    ticket = self._tickets[self._queues[name].next(space)]
                    self._offer(ticket, self.roster.preferred(ticket.job) or member)
                    served = True

    def _offer(self, ticket: Ticket, member: KnownWorker) -> None:
        job = ticket.job
        self._unplace(ticket)
        self._place(ticket, member, has_slot=job.kind == "agent")
        if job.kind == "agent":
            self._make_home(member, job.space, job.run, job.name)
        self._push(member, _offered(job))

    def _make_home(self, member: KnownWorker, space: str, run: str, agent: str) -> bool:
        if has_resource := member.agents[agent].has_resource:
            self.roster.homes[space, run, agent] = member.id, self._up()
        return has_resource

    def _place(self, ticket: Ticket, member: KnownWorker, has_slot: bool) -> None:
        ticket.member, ticket.has_slot = member, has_slot
        member.jobs[ticket.job.id] = None
        member.count_slots(ticket.job, has_slot)

    def _unplace(self, ticket: Ticket) -> None:
        job = ticket.job
        if member := ticket.member:
            del member.jobs[job.id]
            member.count_slots(job, -ticket.has_slot)
        if ticket.queued:
            queue = self._queues[job.kind, job.name]
            queue.remove(job.space, root_of(job.run), job.id)
            if not queue:
                del self._queues[job.kind, job.name]
        ticket.member, ticket.queued = None, False

    def _cancel(self, ticket: Ticket, *, failed: bool = False) -> None:
        if ticket.member and ticket.job.holder:
            self._push(ticket.member, w.Cancelled(ticket.job.id, ticket.job.attempt, failed))

    def _push(self, member: KnownWorker, push: w.Push) -> None:
        if member.peer:
            self._runtime.outlet.push(member.peer, push)

    def _hear(self, beat: w.Heartbeat, peer: bytes) -> w.Owed:
        """Renew what the worker says that it holds, and nothing else."""
        member, up = self.roster.member(beat.worker), self._up()
        if beat.number < member.beat.number:
            return w.Owed(self._limits.lease_s)
        member.hear(beat, peer, up)
        self._on_offer.update({("agent", name): None for name in member.agents})
        self._on_offer.update({("tool", name): None for name in member.tools})
        self.roster.hear_homes(member, up)
        owed: list[w.Push] = []
        for hold in beat.holds:
            ticket = self._tickets.get(hold.job)
            if ticket and (ticket.job.holder, ticket.job.attempt) == (member.id, hold.attempt):
                ticket.since = up
                if ticket.job.settled > hold.collected:
                    owed.append(w.Settled(hold.job, ticket.job.settled))
            elif hold.space not in self._runtime.recovery.spaces:
                owed.append(w.Cancelled(hold.job, hold.attempt))
        self._take_back_offers(member)
        owed += [_offered(job) for id in member.jobs if (job := self._tickets[id].job).wanted]
        return w.Owed(self._limits.lease_s, tuple(owed))

    def _take_back_offers(self, member: KnownWorker) -> None:
        for ticket in [self._tickets[id] for id in member.jobs]:
            if ticket.job.wanted and self.roster.has_better(member, ticket.job):
                self._unplace(ticket)
                self._seek(ticket)

    def _sweep(self) -> None:
        up = self._up()
        self.roster.partial &= up < INTRODUCTIONS_S
        for member in self.roster.forget(before=up - self._limits.lease_s):
            self._take_back_offers(member)
        served = {name for name in self._queues if any(self.roster.offering(*name))}
        for ticket in self._tickets.values():
            job = ticket.job
            if job.space in self._runtime.recovery.spaces:
                continue
            if not job.holder and (ticket.member or (job.kind, job.name) in served):
                ticket.unserved_since = up
            if (job.holder or job.wanted) and (expiry := self._expiry(ticket))[0] <= up:
                log.debug("job_overdue", run=job.run, job=job.id, reason=expiry[1])
                self._runtime.deliver(
                    job.space, run_topic(job.run), Envelope(JobExpired(job.id, job.attempt, expiry[1]))
                )

    def _expiry(self, ticket: Ticket) -> tuple[float, str]:
        limits = self._limits
        if ticket.job.holder:
            return ticket.since + limits.lease_s, "worker_lost"
        no_slot, no_worker = ticket.since + limits.slot_wait_s, ticket.unserved_since + limits.no_worker_s
        return (no_slot, "no_slot") if no_slot < no_worker else (no_worker, "no_worker")

    def _explain(self, wait: Wait) -> Wait:
        if wait.waits_for != NEEDS_WORKER or (ticket := self._tickets.get(wait.id)) is None:
            return wait
        job, now = ticket.job, self._runtime.clock.now()
        offering = list(self.roster.offering(job.kind, job.name))
        if ticket.member or offering:
            waits_for = "a worker to take it" if ticket.member else "a free slot"
            if offering and all(member.beat.blocked for member in offering):
                waits_for = "a worker whose event loop is blocked"
            deadline = ticket.since + self._limits.slot_wait_s
        else:
            waits_for, deadline = f"a worker that offers {job.name}", self._expiry(ticket)[0]
        return replace(wait, waits_for=waits_for, deadline=now.wall + deadline - now.up)


def _timer(job: JobChanged, kind: str) -> str:
    return f"{job.id}/{job.attempt}/{kind}"


def _offered(job: JobChanged) -> w.Offered:
    return w.Offered(job.space, job.run, job.id, job.attempt + 1, job.kind, job.name)
