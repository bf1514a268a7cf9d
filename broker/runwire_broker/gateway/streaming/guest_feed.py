"""The status feed of a caller with `runs`, which has its runs however old they are in their space.

The space's feed has only the latest idle runs. Filtering that would lose a shared run whenever its owner is
busy elsewhere, and so tell the guest of that too. The guest's older rows come from the list of runs instead.
Nothing is broadcast when such a run is deleted or gets other labels, so they are read again regularly.
"""

import asyncio
import time
from collections.abc import Container
from functools import partial

from msgspec.structs import replace

from runwire import FeedState, RunSummary
from runwire.internal import read_patiently, request
from runwire_broker.gateway.auth.identity import readable_trees
from runwire_broker.gateway.streaming.filtered import FilteredWatch, Listing, Readable, runs_in
from runwire_broker.gateway.streaming.streams import ReaderStream
from runwire_protocol.commands import ListRuns
from runwire_protocol.replicas.apply import FeedReplica
from runwire_protocol.topics import FEED

ROWS = 200
"""How many of the caller's latest runs are read."""
REREAD_S = 1.0
"""How soon they are read again, while some are not in the space's feed."""
QUIET_REREAD_S = 20.0
"""The same while all are in it. One can still come and go there unseen, as while the broker is cut off."""
REST_PER_READ = 100
"""The time between two regular reads is also at least this many times what the last one took."""


class GuestFeed(FilteredWatch):
    """A filtered watch of the status feed, with the older rows of the reader's `runs`, if it has any."""

    def __init__(self, stream: ReaderStream, readable: Readable) -> None:
        self._older: list[RunSummary] = []
        """The reader's rows that the space's feed lacks."""
        self._is_due = True
        self._timer: asyncio.TimerHandle | None = None
        super().__init__(stream, FEED, readable)

    def close(self) -> None:
        self._cancel_timer()
        super().close()

    def decide_again(self) -> None:
        self._read_again()
        super().decide_again()

    def _read_again(self) -> None:
        self._is_due = True
        self._changed.set()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def _completed(self, state: Listing, *, is_for_sync: bool) -> Listing:
        assert isinstance(state, FeedState)
        trees = readable_trees(self._stream.identity)
        if not trees:
            return state
        in_feed = runs_in(state)
        older = [row for row in self._older if row.id not in in_feed]
        # A row that has left the space's feed was either deleted or pushed out.
        have_left = runs_in(self._visible or state).keys() - in_feed - {row.id for row in older}
        if self._is_due or is_for_sync or have_left:
            older = await self._read_older(trees, in_feed)
        self._older = older
        return FeedReplica(replace(state, runs=(*state.runs, *older))).freeze(state.position)

    async def _read_older(self, trees: tuple[str, ...], in_feed: Container[str]) -> list[RunSummary]:
        """Read the reader's latest rows that the feed lacks, and set the time at which to do so again."""
        self._is_due = False
        self._cancel_timer()
        started = time.monotonic()
        client = self._stream.channels.connection.client(self.channel.space)
        rows = await read_patiently(partial(request, client, ListRuns(limit=ROWS, within=trees)))
        older = [row for row in rows or () if row.id not in in_feed]
        rest_s = min(REST_PER_READ * (time.monotonic() - started), QUIET_REREAD_S)
        wait_s = max(REREAD_S, rest_s) if older else QUIET_REREAD_S
        self._timer = asyncio.get_running_loop().call_later(wait_s, self._read_again)
        return older
