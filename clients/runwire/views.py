"""Views: a live copy of a run, a workspace, the status feed, or whatever run a tab is bound to."""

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
_STEP_OVERHEAD_BYTES = 256


class View(Generic[S]):
    """A copy that repairs itself, whatever is lost on the way. Open it with `async with`.

    `async for event in view` gives `Resynced` first, and then each event. A reader that falls megabytes
    behind gets another `Resynced` in place of what it missed.
    """

    def __init__(self, subscriptions: Subscriptions, space: str, topic: str) -> None:
        self._subscriptions, self._space, self._topic = subscriptions, space, topic
        self._follower: Follower | None = None
        self._unread: deque[tuple[Step, int]] = deque()
        self._unread_bytes = 0
        self._overflowed = False
        self._events: deque[Event] = deque()
        self._waiting: list[asyncio.Future[None]] = []
        self._acknowledged = -1
        self._opened = self._closed = False

    @property
    def state(self) -> S:
        """The state now. The value never changes: read this again for a newer one."""
        if not self._opened:
            raise RunwireError("invalid", "This view is not open. Use `async with ....watch() as view`.")
        return cast(S, self._follower and self._follower.state)

    @property
    def live(self) -> bool:
        """False while the broker cannot be reached, when `state` may be out of date."""
        return self._subscriptions.is_live(self._space) and self._opened and not self._closed

    @property
    def stats(self) -> ViewStats:
        """How often the view has had to repair itself."""
        return self._follower.stats if self._follower else ViewStats()

    async def until(self, predicate: Callable[[S], object]) -> S:
        """Wait for a state that satisfies `predicate`, and return it. There is no timeout.

        No state is judged that is older than a command that this client has had acknowledged. So while the
        view is cut off it may judge none: read `live` directly. Raises `not_found` if the run is deleted
        first.
        """
        self._doubt()
        with self._subscriptions.after_commands(self._space, self._topic, self._doubt):
            while True:
                if error := self._error():
                    raise RunwireError(error.code, error.message)  # a copy, or this frame would be in a cycle
                if self._sure() and predicate(state := self.state):
                    return state
                await self._next_change()

    async def steps(self) -> AsyncIterator[Step]:
        """The same events as iterating the view, in their steps and with their positions."""
        while step := await self._next_step():
            yield step

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._events:
            if not (step := await self._next_step()):
                raise StopAsyncIteration
            self._events.extend(step.events)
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
                raise connection.timed_out(self._space) from None
            raise
        self._unread, self._unread_bytes, self._overflowed = deque([(self._afresh(), 0)]), 0, False
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self._detach()
        self._wake()

    def _attach(self) -> None:
        self._follower = self._subscriptions.follow(self._space, self._topic, self._on_step)

    def _detach(self) -> None:
        if self._follower and self._on_step in self._follower.listeners:
            self._subscriptions.unfollow(self._space, self._follower, self._on_step)

    def _followers(self) -> list[Follower]:
        return [self._follower] if self._follower else []

    def _doubt(self) -> None:
        """A command to one topic can change another, so check with the broker after any."""
        if self._acknowledged != self._subscriptions.acknowledged:
            self._acknowledged = self._subscriptions.acknowledged
            for follower in self._followers():
                if follower.started:
                    follower.doubt()

    def _sure(self) -> bool:
        return all(follower.sure for follower in self._followers())

    def _error(self) -> RunwireError | None:
        if self._closed:
            return RunwireError("invalid", "This view is closed. Use it inside its `async with`.")
        for follower in self._followers():
            if follower.error:
                return follower.error
        return None

    def _next_change(self) -> asyncio.Future[None]:
        if self._waiting:
            self._waiting = [change for change in self._waiting if not change.done()]
        self._waiting.append(change := self._subscriptions.connection.loop.create_future())
        return change

    def _wake(self) -> None:
        while self._waiting:
            if not (change := self._waiting.pop(0)).done():
                change.set_result(None)

    def _afresh(self) -> Step:
        follower = self._follower
        return Step(
            follower.epoch if follower else "", follower.seq if follower else 0, (Resynced(self.state),)
        )

    async def _next_step(self) -> Step | None:
        while not self._unread:
            if self._overflowed:
                self._overflowed = False
                return self._afresh()
            if self._error():
                return None
            await self._next_change()
        step, size = self._unread.popleft()
        self._unread_bytes -= size
        return step

    def _on_step(self, step: Step | None, size: int) -> None:
        if step and not self._overflowed:
            size = UNREAD_BYTES // 4 if type(step.events[0]) is Resynced else size + _STEP_OVERHEAD_BYTES
            if self._unread_bytes > UNREAD_BYTES:
                self._unread, self._unread_bytes, self._overflowed = deque(), 0, True
            else:
                self._unread.append((step, size))
                self._unread_bytes += size
        self._wake()


class TabView(View[RunState | None]):
    """Follows a workspace, and through it the run that one tab is bound to."""

    def __init__(self, subscriptions: Subscriptions, space: str, workspace_topic: str, tab: str) -> None:
        super().__init__(subscriptions, space, workspace_topic)
        self._tab = tab
        self._workspace: Follower | None = None
        self._binding: object = ()
        """The tab's run as the workspace last showed it: an id, None, or at first neither."""
        self._resolving: object = None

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

    def _sure(self) -> bool:
        return not self._resolving and super()._sure()

    def _on_workspace(self, step: Step | None, size: int) -> None:
        self._wake()
        workspace = self._workspace
        if not workspace or workspace.error or workspace.replica is None:
            return
        tab = cast(WorkspaceReplica, workspace.replica).tabs.get(self._tab)
        binding = tab.run_id if tab else None
        resynced = step and type(step.events[0]) is Resynced
        if binding == self._binding and not resynced:
            return
        self._binding, self._resolving = binding, None
        if binding:
            self._show(binding)
        else:  # unbound, or lost by a layout: only `resolve` can tell, and it repairs the second
            token = self._resolving = object()
            request = ResolveTab(name_of(self._topic), self._tab)
            self._subscriptions.connection.submit(
                self._space, request, lambda reply: self._resolved(token, reply)
            )

    def _resolved(self, token: object, reply: Any) -> None:
        if token is self._resolving:
            self._resolving = None
            self._wake()
            state = reply.state if isinstance(reply, Resolution) else None
            if state:
                self._doubt_binding()
            self._show(state.id if state else None)

    def _doubt_binding(self) -> None:
        """Ask the workspace again, and act on what it shows even if that looks unchanged."""
        self._binding = ()
        if self._workspace:
            self._workspace.doubt()

    def _show(self, run: str | None) -> None:
        if (self._follower and self._follower.topic) == (run and run_topic(run)):
            return
        super()._detach()
        self._follower = (
            self._subscriptions.follow(self._space, run_topic(run), self._on_step) if run else None
        )
        if self._follower and self._follower.started:
            self._follower.doubt()
        self._on_step(self._afresh(), 0)

    def _on_step(self, step: Step | None, size: int) -> None:
        super()._on_step(step, size)
        if self._follower and self._follower.error and self._follower.error.code == "not_found":
            self._doubt_binding()  # the tab may be bound to a new run with the same id by now
            self._show(None)
