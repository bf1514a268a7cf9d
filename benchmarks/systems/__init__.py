"""The systems that are compared. Each can be served, written to and watched."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from benchmarks.work import Screen, Work

Job = Callable[[], Awaitable[object]]
Source = Callable[[int], AsyncIterator[str]]


class System(Protocol):
    def serve(self, folder: Path) -> AbstractAsyncContextManager[str]:
        """Start the server, and give its address."""

    async def prepare(self, address: str, work: Work) -> None:
        """Make whatever must exist before it can be watched."""

    def producer(self, address: str, work: Work, source: Source) -> AbstractAsyncContextManager[Job]:
        """Connect, and give a coroutine function that writes every run's deltas."""

    def viewer(self, address: str, work: Work, screen: Screen) -> AbstractAsyncContextManager[Job]:
        """Connect, and give a coroutine function that shows `screen` every run's text until it is full."""
