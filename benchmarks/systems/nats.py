"""NATS JetStream on files: a subject for each run, pipelined publishes, and ordered consumers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import nats
from nats.aio.msg import Msg

from benchmarks.processes import peer_process
from benchmarks.systems import Job, Source
from benchmarks.work import Screen, Work

UNACKNOWLEDGED = 4000
"""The client library's own window for asynchronous publishes."""


class Nats:
    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[str]:
        where = ("-a", "127.0.0.1", "-p", "{port}", "-sd", folder)
        async with peer_process("nats-server", "-js", *where) as (_, port):
            yield f"nats://127.0.0.1:{port}"

    async def prepare(self, address: str, work: Work) -> None:
        async with await nats.connect(address) as client:
            await client.jetstream().add_stream(name="runs", subjects=["run.*"], storage="file")

    @asynccontextmanager
    async def producer(self, address: str, work: Work, source: Source) -> AsyncIterator[Job]:
        """It counts acknowledgements on one inbox, which is faster than the library's future for each."""
        unacknowledged, room = 0, asyncio.Event()

        async def acknowledged(_: Msg) -> None:
            nonlocal unacknowledged
            unacknowledged -= 1
            if unacknowledged == UNACKNOWLEDGED // 2:
                room.set()

        async def write(run: int) -> None:
            nonlocal unacknowledged
            async for delta in source(run):
                if unacknowledged >= UNACKNOWLEDGED:
                    room.clear()
                    await room.wait()
                unacknowledged += 1
                await client.publish(f"run.{run}", delta.encode(), reply="acks")

        async with await nats.connect(address) as client:
            await client.subscribe("acks", cb=acknowledged)
            yield lambda: asyncio.gather(*map(write, range(work.runs)))

    @asynccontextmanager
    async def viewer(self, address: str, work: Work, screen: Screen) -> AsyncIterator[Job]:
        async def show(message: Msg) -> None:
            screen.show(int(message.subject[4:]), message.data.decode())

        async def subscribe() -> None:
            await client.jetstream().subscribe("run.*", stream="runs", cb=show, ordered_consumer=True)

        async def watch() -> None:
            if work.late:
                await subscribe()
            await screen.full.wait()

        async with await nats.connect(address) as client:
            if not work.late:
                await subscribe()
            yield watch
