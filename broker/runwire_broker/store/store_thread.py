"""A thread for SQLite's blocking calls. A `ThreadPoolExecutor` would add locks and a future to each."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class StoreThread:
    """Makes calls one after another on a thread of its own, and gives their results to the event loop."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def run(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Call `work` on the thread. If the future is cancelled before the call begins, it is not made."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._calls.put(partial(_call, outcome, work, arguments))
        return outcome

    def close(self) -> None:
        """Wait for the calls that have been asked for, and end the thread."""
        self._calls.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # or a large commit's values would stay in memory until the next


def _call(outcome: asyncio.Future[T], work: Callable[..., T], arguments: tuple[Any, ...]) -> None:
    if outcome.cancelled():
        return
    try:
        settle = partial(outcome.set_result, work(*arguments))
    except Exception as error:
        settle = partial(outcome.set_exception, error)
    with suppress(RuntimeError):  # the event loop has been closed
        outcome.get_loop().call_soon_threadsafe(lambda: outcome.cancelled() or settle())
