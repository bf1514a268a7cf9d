"""Recovery: taking up the work that the last runtime left unfinished.

Most runs need none, and simply wake when they are next used. But a run with a live turn has deadlines and
workers, and a notice in the outbox has not taken effect yet. So for each space that has either, recovery

1. wakes the unfinished runs, which tell the dispatcher of their jobs;
2. delivers the stored notices again, and takes back the jobs of workers that are known to be gone;
3. lets the space's requests through.

Until then nothing is decided in that space, or it would overtake the notices. A space that somebody asks for
goes first, so nobody waits for all of a broker's runs, only for their own.
"""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from runwire_actors.dispatch.dispatcher import Barrier
from runwire_actors.records import keys
from runwire_actors.records.signals import JobExpired, Tick, WakeUp
from runwire_actors.records.store import Erase
from runwire_actors.rules.run.lifecycle.waking import HeldJob
from runwire_actors.services.envelope import Cascade, Envelope
from runwire_actors.services.ports import RunPorts, TopicPorts
from runwire_protocol.errors import Failure
from runwire_protocol.topics import run_topic

SPACES_AT_ONCE = 8


class Departures(NamedTuple):
    """The workers known to have ended together with the last broker, as when both ran in one desktop app."""

    includes: Callable[[str], bool] = lambda worker: False
    """Whether the worker with this id is one of them."""
    quit: bool = False
    """Whether they quit in good order, rather than crashed."""


class Leftovers:
    """What the last runtime left unfinished in one space, and who waits for the space's recovery."""

    def __init__(self) -> None:
        self.runs: list[str] = []
        self.outbox: list[tuple[str, bytes]] = []
        self.restored = False
        """Whether all this comes from a backup, so that the work must be halted and not resumed."""
        self.held_jobs: dict[str, tuple[HeldJob, ...]] = {}
        """For each run that has woken so far, its jobs that some worker held."""
        self.waiting: list[Callable[[], None]] = []


class Recovery:
    """Recovers the spaces, a few at a time. A space leaves `spaces` when it is done."""

    def __init__(
        self, ports: TopicPorts, run_ports: RunPorts, spaces: dict[str, Leftovers], departures: Departures
    ) -> None:
        self._ports = ports
        self._run_ports = run_ports
        self._departures = departures
        self.spaces = spaces

    async def find_leftovers(self) -> None:
        """Read what there is to recover, and hand the stored timers and long work to their keepers."""
        for space, owner, key, value in await self._ports.store.left_over():
            leftovers = self.spaces.setdefault(space, Leftovers())
            if (owner, key) == (keys.OUTBOX, keys.RESTORED_KEY):
                leftovers.restored = True
            elif owner == keys.OUTBOX:
                leftovers.outbox.append((key, value))
                self._ports.outbox.continue_after(key)
            elif owner == keys.TIMERS:
                self._run_ports.timers.load(space, key, value)
            elif owner == keys.LONG_WORK:
                self._run_ports.long_work.note(space, key, "records")
            else:
                leftovers.runs.append(key)

    async def recover_all(self) -> None:
        permits = asyncio.Semaphore(SPACES_AT_ONCE)
        for space in list(self.spaces):
            await permits.acquire()
            self.after(space, permits.release)
        for _ in range(SPACES_AT_ONCE):
            await permits.acquire()

    def after(self, space: str, then: Callable[[], None]) -> None:
        """Call `then` once `space` is recovered. If its recovery has not begun, it begins now."""
        leftovers = self.spaces.get(space)
        if leftovers is None:
            then()
            return
        leftovers.waiting.append(then)
        if len(leftovers.waiting) == 1:
            self._wake_runs(space, leftovers)

    def _wake_runs(self, space: str, leftovers: Leftovers) -> None:
        def on_woken(run: str, held: tuple[HeldJob, ...] | Failure) -> None:
            leftovers.held_jobs[run] = () if isinstance(held, Failure) else held
            if len(leftovers.held_jobs) == len(leftovers.runs):
                self._redeliver(space, leftovers)

        for run in leftovers.runs:
            self._ports.deliver(space, run_topic(run), Envelope(WakeUp(), partial(on_woken, run)))
        if not leftovers.runs:
            self._redeliver(space, leftovers)

    def _redeliver(self, space: str, leftovers: Leftovers) -> None:
        outbox = self._ports.outbox
        envelopes = [outbox.reopen(key, value) for key, value in leftovers.outbox]
        if leftovers.restored:  # a run halts in the first step that it decides, so each must decide one
            envelopes += [(run_topic(run), Envelope(Tick())) for run in leftovers.runs]
        envelopes += self._lost_jobs(leftovers)
        on_delivered = partial(self._on_delivered, space, leftovers)
        outbox.redeliver(space, envelopes, Cascade(restored=leftovers.restored), on_delivered)

    def _lost_jobs(self, leftovers: Leftovers) -> Iterator[tuple[str, Envelope]]:
        """Expire the jobs of departed workers now, so that nobody can approve a call of a dead turn."""
        for run in leftovers.runs:
            for job in leftovers.held_jobs[run]:
                if self._departures.includes(job.holder):
                    expired = JobExpired(job.id, job.attempt, "worker_lost", self._departures.quit)
                    yield run_topic(run), Envelope(expired)

    def _on_delivered(self, space: str, leftovers: Leftovers) -> None:
        if leftovers.restored:
            self._ports.journal.write(space, [Erase.one(keys.OUTBOX, keys.RESTORED_KEY)])
        # The dispatcher must first have taken in the space's jobs, or a heartbeat that is ahead of them in
        # its inbox would be told to cancel them.
        self._run_ports.tell_dispatcher(Envelope(Barrier(), lambda _: self._finish(space)))

    def _finish(self, space: str) -> None:
        for then in self.spaces.pop(space).waiting:
            then()
