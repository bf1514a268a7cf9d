"""Spaces take turns at long reads."""

import asyncio
from contextlib import AsyncExitStack

from runwire_actors.services import long_reads


async def test_one_space_s_many_reads_leave_room_for_another_s():
    reads, reading = long_reads.LongReads(None), []

    async def read(space):
        async with reads.permit(space):
            reading.append(space)
            await asyncio.Event().wait()

    async with AsyncExitStack() as stack:
        for space in [*["greedy"] * 100, "quiet"]:
            stack.callback(asyncio.create_task(read(space)).cancel)
        await asyncio.sleep(0)
        assert reading == [*["greedy"] * long_reads.AT_ONCE_IN_A_SPACE, "quiet"]
