"""Work that goes on when the agent that awaits it is cancelled, as a report of tokens must."""

import asyncio
from collections.abc import Awaitable


async def shielded(work: Awaitable[object]) -> None:
    """Do as `asyncio.shield` does, but log no error that comes after the caller has gone."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    await asyncio.shield(task)
