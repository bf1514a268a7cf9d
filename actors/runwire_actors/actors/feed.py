"""The actor of a space's status feed: a row for each run that is at work, and for the latest idle ones.

Each run stores its own row in its own commit, and tells this actor of it. So this actor stores nothing, and
exists only while somebody watches the feed.
"""

from collections.abc import AsyncIterator
from typing import Any

from runwire_actors.actors.topic import TopicActor
from runwire_actors.records import keys
from runwire_actors.records.signals import Tick
from runwire_actors.rules.decision import Decision
from runwire_actors.services import listings
from runwire_actors.services.envelope import Envelope
from runwire_protocol.events import AnyEvent, RunListed, RunUnlisted
from runwire_protocol.replicas.apply import FeedReplica
from runwire_protocol.state import FeedState, RunSummary

IDLE_ROWS = 200


class FeedActor(TopicActor):
    """Keeps a space's feed. Runs tell it of their rows, and a `Tick` has it fill up with older idle rows."""

    _oldest = ""
    """The feed has every idle row from this key up. It is empty if the store has no idle row below those."""

    async def wake(self) -> None:
        self._feed = FeedReplica(FeedState(self.position))
        self._oldest = keys.END
        self._idle: dict[str, str] = {}
        """The key of each idle run's row."""
        async for row in self._stored_rows(keys.UNFINISHED, keys.END):
            if not _is_idle(row):
                self._list([row])
        self._list(await self._older_rows())

    def reads(self, message: Any) -> bool:
        return type(message) is Tick

    async def read(self, envelope: Envelope) -> list[RunSummary]:
        return await self._older_rows()

    async def _older_rows(self) -> list[RunSummary]:
        """Read rows older than the feed's oldest idle row, enough to bring its idle rows to `IDLE_ROWS`."""
        rows: list[RunSummary] = []
        missing = IDLE_ROWS - len(self._idle)
        if not self._oldest or not missing:
            return rows
        async for row in self._stored_rows(keys.LISTING, self._oldest):
            rows.append(row)
            missing -= _is_idle(row)
            if not missing:
                break
        self._oldest = "" if missing else keys.listing(rows[-1])
        return rows

    async def _stored_rows(self, owner: str, before: str) -> AsyncIterator[RunSummary]:
        """Read the stored rows, once every change so far is on disk. Later changes come to the inbox."""
        await self.ports.journal.latest.wait()
        async for row in listings.rows_before(self.ports.store, self.space, owner, before):
            yield row

    def decide(self, envelope: Envelope, facts: Any) -> tuple[Any, Decision]:
        message = envelope.message
        if isinstance(message, Tick):
            return None, Decision(self._list(facts))
        self.batch = self.ports.journal.latest  # a row may be shown only once its run's commit is on disk
        if isinstance(message, RunListed):
            return None, Decision(self._list([message.run]))
        if message.run_id in self._feed.runs:
            return None, Decision([self._unlist(message.run_id)])
        return None, Decision()

    def _list(self, rows: list[RunSummary]) -> list[AnyEvent]:
        """Put the rows that are new or newer into the feed, and drop the idle rows that no longer fit."""
        events: list[AnyEvent] = []
        for stored in rows:
            row = listings.with_cursor(self.space, stored)
            if not self._is_news(row):
                continue
            if _is_idle(row):
                self._idle[row.id] = keys.listing(row)
            else:
                self._idle.pop(row.id, None)
            listed = RunListed(row)
            self._feed.apply(listed)
            events.append(listed)
        if len(self._idle) > IDLE_ROWS:
            oldest_first = sorted(self._idle, key=self._idle.__getitem__)
            events += map(self._unlist, oldest_first[:-IDLE_ROWS])
            self._oldest = self._idle[oldest_first[-IDLE_ROWS]]
        return events

    def _is_news(self, row: RunSummary) -> bool:
        """Whether the feed should take a row. A change of labels alone keeps the old `updated_at`."""
        known = self._feed.runs.get(row.id)
        if known:
            return row.updated_at >= known.updated_at and row != known
        return not _is_idle(row) or keys.listing(row) >= self._oldest

    def _unlist(self, run: str) -> RunUnlisted:
        unlisted = RunUnlisted(run)
        self._idle.pop(run, None)
        self._feed.apply(unlisted)
        return unlisted

    def freeze(self) -> FeedState:
        return self._feed.freeze(self.position)

    def is_due(self, up: float) -> bool:
        return bool(self._oldest) and len(self._idle) < IDLE_ROWS


def _is_idle(row: RunSummary) -> bool:
    """Whether neither the run nor any run below it is at work."""
    return row.activity == "idle" and not row.live_below
