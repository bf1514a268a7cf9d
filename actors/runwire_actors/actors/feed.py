"""The status actor: a space's feed of rows.

Each run stores its own row in its own commit, so this actor stores nothing, and exists only while
somebody looks.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from runwire_actors.actors.topic import TopicActor
from runwire_actors.records.notices import Tick
from runwire_actors.records.store import END, LISTING, UNFINISHED
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.run.lifecycle import listing_key
from runwire_actors.runtime.listings import ROWS_AT_ONCE, with_cursor
from runwire_actors.services.envelope import Envelope
from runwire_protocol.events import AnyEvent, RunListed, RunUnlisted
from runwire_protocol.replicas.apply import FeedReplica
from runwire_protocol.state import FeedState, RunSummary
from runwire_protocol.wire import decoder

IDLE_ROWS = 200


class FeedActor(TopicActor):
    READS = frozenset({Tick})

    _more = False
    """Whether the store may have idle rows that the feed had no room for."""

    async def wake(self) -> None:
        self._feed = FeedReplica(FeedState(self.position))
        self._idle: dict[str, float] = {}
        async for row in self._rows(UNFINISHED, END):
            if not _is_at_rest(row):
                self._take([row])
        self._take(await self._older_rows())

    async def read(self, mail: Envelope) -> Any:
        return await self._older_rows()

    async def _older_rows(self) -> list[RunSummary]:
        """Those that fill the feed up. It has all that are newer than its oldest idle row."""
        oldest = min((listing_key(self._feed.runs[id]) for id in self._idle), default=END)
        rows, missing = [], IDLE_ROWS - len(self._idle)
        async for row in self._rows(LISTING, oldest):
            if not missing:
                break
            rows.append(row)
            missing -= _is_at_rest(row)
        self._more = not missing
        return rows

    async def _rows(self, owner: str, before: str) -> AsyncIterator[RunSummary]:
        """Last first, a page at a time. A row that changes meanwhile also comes to the inbox."""
        await self.runtime.journal.latest.wait()
        while True:
            page = await self.runtime.store.scan(
                self.space, owner, "", before, limit=ROWS_AT_ONCE, backwards=True
            )
            for key, value in page:
                if key != before:
                    yield decoder(RunSummary).decode(value)
            if len(page) < ROWS_AT_ONCE:
                return
            before = page[-1][0]
            await asyncio.sleep(0)

    def decide(self, mail: Envelope, facts: Any) -> tuple[Any, Decision]:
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
