"""A thread that notices when a worker's event loop is blocked, and renews the worker's leases meanwhile.

Heartbeats go out from the event loop, which also runs every agent. So one `time.sleep` in one agent would
stop them, and the broker would take all the worker's turns for lost. To prevent that, the loop tells this
thread of each heartbeat. When the next is overdue, the thread opens a connection of its own and repeats the
last one, marked as `blocked` so that the worker is offered nothing new. It also reads the loop's stack, and
logs which agent or tool is blocking it, at which line.

The thread gives up after `MAX_BLOCKED_S`. A process that is frozen or gone has no thread running either, so
it is still found lost after `lease_s`.
"""

import asyncio
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from runwire.agents.job import Job
from runwire.agents.job_context import JobContext, job_of
from runwire.agents.resources import Resource
from runwire.config.data_folder import DataFolder
from runwire.transport.connection import Connection
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Heartbeat

MAX_BLOCKED_S = 300
"""How long the thread renews a blocked worker's leases. After that, the broker finds the worker lost."""

LOGGED_FRAMES = 20
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class _SentHeartbeat(NamedTuple):
    """A heartbeat that the event loop has sent, with when it did so and how soon the next is due."""

    heartbeat: Heartbeat
    sent_at: float
    interval_s: float


class BlockedLoopWatch:
    """Watches a worker's event loop from a thread, and sends heartbeats in its place while it is blocked.

    To send one, the thread calls `renew` with a connection of its own and the loop's last heartbeat.
    """

    def __init__(
        self, url: str | DataFolder, connection: Connection, renew: Callable[[Connection, Heartbeat], object]
    ) -> None:
        self.on_given_up: Callable[[], object] = lambda: None
        """Called on the watching thread when the loop has been blocked for `MAX_BLOCKED_S`."""
        self._url = url
        self._connection = connection
        self._renew = renew
        self._loop_thread_id = threading.get_ident()
        self._last: _SentHeartbeat | None = None
        self._stopped = threading.Event()

    def note_heartbeat(self, heartbeat: Heartbeat, interval_s: float) -> None:
        """Record that the loop has sent `heartbeat`, and will send the next within `interval_s`.

        The first call starts the thread.
        """
        is_first = self._last is None
        self._last = _SentHeartbeat(heartbeat, time.monotonic(), interval_s)
        # A loop that a simulation steps in virtual time is never running, and needs no thread.
        if is_first and self._connection.loop.is_running():
            threading.Thread(target=self._watch, name="runwire-heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        """Check the loop four times in each heartbeat's interval, and handle each blockage once."""
        handled = None
        while self._last and not self._stopped.wait(self._last.interval_s / 4):
            last = self._last
            if last is not handled and self._is_blocked_since(last):
                handled = last
                try:
                    asyncio.run(self._renew_while_blocked(last))
                except Exception:
                    log.exception("renewal_failed")

    def _is_blocked_since(self, last: _SentHeartbeat) -> bool:
        """Whether the worker is still serving, and the heartbeat after `last` is overdue."""
        serving = self._connection.loop.is_running() and not self._stopped.is_set()
        return serving and self._last is last and time.monotonic() - last.sent_at > 1.5 * last.interval_s

    async def _renew_while_blocked(self, last: _SentHeartbeat) -> None:
        """Repeat the last heartbeat on a new connection, until the loop sends another or time runs out."""
        connection = Connection(self._url, self._connection.timeout_s)
        connection.use_map(self._connection.map)  # the nodes in the URL may be gone
        connection.loop.call_soon(self._log_blocking_code)  # if that fails, the leases are still renewed
        try:
            while self._is_blocked_since(last):
                if time.monotonic() - last.sent_at > MAX_BLOCKED_S:
                    log.error("worker_blocked_too_long", limit_s=MAX_BLOCKED_S)
                    self.on_given_up()
                    return
                self._renew(connection, last.heartbeat)
                await asyncio.sleep(last.interval_s / 2)
        finally:
            connection.close()

    def _log_blocking_code(self) -> None:
        """Log which agent or tool is blocking the loop, and the innermost line of the user's own code."""
        frames = _callback_frames(self._loop_thread_id)
        owner = _owner_of(list(frames))
        innermost = next(iter(frames), None)
        is_waiting_for_io = innermost is None or innermost.f_globals.get("__name__") == "selectors"
        if is_waiting_for_io and not owner:
            return  # nothing blocks the loop, so the whole process was frozen
        places = list(frames.values())
        users_places = (place for frame, place in frames.items() if not _is_library(frame))
        log.warning(
            "worker_blocked", **owner, at=next(users_places, places[0]), frames=places[:LOGGED_FRAMES]
        )


def _callback_frames(thread_id: int) -> dict[FrameType, str]:
    """Return the frames of the asyncio callback that a thread runs, innermost first, with `file:line`."""
    frames = {}
    for frame, line_number in traceback.walk_stack(sys._current_frames()[thread_id]):
        if frame.f_code is asyncio.Handle._run.__code__:
            break
        frames[frame] = f"{frame.f_code.co_filename}:{line_number}"
    return frames


def _is_library(frame: FrameType) -> bool:
    """Whether a frame runs runwire, the standard library or an installed package, and not the user's code."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in ("runwire", "runwire_protocol") or frame.f_code.co_filename.startswith(_LIBRARY_FOLDERS)


def _owner_of(frames: list[FrameType]) -> dict[str, Any]:
    """Find the agent or tool, space and run that `frames` work for, as fields for a log event.

    It looks for a job, turn, call or resource among their local variables. That also works in a task that an
    agent has started itself.
    """
    for frame in frames:
        for value in list(frame.f_locals.values()):
            if type(value) is Resource:
                return {"agent": value.agent, "space": value.run.space, "run": value.run.id}
            if issubclass(type(value), Job | JobContext):
                offer = (value if type(value) is Job else job_of(value)).offer
                return {offer.kind: offer.name, "space": offer.space, "run": offer.run}
    return {}
