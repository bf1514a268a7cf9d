"""A ticket: what the dispatcher knows of one job, and the job's deadlines."""

import math
from collections.abc import Iterator
from typing import Literal

from runwire_actors.dispatch.workers import KnownWorker
from runwire_actors.records import keys
from runwire_actors.records.signals import JobChanged
from runwire_actors.services.timers import Timer, Timers
from runwire_protocol.limits import Limits
from runwire_protocol.worker_commands import Offered


class Ticket:
    """One live job. It is queued, offered to a worker, held by one, or waiting for something else."""

    __slots__ = (
        "check_at",
        "has_slot",
        "job",
        "queued",
        "save_timers_at",
        "since",
        "space",
        "unserved_since",
        "worker",
    )

    def __init__(self, job: JobChanged, up: float, timers: Timers) -> None:
        self.job = job
        """What its run last said of the job."""
        self.space = job.space
        self.worker: KnownWorker | None = None
        """The worker that holds the job, or to which it has been offered."""
        self.has_slot = False
        self.queued = False
        self.since = up - timers.passed_s(job.space, self._timer_name("lease" if job.holder else "slot"))
        """The uptime at which the job's lease was last renewed, or at which it began to need a worker."""
        self.unserved_since = up - timers.passed_s(job.space, self._timer_name("worker"))
        """The uptime since which no worker has offered the job's agent or tool. Infinite while one does."""
        self.check_at = 0.0
        """The uptime before which ticks skip this ticket."""
        self.save_timers_at = 0.0

    def note_change(self) -> None:
        """Have the next tick and the next save of the timers look at this ticket."""
        self.check_at = self.save_timers_at = 0

    def note_served(self, is_served: bool, last_tick: float) -> None:
        """Stop the wait for a worker while one offers the job, and begin it anew once none does."""
        if is_served != (self.unserved_since == math.inf):
            self.unserved_since = math.inf if is_served else last_tick
            self.save_timers_at = 0

    def restart_timers(self, up: float) -> None:
        self.since = self.unserved_since = up

    def timers(self) -> Iterator[Timer]:
        job = self.job
        if job.holder or job.wanted:
            yield Timer(self._timer_name("lease" if job.holder else "slot"), self.since)
        if job.wanted:
            yield Timer(self._timer_name("worker"), self.unserved_since)

    def deadline(self, limits: Limits) -> tuple[float, str]:
        """The uptime at which the job expires, and the reason that it then ends with."""
        if self.job.holder:
            return self.since + limits.lease_s, "worker_lost"
        no_slot_at = self.since + limits.slot_wait_s
        no_worker_at = self.unserved_since + limits.no_worker_s
        return (no_slot_at, "no_slot") if no_slot_at < no_worker_at else (no_worker_at, "no_worker")

    def offer(self) -> Offered:
        """The push that offers a worker the job's next attempt."""
        job = self.job
        return Offered(job.space, job.run, job.id, job.attempt + 1, job.kind, job.name)

    def _timer_name(self, kind: Literal["lease", "slot", "worker"]) -> str:
        return keys.dispatch_timer(self.job.id, self.job.attempt, kind)
