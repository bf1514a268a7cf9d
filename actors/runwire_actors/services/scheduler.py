"""pykka actors that share the event loop's thread.

A thread for each run costs three times the CPU and twenty times the memory. So these actors take turns:
an inbox raises when it has nothing more for now, which hands control back from pykka's loop. They stay
out of pykka's registry, because an embedded broker shares its process with other people's actors.
"""

import asyncio
from collections import deque
from collections.abc import Coroutine
from typing import Any

import pykka

MESSAGES_PER_TURN = 8
MESSAGES_PER_SLICE = 32


class _Yield(Exception):
    pass


class Scheduler:
    """Runs the actors that have mail, a space at a time in rotation, in slices that leave room for I/O."""

    def __init__(self) -> None:
        self._ready: dict[str, deque[LoopActor]] = {}
        self._scheduled = self._held = False
        self.loop = asyncio.get_running_loop()

    def wake(self, actor: "LoopActor") -> None:
        if actor.space not in self._ready:
            self._ready[actor.space] = deque()
        self._ready[actor.space].append(actor)
        if not self._scheduled:
            self._schedule()

    def hold(self, held: bool) -> None:
        """Run nobody for now, or go on."""
        self._held = held
        if not self._scheduled:
            self._schedule()

    def _schedule(self) -> None:
        self._scheduled = bool(self._ready) and not self._held
        if self._scheduled:
            self.loop.call_soon(self._run)

    def _run(self) -> None:
        ready, budget = self._ready, MESSAGES_PER_SLICE
        while ready and budget > 0 and not self._held:
            space = next(iter(ready))
            actors = ready.pop(space)
            actor = actors.popleft()
            if actors:
                ready[space] = actors
            budget -= actor.take_turn()
        self._schedule()


class Inbox:
    def __init__(self) -> None:
        self.envelopes: deque[Any] = deque()
        self.actor: LoopActor | None = None
        self.allowance = 0

    def put(self, envelope: Any, /) -> None:
        self.envelopes.append(envelope)
        if self.actor:
            self.actor.schedule()

    def get(self) -> Any:
        if not (self.envelopes and self.allowance):
            raise _Yield
        self.allowance -= 1
        return self.envelopes.popleft()

    def empty(self) -> bool:
        return not self.envelopes


class LoopActor(pykka.Actor):
    actor_inbox: Inbox

    def __init__(self, scheduler: Scheduler, space: str) -> None:
        super().__init__()
        self.space = space
        self.tell = self.actor_ref.tell
        self._scheduler = scheduler
        self._queued = False
        self._reading: asyncio.Task[None] | None = None
        self._start_actor_loop()

    @staticmethod
    def _create_actor_inbox() -> Inbox:
        return Inbox()

    @staticmethod
    def _create_future() -> pykka.Future[Any]:
        raise TypeError("Waiting for a reply would block the thread that all actors share. Use tell.")

    def _start_actor_loop(self) -> None:
        self.actor_inbox.actor = self
        self._actor_loop_setup()

    def _handle_receive(self, message: Any) -> None:
        try:
            self.on_receive(message)
        except BaseException as error:  # pykka would kill the actor, or deadlock in stop_all()
            self.on_error(message, error)

    def on_error(self, message: Any, error: BaseException) -> None:
        """Called in place of pykka's handling when a message raises. The actor lives on."""

    @property
    def at_rest(self) -> bool:
        return self.actor_inbox.empty() and not self._reading

    def schedule(self) -> None:
        if self.actor_inbox.envelopes and not (self._queued or self._reading):
            self._queued = True
            self._scheduler.wake(self)

    def take_turn(self) -> int:
        """Handle a few messages, and say how many."""
        inbox = self.actor_inbox
        waiting = min(len(inbox.envelopes), MESSAGES_PER_TURN)
        inbox.allowance = waiting
        try:  # noqa: SIM105  # contextlib.suppress is too slow for the hottest loop
            self._actor_loop_running()
        except _Yield:
            pass
        self._queued = False
        if inbox.envelopes:
            self.schedule()
        return waiting

    def pause_for(self, message: Any, reading: Coroutine[Any, Any, None]) -> None:
        """Leave the inbox alone until `reading`, which finishes the handling of `message`, is done."""
        self.actor_inbox.allowance = 0
        self._reading = self._scheduler.loop.create_task(reading)
        self._reading.add_done_callback(lambda task: self._resume(message, task))

    def _resume(self, message: Any, task: asyncio.Task[None]) -> None:
        self._reading = None
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        if not self.actor_stopped.is_set():
            if error:
                self.on_error(message, error)
            self.schedule()

    def halt(self) -> None:
        """Stop at once, and drop the mail."""
        self.actor_inbox.envelopes.clear()
        self.actor_inbox.actor = None
        if self._reading:
            self._reading.cancel()
        self._stop()
