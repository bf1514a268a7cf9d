"""Views: a live copy of a run, a workspace, the status feed, or whatever run a tab is bound to.

The copy itself is kept by a `Follower`, which all views of a topic share. A view adds what belongs to one
reader: a bounded queue of the steps that it has not read, and waiting for a state that meets a condition.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, Self, TypeVar, cast

from runwire.sync.follower import Follower, ViewStats
from runwire.sync.subscriptions import Subscriptions
from runwire_protocol.commands import ResolveTab
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import Event, Resynced, Step
from runwire_protocol.limits import MIB
from runwire_protocol.replicas.apply import WorkspaceReplica
from runwire_protocol.state import Resolution, RunState
from runwire_protocol.topics import name_of, run_topic

S = TypeVar("S")

UNREAD_BYTES = 4 * MIB
"""When a view's unread steps exceed this, they are dropped and its reader gets a snapshot in their place."""
_STEP_OVERHEAD_BYTES = 256
"""What a queued step is taken to cost beyond its encoded size."""
_UNKNOWN = object()
"""Stands for a tab's binding while it has yet to be read from the workspace."""


class View(Generic[S]):
    """A live copy of a topic's state, which repairs itself if broadcasts are lost. Use `async with`.

    `async for event in view` gives `Resynced` first, and then each event. A reader that falls megabytes
    behind gets another `Resynced` in place of what it missed.
    """

    def __init__(self, subscriptions: Subscriptions, space: str, topic: str) -> None:
        self._subscriptions = subscriptions
        self._space = space
        self._topic = topic
        self._follower: Follower | None = None
        self._unread: deque[tuple[Step, int]] = deque()
        """The steps that the reader has not taken, each with the bytes that it counts for."""
        self._unread_bytes = 0
        self._overflowed = False
        self._events: deque[Event] = deque()
        """The rest of the step that `async for` is going through."""
        self._waiters: list[asyncio.Future[None]] = []
        self._commands_at_last_sync = -1
        self._opened = False
        self._closed = False

    @property
    def state(self) -> S:
        """The current state. The returned object never changes, so read this again for a newer one."""
        if not self._opened:
            raise RunwireError("invalid", "This view is not open. Use `async with ....watch() as view`.")
        return cast(S, self._follower and self._follower.state)

    @property
    def live(self) -> bool:
        """Whether the view is open and the broker can be reached. If not, `state` may be out of date."""
        return self._subscriptions.is_live(self._space) and self._opened and not self._closed

    @property
    def stats(self) -> ViewStats:
        """How often the view has had to repair itself."""
        return self._follower.stats if self._follower else ViewStats()

    async def until(self, predicate: Callable[[S], object]) -> S:
        """Wait for a state that satisfies `predicate`, and return it. There is no timeout.

        `predicate` sees only states that include every command of this client's that has been acknowledged.
        So while the view is cut off it may not be called at all: read `live` directly. Raises `not_found` if
        the run is deleted first.
        """
        self._sync_after_commands()
        with self._subscriptions.after_commands(self._space, self._topic, self._sync_after_commands):
            while True:
                if error := self._error():
                    # A copy is raised, or its traceback and this frame would form a reference cycle.
                    raise RunwireError(error.code, error.message)
                if self._is_synced() and predicate(state := self.state):
                    return state
                await self._next_change()

    async def steps(self) -> AsyncIterator[Step]:
        """Yield the same events as iterating the view does, grouped into steps that have their positions."""
        while True:
            if step := self._take_step():
                yield step
            elif self._error():
                return
            else:
                await self._next_change()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._events:
            if step := self._take_step():
                self._events.extend(step.events)
            elif self._error():
                raise StopAsyncIteration
            else:
                await self._next_change()
        return self._events.popleft()

    async def __aenter__(self) -> Self:
        connection = self._subscriptions.connection
        self._opened = True
        try:
            self._attach()
            async with connection.timeout(self._space):
                await self.until(lambda state: True)
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, TimeoutError):
                raise connection.timeout_error(self._space) from None
            raise
        self._unread = deque([(self._snapshot_step(), 0)])
        self._unread_bytes = 0
        self._overflowed = False
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self._detach()
        self._wake_waiters()

    def _attach(self) -> None:
        """Start following the topic."""
        self._follower = self._subscriptions.follow(self._space, self._topic, self._on_step)

    def _detach(self) -> None:
        """Stop following the topic, unless that has been done already."""
        if self._follower and self._on_step in self._follower.listeners:
            self._subscriptions.unfollow(self._space, self._follower, self._on_step)

    def _followers(self) -> list[Follower]:
        return [self._follower] if self._follower else []

    def _sync_after_commands(self) -> None:
        """Check the view with the broker, if any command has been acknowledged since the last check.

        Commands to other topics count too, because a command to one topic can change another.
        """
        if self._commands_at_last_sync != self._subscriptions.acknowledged_commands:
            self._commands_at_last_sync = self._subscriptions.acknowledged_commands
            for follower in self._followers():
                if follower.started:
                    follower.request_sync()

    def _is_synced(self) -> bool:
        """Return whether every check with the broker has been answered."""
        return all(follower.is_up_to_date for follower in self._followers())

    def _error(self) -> RunwireError | None:
        """Return why the view will get no further step, or None while it may."""
        if self._closed:
            return RunwireError("invalid", "This view is closed. Use it inside its `async with`.")
        follower = self._follower
        return follower.error if follower and follower.failure else None

    def _next_change(self) -> asyncio.Future[None]:
        """Return a future that is done when anything about the view next changes."""
        if self._waiters:
            self._waiters = [change for change in self._waiters if not change.done()]
        change = self._subscriptions.connection.loop.create_future()
        self._waiters.append(change)
        return change

    def _wake_waiters(self) -> None:
        while self._waiters:
            change = self._waiters.pop(0)
            if not change.done():
                change.set_result(None)

    def _snapshot_step(self) -> Step:
        """Return a step at the current position whose one event, `Resynced`, holds the whole state."""
        follower = self._follower
        return Step(
            follower.epoch if follower else "", follower.seq if follower else 0, (Resynced(self.state),)
        )

    def _take_step(self) -> Step | None:
        """Return the reader's next step, or None if it has read them all."""
        if self._unread:
            step, size = self._unread.popleft()
            self._unread_bytes -= size
            return step
        if self._overflowed:
            self._overflowed = False
            return self._snapshot_step()
        return None

    def _on_step(self, step: Step | None, size: int) -> None:
        """Queue a step for the reader. None means that something else about the follower has changed."""
        if step and not self._overflowed:
            size = UNREAD_BYTES // 4 if type(step.events[0]) is Resynced else size + _STEP_OVERHEAD_BYTES
            if self._unread_bytes > UNREAD_BYTES:
                self._unread = deque()
                self._unread_bytes = 0
                self._overflowed = True
            else:
                self._unread.append((step, size))
                self._unread_bytes += size
        self._wake_waiters()


