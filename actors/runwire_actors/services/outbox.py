"""The outbox: how a notice gets from one actor to another, exactly once."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from runwire_actors.records.notices import (
    Addressed,
    Halted,
    Notice,
    ParentDeleted,
    Reported,
    Retracted,
    Unsent,
    Withdrawn,
)
from runwire_actors.records.store import OUTBOX, Put
from runwire_actors.services.envelope import Cascade, Envelope
from runwire_actors.services.journal import Batch
from runwire_protocol import wire
from runwire_protocol.ids import root_of

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime


def _is_awaited(notice: Notice) -> bool:
    """Fences going down; and going up, closed questions, asides, and word of work, which a stop relies on."""
    return isinstance(notice, Halted | Unsent | ParentDeleted | Withdrawn | Addressed | Retracted) or (
        isinstance(notice, Reported) and notice.live
    )


class Outbox:
    """A notice is delivered before its commit. That is safe, because the receiver's outputs wait for a
    commit that is no earlier, and a failed commit discards both actors.
    """

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._sent = 0
        self._cascades: dict[tuple[str, str], Cascade] = {}

    def send(
        self, space: str, sender: str, notices: list[tuple[str, Notice]], cause: Cascade | None
    ) -> Batch:
        if cause is None and any(_is_awaited(notice) for _, notice in notices):
            cause = self._begin((space, root_of(sender)))
        puts = []
        for topic, notice in notices:
            self._sent += 1
            puts.append(Put(OUTBOX, f"{self._sent:016}", wire.pack((topic, notice))))
            self._deliver(space, topic, Envelope(notice, outbox_key=puts[-1].key, cascade=cause))
        return self._runtime.journal.write(space, puts)

    def continue_after(self, key: str) -> None:
        self._sent = max(self._sent, int(key))

    def redeliver(
        self, space: str, mails: Iterable[tuple[str, Envelope]], cascade: Cascade, then: Callable[[], None]
    ) -> None:
        """Deliver what the last broker left, and call `then` when all that follows from it is on disk."""
        cascade.outstanding, cascade.waiting = 1, [lambda: self._runtime.journal.latest.then(then)]
        for topic, mail in mails:
            mail.cascade = cascade
            self._deliver(space, topic, mail)
        self.done(cascade)

    def when_fenced(self, space: str, topic: str, then: Callable[[], None]) -> None:
        """Call `then` once no awaited notice is on its way through the tree that `topic` is in."""
        if cascade := self._cascades.get((space, root_of(topic))):
            cascade.waiting.append(then)
        else:
            then()

    def done(self, cascade: Cascade | None) -> None:
        if cascade:
            cascade.outstanding -= 1
            if not cascade.outstanding:
                for waiting in cascade.waiting:
                    waiting()

    def _begin(self, tree: tuple[str, str]) -> Cascade:
        if tree not in self._cascades:
            self._cascades[tree] = Cascade()
            self._cascades[tree].waiting.append(lambda: self._cascades.__delitem__(tree))
        return self._cascades[tree]

    def _deliver(self, space: str, topic: str, mail: Envelope) -> None:
        if mail.cascade:
            mail.cascade.outstanding += 1
        self._runtime.deliver(space, topic, mail)
