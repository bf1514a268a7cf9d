"""The agents and tools with which the greedy space overloads a worker. Each ends by itself."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import runwire

HANG_S = 12
"""How long the `hang` tool blocks its thread, which is well past its timeout."""
LONG_ANSWER_S = 120
RESOURCE_BYTES = 10_000_000
ROWS = 300_000
"""How many rows the `rows` tool returns. Each is about 50 bytes as JSON."""


def offer(worker: runwire.Worker, name: str) -> None:
    """Add the greedy space's agents and tools to a worker. Each one's name starts with `name`."""

    @worker.agent(name=f"{name}-mute")
    async def mute(turn: runwire.Turn) -> None:
        pass

    @worker.agent(name=f"{name}-blocking")
    async def blocking(turn: runwire.Turn) -> None:
        time.sleep(float(turn.text))

    @worker.agent(name=f"{name}-reading")
    async def reading(turn: runwire.Turn) -> None:
        await turn.write(str(len(await turn.history())))

    @worker.agent(name=f"{name}-long")
    async def long(turn: runwire.Turn) -> None:
        for _ in range(LONG_ANSWER_S):
            await turn.write("And so on. ")
            await asyncio.sleep(1)

    @asynccontextmanager
    async def resource(_: runwire.RunInfo) -> AsyncIterator[bytes]:
        yield b"x" * RESOURCE_BYTES

    worker.agent(mute, name=f"{name}-warm", resource=resource)

    @worker.agent(name=f"{name}-calling")
    async def calling(turn: runwire.Turn) -> None:
        """Calls the tools that the message names, and answers with the number of errors."""
        results = await turn.call_tools(
            [runwire.ToolCall(f"{name}-{tool}", {}) for tool in turn.text.split()]
        )
        await turn.write(str(sum(result.is_error for result in results)))

    @worker.tool(name=f"{name}-rows")
    def rows() -> list[dict[str, Any]]:
        return [{"id": number, "name": "a small row", "price": 1.25} for number in range(ROWS)]

    @worker.tool(name=f"{name}-hang", timeout_s=1)
    def hang() -> None:
        time.sleep(HANG_S)
