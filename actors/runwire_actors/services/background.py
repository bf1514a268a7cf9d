"""Tasks that run beside the actors, and end with their runtime."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class BackgroundTasks:
    """A group of tasks, such as long reads. If one raises, the runtime ends with that error.

    The number of tasks is bounded by the number of unanswered requests that each connection may have.
    """

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """A future that gets the first error."""

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def fail(self, error: BaseException) -> None:
        """End the runtime with `error`, unless it has ended already."""
        if not self.failure.done():
            self.failure.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    def cancel(self) -> None:
        self.failure.cancel()
        for task in self._tasks:
            task.cancel()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)
