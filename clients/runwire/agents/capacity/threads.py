"""The threads on which `def` tools run. Python cannot end a thread, so one that hangs is abandoned."""

import asyncio
import contextvars
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runwire.agents.capacity.slots import Slot, Slots
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Offered

TOOL_THREADS = 64
SPARE_THREADS = 16
"""One each for spaces that have no thread running."""
MAX_THREADS = 512
"""With the abandoned ones. A space may have only as many as are left: one gets half, the next a quarter."""


class ToolThreads:
    """Each call has a daemon thread of its own, so none keeps the process from exiting."""

    def __init__(self) -> None:
        self._slots = Slots(TOOL_THREADS, SPARE_THREADS, lambda tool: TOOL_THREADS + SPARE_THREADS)
        self._alive: Counter[str] = Counter()
        """By space, with the abandoned ones."""

    async def run(self, call: Offered, function: Callable[[], Any]) -> Any:
        slot = Slot(self._slots, call.name, call.space)
        try:
            await slot.take()
            ended = self._start(call, function)
            try:
                output, error = await asyncio.shield(ended)
            finally:
                if not ended.done():
                    log.warning(
                        "tool_thread_abandoned", space=call.space, run=call.run, tool=call.name, call=call.job
                    )
        finally:
            slot.give_back()
        if isinstance(error, StopIteration):  # a coroutine cannot raise it
            raise RuntimeError("The tool raised StopIteration") from error
        if error:
            raise error
        return output

    def _start(self, call: Offered, function: Callable[[], Any]) -> asyncio.Future[Any]:
        def forget(_: object) -> None:
            self._alive -= Counter([call.space])

        if self._alive[call.space] >= MAX_THREADS - self._alive.total():
            log.error("too_many_tool_threads", space=call.space, tool=call.name, call=call.job)
            raise TurnFailed("The tool was not run, because too many earlier calls have never returned.")
        ended = _start_thread(function)
        self._alive[call.space] += 1
        ended.add_done_callback(forget)
        return ended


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
