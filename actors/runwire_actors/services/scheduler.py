"""The scheduler: it runs all pykka actors on the event loop's one thread.

pykka gives us the actor: an inbox, `tell`, and a loop that hands over one message at a time. Normally that
loop runs on a thread of its own and blocks while the inbox is empty. But a thread for each run costs three
times the CPU and twenty times the memory. So our inbox raises `_Yield` where pykka's would block, which ends
pykka's loop and returns to the `Scheduler`. The scheduler enters the loop again when the actor has messages
and its space is next in the rotation.

An actor that must read from the store does not block either. It pauses its own inbox until the read is done.

This is the only module that uses pykka's private hooks, which is why pyproject.toml allows only the release
of pykka that is tested. The actors stay out of pykka's registry, because an embedded broker shares its
process with other people's actors.
"""

import asyncio
from collections import deque
from collections.abc import Coroutine, Iterator
from typing import Any

import pykka

MESSAGES_PER_ACTOR = 8
"""How many messages one actor handles before the next actor runs."""
MESSAGES_PER_SLICE = 32
"""How many messages all actors handle before the event loop gets to do I/O."""


class _Yield(Exception):
    """Raised by an inbox to leave pykka's loop and return to the scheduler."""


class Scheduler:
    """Runs the actors that have messages. Spaces go in rotation, so a busy one cannot starve the others."""

    def __init__(self) -> None:
        self._ready: dict[str, deque[LoopActor]] = {}
        """The actors that have messages, by space. The first space runs next."""
        self._scheduled = False
        self._held = False
        self.loop = asyncio.get_running_loop()

    def enqueue(self, actor: "LoopActor") -> None:
        """Have an actor run when it is next in its space."""
        if actor.space not in self._ready:
            self._ready[actor.space] = deque()
        self._ready[actor.space].append(actor)
        if not self._scheduled:
            self._schedule()

    def hold(self, held: bool) -> None:
        """Pause all actors, or with False, let them run again."""
        self._held = held
        if not self._scheduled:
            self._schedule()

    def _schedule(self) -> None:
        self._scheduled = bool(self._ready) and not self._held
        if self._scheduled:
            self.loop.call_soon(self._run_slice)

    def _run_slice(self) -> None:
        ready = self._ready
        budget = MESSAGES_PER_SLICE
        while ready and budget > 0 and not self._held:
            space = next(iter(ready))
            actors = ready.pop(space)
            actor = actors.popleft()
            if actors:
                ready[space] = actors  # at the back
            budget -= actor.handle_some()
        self._schedule()


class Inbox:
    """An actor's queue of messages, in the shape that pykka expects, but which never blocks."""

    def __init__(self) -> None:
        self.envelopes: deque[Any] = deque()
        self.actor: LoopActor | None = None
        self.allowance = 0
        """How many more messages `get` gives out before it yields."""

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
    """A pykka actor that the scheduler runs on the event loop, with no thread of its own."""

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
        """Called when handling a message has raised. Unlike an ordinary pykka actor, this one lives on."""

    @property
    def at_rest(self) -> bool:
        """Whether the actor has no message waiting, and none half handled."""
        return self.actor_inbox.empty() and not self._reading

    @property
    def is_last_message(self) -> bool:
        """Whether the message that is being handled is the last before another actor runs."""
        return not self.actor_inbox.allowance

    def upcoming(self) -> Iterator[Any]:
        """The messages that wait in the inbox, the next one first."""
        return (envelope.message for envelope in self.actor_inbox.envelopes)

    def skip(self, count: int) -> None:
        """Drop the next messages, which were handled with the present one. They use up the actor's share."""
        inbox = self.actor_inbox
        for _ in range(count):
            inbox.envelopes.popleft()
        inbox.allowance = max(0, inbox.allowance - count)

    def schedule(self) -> None:
        """Ask the scheduler to run this actor, if it has messages and is neither queued nor paused."""
        if self.actor_inbox.envelopes and not (self._queued or self._reading):
            self._queued = True
            self._scheduler.enqueue(self)

    def handle_some(self) -> int:
        """Handle the inbox's first few messages. Returns how many it set out to, even if a read paused it."""
        inbox = self.actor_inbox
        waiting = min(len(inbox.envelopes), MESSAGES_PER_ACTOR)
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
        """Handle no further message until the coroutine `reading` has finished handling `message`."""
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
        """Stop the actor at once, and drop the messages in its inbox."""
        self.actor_inbox.envelopes.clear()
        self.actor_inbox.actor = None
        if self._reading:
            self._reading.cancel()
        self._stop()
