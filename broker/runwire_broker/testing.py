"""Helpers for users' tests: `serve` runs a real broker and workers for the length of one test."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import runwire
from runwire.agents.worker import wait_until_accepted
from runwire_broker.broker import Broker, listeners_of

__all__ = ["serve"]


@asynccontextmanager
async def serve(*workers: runwire.Worker, **settings: Any) -> AsyncIterator[runwire.Client]:
    """Start a broker in a temporary folder, serve `workers` on it, and yield a client. Takes any setting."""
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runwire-"))
        broker = await stack.enter_async_context(Broker(**{"data": folder, **settings}))
        url = listeners_of(broker).own_url
        for worker in workers:
            await stack.enter_async_context(serving(worker, url))
        yield await stack.enter_async_context(runwire.connect(url))


@asynccontextmanager
async def serving(worker: runwire.Worker, url: str) -> AsyncIterator[asyncio.Task[None]]:
    """Serve `worker` in a task for the length of the block, which starts once the broker has heard of it."""
    task = asyncio.create_task(worker.serve(url))
    try:
        await asyncio.sleep(0)
        if task.done():
            task.result()
        await wait_until_accepted(worker)
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
