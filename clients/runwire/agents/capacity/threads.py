"""Runs the tools that are a plain `def` on threads, and limits how many threads there are.

Python cannot end a thread. So when a call is cancelled or times out, its thread is *abandoned*: it no longer
counts as running a call, and lives on until its function returns.
"""

import asyncio
import contextvars
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from runwire.agents.capacity.slots import Slot, Slots
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Offered

TOOL_THREADS = 64
"""How many calls may run on threads at once."""

SPARE_THREADS = 16
"""How many more calls may run beyond `TOOL_THREADS`, one each for spaces that have none running."""

MAX_THREADS = 512
"""How many threads may be alive, counting the abandoned ones.

A space may have only as many as it leaves free, so one space gets half, and the next a quarter.
"""


class _ThreadResult(NamedTuple):
    """What a function on a thread returned, or the exception that it raised."""

    output: Any = None
    error: BaseException | None = None


class ToolThreads:
    """Runs each call on a daemon thread of its own, so that none keeps the process from exiting."""

    def __init__(self) -> None:
        self._slots = Slots(TOOL_THREADS, SPARE_THREADS, lambda tool: TOOL_THREADS + SPARE_THREADS)
        self._alive_by_space: Counter[str] = Counter()
        """How many threads each space has, counting the abandoned ones."""

    async def run(self, call: Offered, function: Callable[[], Any]) -> Any:
        """Wait for room, run `function` on a thread, and return or raise what it does."""
        slot = Slot(self._slots, call.name, call.space)
        try:
            await slot.take()
            ended = self._start_within_limit(call, function)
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

    def _start_within_limit(
        self, call: Offered, function: Callable[[], Any]
    ) -> asyncio.Future[_ThreadResult]:
        """Start a call's thread, or raise `TurnFailed` if its space has used its share of `MAX_THREADS`."""

        def stop_counting(_: object) -> None:
            self._alive_by_space -= Counter([call.space])

        if self._alive_by_space[call.space] >= MAX_THREADS - self._alive_by_space.total():
            log.error("too_many_tool_threads", space=call.space, tool=call.name, call=call.job)
            raise TurnFailed("The tool was not run, because too many earlier calls have never returned.")
        ended = _start_thread(function)
        self._alive_by_space[call.space] += 1
        ended.add_done_callback(stop_counting)
        return ended


def _start_thread(function: Callable[[], Any]) -> asyncio.Future[_ThreadResult]:
    """Start `function` on a daemon thread, with the caller's context variables.

    `asyncio.to_thread` would not do, because a tool that hangs there would keep the process from exiting.
    """
    loop = asyncio.get_running_loop()
    context = contextvars.copy_context()
    ended: asyncio.Future[_ThreadResult] = loop.create_future()

    def run() -> None:
        try:
            result = _ThreadResult(output=context.run(function))
        except BaseException as error:
            result = _ThreadResult(error=error)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ended.set_result, result)

    threading.Thread(target=run, name="runwire-tool", daemon=True).start()
    return ended
