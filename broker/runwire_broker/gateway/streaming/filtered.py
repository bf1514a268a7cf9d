"""A reader's own version of the status feed or a workspace, which names only the runs that it may read.

It has its own epoch and numbers, so that not even their gaps tell of other runs. A task keeps the visible
state up to date, since deciding on a run may take a while. A step is the difference between that state and
the one that the reader was last given.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator

from msgspec.structs import replace

from runwire import FeedState, Position, Resynced, RunwireError, Step, TabState, WorkspaceState
from runwire_broker.gateway.streaming.channels import EncodedStep
from runwire_broker.gateway.streaming.streams import PendingSync, ReaderStream, TopicWatch
from runwire_protocol import events as e
from runwire_protocol.ids import new_id

Listing = FeedState | WorkspaceState
Readable = Callable[[Collection[str]], Awaitable[set[str]]]
"""A function that returns those of some runs that a reader may read."""


class FilteredWatch(TopicWatch):
    """A watch of the status feed or a workspace, for a reader who may not read every run."""

    def __init__(self, stream: ReaderStream, topic: str, readable: Readable) -> None:
        self._readable = readable
        self._decided: dict[tuple[str, float | None], bool] = {}
        """Whether the reader may read each of the runs that the topic names, as `runs_in` gives them."""
        self._changed = asyncio.Event()
        self._visible: Listing | None = None
        self._given: Listing | None = None
        self._served_sync: PendingSync | None = None
        """The reader's latest `sync` that `_visible` is new enough for."""
        super().__init__(stream, topic, None)
        self._task = asyncio.create_task(self._keep_visible())

    def close(self) -> None:
        self._task.cancel()
        super().close()

    def decide_again(self) -> None:
        """Forget what was decided. Nothing new is shown until each run has been asked about again."""
        self._decided = {}
        self._changed.set()

    def wake(self) -> None:
        self._changed.set()
        if self.channel.follower.failure:
            super().wake()

    def offer(self, steps: list[EncodedStep], now: float) -> None:
        self._changed.set()

    def has_synced(self, sync: PendingSync) -> bool:
        return sync is self._served_sync

    def take(self) -> list[EncodedStep] | None:
        visible, given = self._visible, self._given
        if visible is None:
            return []
        if given is None and self.channel.space in self._stream.channels.outgoing.full_spaces:
            return None
        if given is None:
            self.epoch = new_id()
            events: tuple[e.AnyEvent, ...] = (Resynced(replace(visible, position=Position(self.epoch, 0))),)
        elif events := tuple(_changes(given, visible)):
            self.seq += 1
        self._given = visible
        return [self.channel.encode(Step(self.epoch, self.seq, events))] if events else []

    async def _completed(self, state: Listing, *, is_for_sync: bool) -> Listing:
        """Return the topic's state with whatever else this reader is to have."""
        return state

    async def _keep_visible(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            follower = self.channel.follower
            if not follower.has_synced(self._first_check):
                continue
            sync = self.sync if self.sync and super().has_synced(self.sync) else None
            try:
                state = await self._completed(follower.state, is_for_sync=sync is not None)
                runs, decided = runs_in(state).items(), self._decided
                allowed = await self._readable([id for id, made in runs if (id, made) not in decided])
            except RunwireError as error:
                self._stream.end_watch(self.topic, error)
                return
            shown = {id for id, made in runs if decided.get((id, made), id in allowed)}
            if decided is self._decided:  # else they are to be decided again
                self._decided = {(id, made): id in shown for id, made in runs}
            self._visible = with_only(shown, state)
            self._served_sync = sync
            super().wake()


def runs_in(state: Listing) -> dict[str, float | None]:
    """Return the runs that a state names, with when a row's run was made: one made again is another run."""
    if isinstance(state, FeedState):
        return {row.id: row.created_at for row in state.runs}
    return {tab.run_id: None for tab in state.tabs if tab.run_id}


def with_only(runs: Collection[str], state: Listing) -> Listing:
    """Return a feed without the rows of other runs, or a workspace in which their tabs look unbound."""
    if isinstance(state, FeedState):
        return replace(state, runs=tuple(row for row in state.runs if row.id in runs))
    return replace(state, tabs=tuple(tab if tab.run_id in runs else TabState(tab.id) for tab in state.tabs))


def _changes(old: Listing, new: Listing) -> Iterator[e.AnyEvent]:
    """Yield the events that turn one state of a topic into another."""
    if isinstance(old, FeedState) and isinstance(new, FeedState):
        rows = {row.id: row for row in old.runs}
        yield from (e.RunListed(row) for row in new.runs if rows.pop(row.id, None) != row)
        yield from map(e.RunUnlisted, rows)
    elif isinstance(old, WorkspaceState) and isinstance(new, WorkspaceState):
        tabs = {tab.id: tab for tab in old.tabs}
        order = {tab.id: tab for tab in new.tabs}
        yield from (e.TabClosed(id) for id in tabs if id not in order)
        yield from (e.TabChanged(tab) for tab in new.tabs if tabs.get(tab.id) != tab)
        if [id for id in tabs | order if id in order] != list(order):
            yield e.TabsOrdered(tuple(order))
