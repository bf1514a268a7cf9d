"""runwire, through its public API and with default settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import runwire
from benchmarks.processes import broker_process
from benchmarks.systems import Job, Source
from benchmarks.work import Screen, Work


class Runwire:
    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[str]:
        async with broker_process(folder) as (_, url):
            yield url

    async def prepare(self, address: str, work: Work) -> None:
        async with runwire.connect(address) as client:
            await asyncio.gather(*(client.create_run(run, agents=["model"]) for run in range(work.runs)))

    @asynccontextmanager
    async def producer(self, address: str, work: Work, source: Source) -> AsyncIterator[Job]:
        """Every turn is running before the clock starts and after it stops, as the peers' streams are."""
        worker = runwire.Worker(slots=work.runs)
        all_running, go = asyncio.Barrier(work.runs + 1), asyncio.Event()

        @worker.agent
        async def model(turn: runwire.Turn) -> None:
            await all_running.wait()
            await go.wait()
            async for delta in source(int(turn.run_id)):
                await turn.write(delta)
            await all_running.wait()
            await asyncio.Event().wait()

        async def produce() -> None:
            go.set()
            await all_running.wait()

        serving = asyncio.create_task(worker.serve(address))
        async with runwire.connect(address) as client:
            await asyncio.gather(*(client.run(run).send("Go") for run in range(work.runs)))
        await all_running.wait()
        yield produce
        serving.cancel()

    @asynccontextmanager
    async def viewer(self, address: str, work: Work, screen: Screen) -> AsyncIterator[Job]:
        async def follow(run: int, view: runwire.View[runwire.RunState]) -> None:
            shown = 0
            async for event in view:
                if type(event) is runwire.TextAppended:
                    text = event.text
                elif type(event) is runwire.Resynced:
                    text = "".join(m.text for m in event.state.messages if m.role == "assistant")[shown:]
                else:
                    continue
                shown += len(text)
                screen.show(run, text)

        async def watch() -> None:
            views = await asyncio.gather(*(stack.enter_async_context(run.watch()) for run in runs))
            following.extend(asyncio.create_task(follow(*each)) for each in enumerate(views))

        async def watch_to_the_end() -> None:
            if not following:
                await watch()
            await screen.full.wait()

        following: list[asyncio.Task[None]] = []
        async with runwire.connect(address) as client, AsyncExitStack() as stack:
            runs = [client.run(run) for run in range(work.runs)]
            if not work.late:
                await watch()
            yield watch_to_the_end
