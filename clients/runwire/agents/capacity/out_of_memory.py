"""Detects that a worker's process has run out of memory, so that it stops serving and can be restarted."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from runwire_protocol.limits import MIB

HEADROOM_BYTES = 32 * MIB
"""How much memory a healthy worker can still allocate."""

MAX_FAILED_CHECKS = 5
"""A worker that cannot allocate `HEADROOM_BYTES` at this many heartbeats in a row has run out of memory."""


class HeadroomCheck:
    """Tests at each heartbeat that the process can still allocate memory.

    A `MemoryError` in an agent fails only its turn. This finds the case where the memory does not come back.
    """

    def __init__(self) -> None:
        self._failed_checks = 0

    def check(self) -> None:
        """Try to allocate `HEADROOM_BYTES`. Raises `MemoryError` at `MAX_FAILED_CHECKS` failures in a row."""
        try:
            bytes(HEADROOM_BYTES)  # its pages are never touched, so it costs only an address range
            self._failed_checks = 0
        except MemoryError:
            self._failed_checks += 1
            if self._failed_checks >= MAX_FAILED_CHECKS:
                raise


@contextmanager
def noticing_memory_errors(on_error: Callable[[MemoryError], object]) -> Iterator[None]:
    """Call `on_error` if a callback of the event loop raises `MemoryError` during the block.

    By itself asyncio only logs the error, and the callback's work is never done.
    """
    loop = asyncio.get_running_loop()
    earlier_handler = loop.get_exception_handler()

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if "handle" in context and isinstance(error, MemoryError):
            on_error(error)
        if earlier_handler:
            earlier_handler(loop, context)
        else:
            loop.default_exception_handler(context)

    loop.set_exception_handler(handle)
    try:
        yield
    finally:
        if loop.get_exception_handler() is handle:
            loop.set_exception_handler(earlier_handler)
