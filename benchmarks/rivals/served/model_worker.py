"""The model's tokens from a runwire agent, with no graph."""

from collections.abc import AsyncIterator

import runwire
from benchmarks.rivals.served.model import tokens

worker = runwire.Worker(slots=200)


@worker.agent
async def chat(turn: runwire.Turn) -> AsyncIterator[str]:
    async for token in tokens(turn.text):
        yield token