class TabView(View[RunState | None]):
    """A view of whichever run a tab is bound to. It follows the workspace too, to see the binding change."""

    def __init__(self, subscriptions: Subscriptions, space: str, workspace_topic: str, tab: str) -> None:
        super().__init__(subscriptions, space, workspace_topic)
        self._tab = tab
        self._workspace: Follower | None = None
        self._binding: object = _UNKNOWN
        """The id of the tab's run as the workspace last showed it, None for no run, or `_UNKNOWN`."""
        self._resolving: object = None
        """Marks the `ResolveTab` whose reply is awaited, if any. Replies to earlier ones are ignored."""

    def _attach(self) -> None:
        self._workspace = self._subscriptions.follow(self._space, self._topic, self._on_workspace)
        self._on_workspace(None, 0)

    def _detach(self) -> None:
        super()._detach()
        self._resolving = None
        if self._workspace and self._on_workspace in self._workspace.listeners:
            self._subscriptions.unfollow(self._space, self._workspace, self._on_workspace)

    def _followers(self) -> list[Follower]:
        return [follower for follower in (self._workspace, self._follower) if follower]

    def _is_synced(self) -> bool:
        return not self._resolving and super()._is_synced()

    def _error(self) -> RunwireError | None:
        workspace = self._workspace
        return workspace.error if workspace and workspace.failure and not self._closed else super()._error()

    def _on_workspace(self, step: Step | None, size: int) -> None:
        """Switch to another run if the workspace shows that the tab's binding has changed."""
        self._wake_waiters()
        workspace = self._workspace
        if not workspace or workspace.error or workspace.replica is None:
            return
        tab = cast(WorkspaceReplica, workspace.replica).tabs.get(self._tab)
        binding = tab.run_id if tab else None
        resynced = step and type(step.events[0]) is Resynced
        if binding == self._binding and not resynced:
            return
        self._binding = binding
        self._resolving = None
        if binding:
            self._show(binding)
        else:  # only `ResolveTab` can tell an unbound tab from one whose binding a layout has lost
            marker = self._resolving = object()
            request = ResolveTab(name_of(self._topic), self._tab)
            self._subscriptions.connection.submit(
                self._space, request, lambda reply: self._on_resolved(marker, reply)
            )

    def _on_resolved(self, marker: object, reply: Any) -> None:
        if marker is self._resolving:
            self._resolving = None
            self._wake_waiters()
            state = reply.state if isinstance(reply, Resolution) else None
            if state:
                self._recheck_binding()
            self._show(state.id if state else None)

    def _recheck_binding(self) -> None:
        """Check the workspace with the broker, and act on the tab's binding even if it looks unchanged."""
        self._binding = _UNKNOWN
        if self._workspace:
            self._workspace.request_sync()

    def _show(self, run: str | None) -> None:
        """Follow the run with this id, or no run, and give the reader a snapshot if that is a change."""
        shown_topic = self._follower and self._follower.topic
        if shown_topic == (run and run_topic(run)):
            return
        super()._detach()
        self._follower = (
            self._subscriptions.follow(self._space, run_topic(run), self._on_step) if run else None
        )
        if self._follower and self._follower.started:
            self._follower.request_sync()
        self._on_step(self._snapshot_step(), 0)

    def _on_step(self, step: Step | None, size: int) -> None:
        super()._on_step(step, size)
        if self._follower and self._follower.error and self._follower.error.code == "not_found":
            self._recheck_binding()  # the tab may be bound to a new run with the same id by now
            self._show(None)
