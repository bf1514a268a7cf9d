"""A thread that notices when a worker's event loop is blocked, and renews its leases meanwhile.

A `time.sleep` in one agent must not cost every other turn its lease. A process that is frozen or gone has no
thread either, so it is still lost after `lease_s`.
"""

import asyncio
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple

from runwire.agents.job import Job
from runwire.agents.resources import Resource
from runwire.agents.turn import Work
from runwire.config.data_folder import DataFolder
from runwire.transport.connection import Connection
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Heartbeat

MAX_BLOCKED_S = 300
"""A worker that is blocked for longer stops renewing, and is lost."""

LOGGED_FRAMES = 20
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class LastBeat(NamedTuple):
    """The latest heartbeat that the loop itself has sent."""

    beat: Heartbeat
    at: float
    interval_s: float


class BlockageWatch:
    """`renew` is called on the thread, to send a heartbeat on a connection that belongs to the thread."""

    def __init__(
        self, url: str | DataFolder, connection: Connection, renew: Callable[[Connection, Heartbeat], object]
    ) -> None:
        self._url, self._connection, self._renew = url, connection, renew
        self.on_given_up: Callable[[], object] = lambda: None
        """Called on the thread, after `MAX_BLOCKED_S`."""
        self._loop_thread = threading.get_ident()
        self._last: LastBeat | None = None
        self._stopped = threading.Event()

    def note(self, beat: Heartbeat, interval_s: float) -> None:
        """Say that the loop has sent `beat`, and will send the next within `interval_s`."""
        first, self._last = self._last is None, LastBeat(beat, time.monotonic(), interval_s)
        if first and self._connection.loop.is_running():  # not so for one that is stepped in virtual time
            threading.Thread(target=self._watch, name="runwire-heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        handled = None
        while self._last and not self._stopped.wait(self._last.interval_s / 4):
            last = self._last
            if last is not handled and self._is_blocked(last):
                handled = last
                try:
                    asyncio.run(self._stand_in(last))
                except Exception:
                    log.exception("renewal_failed")

    def _is_blocked(self, last: LastBeat) -> bool:
        serving = self._connection.loop.is_running() and not self._stopped.is_set()
        return serving and self._last is last and time.monotonic() - last.at > 1.5 * last.interval_s

    async def _stand_in(self, last: LastBeat) -> None:
        connection = Connection(self._url, self._connection.timeout_s)
        connection._take_map(self._connection.map)  # the nodes in the URL may be gone
        connection.loop.call_soon(self._log_culprit)  # if that fails, the leases are still renewed
        try:
            while self._is_blocked(last):
                if time.monotonic() - last.at > MAX_BLOCKED_S:
                    log.error("worker_blocked_too_long", limit_s=MAX_BLOCKED_S)
                    self.on_given_up()
                    return
                self._renew(connection, last.beat)
                await asyncio.sleep(last.interval_s / 2)
        finally:
            connection.close()

    def _log_culprit(self) -> None:
        stack = traceback.walk_stack(sys._current_frames()[self._loop_thread])
        frames = list(takewhile(lambda each: each[0].f_code is not asyncio.Handle._run.__code__, stack))
        owner = _owner(frames)
        if not owner and (not frames or frames[0][0].f_globals.get("__name__") == "selectors"):
            return  # it is idle, so the whole process was frozen
        lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
        own = (line for line, (frame, _) in zip(lines, frames, strict=True) if not _is_library(frame))
        log.warning("worker_blocked", **owner, at=next(own, lines[0]), frames=lines[:LOGGED_FRAMES])


def _is_library(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in ("runwire", "runwire_protocol") or frame.f_code.co_filename.startswith(_LIBRARIES)


def _owner(frames: list[tuple[FrameType, int]]) -> dict[str, Any]:
    """Whose code these frames run. Their variables tell, also in a task that an agent has started itself."""
    for frame, _ in frames:
        for value in list(frame.f_locals.values()):
            if type(value) is Resource:
                return {"agent": value.agent, "space": value.run.space, "run": value.run.id}
            if issubclass(type(value), Job | Work):
                offer = (value if type(value) is Job else value._job).offer
                return {offer.kind: offer.name, "space": offer.space, "run": offer.run}
    return {}
