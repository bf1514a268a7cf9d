"""Redis streams: a stream for each run, one pipeline for all of them, and one XREAD that follows them all."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from redis.asyncio import Redis as Client

from benchmarks.processes import peer_process
from benchmarks.systems import Job, Source
from benchmarks.work import Screen, Work


@dataclass
class Redis:
    joined: bool
    """Whether a run's waiting deltas go in one entry."""
    appendfsync: str

    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[str]:
        where = ("--bind", "127.0.0.1", "--port", "{port}", "--dir", folder)
        durability = ("--appendonly", "yes", "--appendfsync", self.appendfsync, "--save", "")
        async with peer_process("redis-server", *where, *durability) as (_, port):
            yield f"redis://127.0.0.1:{port}"

    async def prepare(self, address: str, work: Work) -> None:
        pass

    def command(self, run: int, text: str) -> tuple[object, ...]:
        return "XADD", run, "*", "t", text

    @asynccontextmanager
    async def producer(self, address: str, work: Work, source: Source) -> AsyncIterator[Job]:
        waiting: dict[int, list[str]] = {}
        more = asyncio.Event()

        async def write(run: int) -> None:
            async for delta in source(run):
                waiting.setdefault(run, []).append(delta)
                more.set()

        async def flush() -> None:
            """What piles up while one pipeline is in flight goes in the next."""
            nonlocal waiting
            unsent = work.runs * work.deltas
            while unsent:
                await more.wait()
                more.clear()
                batch, waiting = waiting, {}
                pipeline = client.pipeline(transaction=False)
                for run, deltas in batch.items():
                    unsent -= len(deltas)
                    for text in ["".join(deltas)] if self.joined else deltas:
                        pipeline.execute_command(*self.command(run, text))
                await pipeline.execute()

        async with Client.from_url(address, socket_timeout=None) as client:
            await client.ping()
            yield lambda: asyncio.gather(flush(), *map(write, range(work.runs)))

    @asynccontextmanager
    async def viewer(self, address: str, work: Work, screen: Screen) -> AsyncIterator[Job]:
        async def watch() -> None:
            last = {str(run): "0" for run in range(work.runs)}
            while not screen.full.is_set():
                for run, entries in await client.xread(last, block=0):
                    last[run] = entries[-1][0]
                    for _, fields in entries:
                        screen.show(int(run), fields["t"])

        async with Client.from_url(address, decode_responses=True, socket_timeout=None) as client:
            await client.ping()
            yield watch
