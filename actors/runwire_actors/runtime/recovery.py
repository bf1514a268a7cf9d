"""Recovery: waking the runs that have unfinished work, and delivering the outbox, a space at a time.

A space that is asked for goes first. So nobody waits for all of a broker's runs, only for their own.
"""

import asyncio
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from runwire_actors.actors.run import RunActor
from runwire_actors.records.notices import JobExpired, Notice, Tick
from runwire_actors.records.store import ERASING, OUTBOX, RESTORED_KEY, TIMERS, Erase
from runwire_actors.services.envelope import Cascade, Envelope
from runwire_protocol import wire
from runwire_protocol.commands import GetRefusedWrites
from runwire_protocol.topics import run_topic

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime

SPACES_AT_ONCE = 8


class Departures(NamedTuple):
    """The workers that are known to have gone with the last broker, and whether they quit or crashed."""

    includes: Callable[[str], bool] = lambda worker: False
    quit: bool = False


class Remains:
    """What the last runtime left of one space, and what waits for that to be taken up."""

    def __init__(self) -> None:
        self.runs: list[str] = []
        self.outbox: list[tuple[str, bytes]] = []
        self.restored = False
        self.waiting: list[Callable[[], None]] = []

    def mails(self) -> Iterator[tuple[str, Envelope]]:
        """Each with its topic. After a restore every unfinished run must decide something, and so halt."""
        for key, value in self.outbox:
            topic, notice = wire.decoder(tuple[str, Notice]).decode(value)
            yield topic, Envelope(notice, outbox_key=key)
        if self.restored:
            yield from ((run_topic(run), Envelope(Tick())) for run in self.runs)


class Recovery:
    def __init__(self, runtime: "Runtime", departures: Departures) -> None:
        self._runtime, self._departures = runtime, departures
        self.spaces: dict[str, Remains] = {}
        """Those that are not recovered. Nothing may be decided in them, or it would overtake the outbox."""

    async def run(self) -> None:
        runtime = self._runtime
        for space, owner, key, value in await runtime.store.left_over():
            remains = self.spaces.setdefault(space, Remains())
            if (owner, key) == (OUTBOX, RESTORED_KEY):
                remains.restored = True
            elif owner == OUTBOX:
                remains.outbox.append((key, value))
                runtime.post.continue_after(key)
            elif owner == TIMERS:
                runtime.timers.load(space, key, value)
            elif owner == ERASING:
                runtime.eraser.mark(space, key)
            else:
                remains.runs.append(key)
        runtime.open.set()
        room = asyncio.Semaphore(SPACES_AT_ONCE)
        for space in list(self.spaces):
            await room.acquire()
            self.after(space, room.release)
        for _ in range(SPACES_AT_ONCE):
            await room.acquire()

    def after(self, space: str, then: Callable[[], None]) -> None:
        """Call `then` once `space` is recovered, which begins now if it has not."""
        if (remains := self.spaces.get(space)) is None:
            then()
            return
        remains.waiting.append(then)
        if len(remains.waiting) == 1:
            self._wake(space, remains)

    def _wake(self, space: str, remains: Remains) -> None:
        asleep = len(remains.runs) + 1

        def on_woken(_: object = None) -> None:
            nonlocal asleep
            if not (asleep := asleep - 1):
                mails = [*remains.mails(), *self._losses(space, remains.runs)]
                self._runtime.post.redeliver(space, mails, Cascade(restored=remains.restored), on_delivered)

        def on_delivered() -> None:
            """The dispatcher must know its jobs first, or a heartbeat that waits would cancel them."""
            if remains.restored:
                self._runtime.journal.write(space, [Erase.one(OUTBOX, RESTORED_KEY)])
            self._runtime.dispatcher.tell(Envelope(None, lambda _: self._finish(space)))

        for run in remains.runs:
            self._runtime.deliver(space, run_topic(run), Envelope(GetRefusedWrites(run), on_woken))
        on_woken()

    def _losses(self, space: str, runs: list[str]) -> Iterator[tuple[str, Envelope]]:
        """Take jobs from workers that have gone, before anyone can approve a call of a turn that is over."""
        for topic in map(run_topic, runs):
            actor = self._runtime.actors[space, topic]
            assert isinstance(actor, RunActor)
            for job in (*actor.run.calls.values(), *actor.run.turns.values()):
                if job.holder and self._departures.includes(job.holder):
                    yield (
                        topic,
                        Envelope(JobExpired(job.id, job.attempt, "worker_lost", self._departures.quit)),
                    )

    def _finish(self, space: str) -> None:
        for then in self.spaces.pop(space).waiting:
            then()
