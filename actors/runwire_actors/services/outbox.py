"""The outbox: how a notice gets from one actor to another, exactly once.

A notice is stored in the same commit as the sender's change that caused it, and erased in the same commit as
the receiver's change that it causes. After a crash, whatever is still stored has not taken effect, and
recovery delivers it again. So no receiver has to check for repeats.

A notice is delivered at once, before the commit that stores it. That is safe, because the receiver's outputs
wait for a commit that is no earlier, and a failed commit drops both actors.
"""

from collections.abc import Callable, Iterable

from runwire_actors.records import keys
from runwire_actors.records import notices as n
from runwire_actors.records.store import Put
from runwire_actors.services.envelope import Cascade, Deliver, Envelope
from runwire_actors.services.journal import Batch, Journal
from runwire_protocol import wire
from runwire_protocol.ids import root_of


class Outbox:
    """Stores and delivers notices, and keeps each tree's `Cascade`, for which the reply to a stop waits."""

    def __init__(self, journal: Journal, deliver: Deliver) -> None:
        self._journal = journal
        self._deliver_to_actor = deliver
        self._last_number = 0
        self._cascades: dict[tuple[str, str], Cascade] = {}
        """The cascade that is under way in each tree, by space and root."""

    def send(
        self, space: str, sender: str, notices: list[tuple[str, n.Notice]], cause: Cascade | None
    ) -> Batch:
        """Store notices, and deliver each to its topic. They join the cascade `cause`, if there is one."""
        if cause is None and any(notice.is_awaited for _, notice in notices):
            cause = self._cascade_in((space, root_of(sender)))
        puts = []
        for topic, notice in notices:
            self._last_number += 1
            key = keys.outbox(self._last_number)
            puts.append(Put(keys.OUTBOX, key, wire.pack((topic, notice))))
            self._deliver(space, topic, Envelope(notice, outbox_key=key, cascade=cause))
        return self._journal.write(space, puts)

    def reopen(self, key: str, value: bytes) -> tuple[str, Envelope]:
        """Turn a record that the last runtime left in the outbox into a topic and an envelope for it."""
        topic, notice = wire.decoder(tuple[str, n.Notice]).decode(value)
        return topic, Envelope(notice, outbox_key=key)

    def continue_after(self, key: str) -> None:
        """Number new notices after a stored one, so that none overwrites or overtakes it."""
        self._last_number = max(self._last_number, keys.number_in(key))

    def redeliver(
        self,
        space: str,
        envelopes: Iterable[tuple[str, Envelope]],
        cascade: Cascade,
        then: Callable[[], None],
    ) -> None:
        """Deliver what the last runtime left, and call `then` when all that follows from it is on disk."""
        cascade.waiting.append(lambda: self._journal.latest.then(then))
        cascade.outstanding = 1  # so that it also ends if there are no envelopes
        for topic, envelope in envelopes:
            envelope.cascade = cascade
            self._deliver(space, topic, envelope)
        self.handled(cascade)

    def when_tree_settles(self, space: str, topic: str, then: Callable[[], None]) -> None:
        """Call `then` once no cascade is under way in the tree of the run `topic`, which may be at once."""
        if cascade := self._cascades.get((space, root_of(topic))):
            cascade.waiting.append(then)
        else:
            then()

    def handled(self, cascade: Cascade) -> None:
        """Note that one notice of a cascade has been handled. The last one ends the cascade."""
        cascade.outstanding -= 1
        if not cascade.outstanding:
            for waiting in cascade.waiting:
                waiting()

    def _cascade_in(self, tree: tuple[str, str]) -> Cascade:
        if tree not in self._cascades:
            self._cascades[tree] = Cascade()
            self._cascades[tree].waiting.append(lambda: self._cascades.__delitem__(tree))
        return self._cascades[tree]

    def _deliver(self, space: str, topic: str, envelope: Envelope) -> None:
        if envelope.cascade:
            envelope.cascade.outstanding += 1
        self._deliver_to_actor(space, topic, envelope)
