"""The threads on which `def` tools run. Python cannot end a thread, so one that hangs is abandoned."""

import asyncio
import contextvars
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runwire.agents.slots import Slot, Slots
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.work import Offered

TOOL_THREADS = 64
SPARE_THREADS = 16
"""One each for spaces that have no thread running."""
MAX_ABANDONED_THREADS = 512
"""A space may abandon only as many as are left, so one space gets half, and the next a quarter."""


class ToolThreads:
    """Each call has a daemon thread of its own, so none keeps the process from exiting."""

    def __init__(self) -> None:
        self._slots = Slots(TOOL_THREADS, SPARE_THREADS, lambda tool: TOOL_THREADS + SPARE_THREADS)
        self._abandoned: Counter[str] = Counter()
        """By space."""

    async def run(self, call: Offered, function: Callable[[], Any]) -> Any:
        slot = Slot(self._slots, call.name, call.space)
        try:
            await slot.take()
            self._check_room(call)
            ended = _start_thread(function)
            try:
                output, error = await asyncio.shield(ended)
            finally:
                if not ended.done():
                    self._abandon(call, ended)
        finally:
            slot.give_back()
        if isinstance(error, StopIteration):  # a coroutine cannot raise it
            raise RuntimeError("The tool raised StopIteration") from error
        if error:
            raise error
        return output

    def _check_room(self, call: Offered) -> None:
        if self._abandoned[call.space] >= MAX_ABANDONED_THREADS - self._abandoned.total():
            log.error("too_many_abandoned_threads", space=call.space, tool=call.name, call=call.job)
            raise TurnFailed("The tool was not run, because too many earlier calls have never returned.")

    def _abandon(self, call: Offered, ended: asyncio.Future[Any]) -> None:
        def forget(_: object) -> None:
            self._abandoned -= Counter([call.space])

        self._abandoned[call.space] += 1
        ended.add_done_callback(forget)
        count = self._abandoned.total()
        log.warning("tool_thread_abandoned", run=call.run, tool=call.name, call=call.job, abandoned=count)


def _start_thread(function: Callable[[], Any]) -> asyncio.Future[tuple[Any, BaseException | None]]:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    ended: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def run() -> None:
        output, error = None, None
        try:
            output = context.run(function)
        except BaseException as raised:
            error = raised
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ended.set_result, (output, error))

    threading.Thread(target=run, name="runwire-tool", daemon=True).start()
    return ended
