"""The status actor: a space's feed of rows.

Each run stores its own row in its own commit, so this actor stores nothing, and exists only while
somebody looks.
"""

from typing import Any

from runwire_actors.listings import with_cursor
from runwire_actors.mail import Mail
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.notices import Tick
from runwire_actors.storage import END, LISTING, UNFINISHED
from runwire_actors.topic_actor import TopicActor
from runwire_protocol.events import AnyEvent, RunListed, RunUnlisted
from runwire_protocol.replicas import FeedReplica
from runwire_protocol.state import FeedState, RunSummary
from runwire_protocol.wire import decoder

IDLE_ROWS = 200
_ALL = 2**30


class StatusActor(TopicActor):
    READS = frozenset({Tick})

    _more = False
    """Whether the store may have idle rows that the feed had no room for."""

    async def wake(self) -> None:
        self._feed = FeedReplica(FeedState(self.position))
        self._idle: dict[str, float] = {}
        self._take(await self._rows())

    async def _rows(self) -> list[RunSummary]:
        await self.runtime.journal.latest.wait()
        busy = [row for row in await self._scan(UNFINISHED, END, _ALL) if not _is_at_rest(row)]
        latest = await self._scan(LISTING, END, len(busy) + IDLE_ROWS)
        self._more = len(latest) == len(busy) + IDLE_ROWS
        return busy + latest

    async def _scan(self, owner: str, last: str, limit: int) -> list[RunSummary]:
        rows = await self.runtime.store.scan(self.space, owner, "", last, limit=limit, backwards=True)
        return [decoder(RunSummary).decode(value) for _, value in rows]

    async def read(self, mail: Mail) -> Any:
        return await self._rows() if len(self._idle) < IDLE_ROWS else []

    def decide(self, mail: Mail, facts: Any) -> tuple[Any, Decision]:
        if isinstance(mail.message, Tick):
            return None, Decision(self._take(facts))
        self.batch = self.runtime.journal.latest  # the row is news only once its run's commit is on disk
        if isinstance(mail.message, RunListed):
            return None, Decision(self._take([mail.message.run]))
        if mail.message.run_id not in self._feed.runs:
            return None, Decision()
        self._idle.pop(mail.message.run_id, None)
        self._feed.apply(mail.message)
        return None, Decision([mail.message])

    def _take(self, rows: list[RunSummary]) -> list[AnyEvent]:
        events: list[AnyEvent] = []
        for row in rows:
            known = self._feed.runs.get(row.id)
            if known and known.updated_at >= row.updated_at:
                continue
            if _is_at_rest(row):
                self._idle[row.id] = row.updated_at
            else:
                self._idle.pop(row.id, None)
            events.append(RunListed(with_cursor(row)))
            self._feed.apply(events[-1])
        if len(self._idle) > IDLE_ROWS:
            self._more = True
            for id in sorted(self._idle, key=self._idle.__getitem__)[:-IDLE_ROWS]:
                del self._idle[id]
                events.append(RunUnlisted(id))
                self._feed.apply(events[-1])
        return events

    def freeze(self) -> FeedState:
        return self._feed.freeze(self.position)

    def is_due(self, up: float) -> bool:
        return self._more and len(self._idle) < IDLE_ROWS


def _is_at_rest(row: RunSummary) -> bool:
    return row.activity == "idle" and not row.live_below
