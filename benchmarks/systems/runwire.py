"""runwire, through its public API and with default settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

import runwire
from benchmarks.processes import broker_process
from benchmarks.systems import Job, Source
from benchmarks.work import Screen, Work
from runwire.internal import node_url_of
from runwire_cli.harness.local_postgres import LocalPostgres


def _spaces(client: runwire.Client, work: Work) -> list[tuple[int, runwire.Client]]:
    """Each run, with its space."""
    spaces = [client, *(client.space(f"user-{number}") for number in range(1, work.spaces))]
    return [(run, spaces[run % work.spaces]) for run in range(work.runs)]


class Runwire:
    """One broker on SQLite, or `nodes` on `database`, which is by default a new PostgreSQL."""

    def __init__(self, nodes: int = 0, database: str | None = None) -> None:
        self._nodes, self._database = nodes, database

    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[str]:
        async with AsyncExitStack() as stack:
            flags = (
                ("--store", self._database or stack.enter_context(LocalPostgres()).url) if self._nodes else ()
            )
            brokers = [broker_process(folder, *flags) for _ in range(self._nodes or 1)]
            yield ",".join([(await stack.enter_async_context(broker))[1] for broker in brokers])

    async def prepare(self, address: str, work: Work) -> None:
        async with runwire.connect(address) as client:
            spaces = _spaces(client, work)
            await asyncio.gather(*(space.create_run(run, agents=["model"]) for run, space in spaces))
            used = {node_url_of(space) for _, space in spaces}
            assert len(used) == (self._nodes or 1), "a node has no run"

    def producer(self, address: str, work: Work, source: Source) -> AbstractAsyncContextManager[Job]:
        return (self._many_answers if work.answer_words else self._one_answer)(address, work, source)

    @asynccontextmanager
    async def _one_answer(self, address: str, work: Work, source: Source) -> AsyncIterator[Job]:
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
            await asyncio.gather(*(space.run(run).send("Go") for run, space in _spaces(client, work)))
        await all_running.wait()
        yield produce
        serving.cancel()

    @asynccontextmanager
    async def _many_answers(self, address: str, work: Work, source: Source) -> AsyncIterator[Job]:
        """The first turns are running before the clock starts. As each ends, its run starts the next."""
        worker = runwire.Worker(slots=work.runs)
        all_running, go = asyncio.Barrier(work.runs + 1), asyncio.Event()
        streams = [source(run) for run in range(work.runs)]

        @worker.agent
        async def model(turn: runwire.Turn) -> None:
            if not go.is_set():
                await all_running.wait()
                await go.wait()
            stream = streams[int(turn.run_id)]
            for _ in range(int(turn.text)):
                await turn.write(await anext(stream))

        async def converse(run: int, space: runwire.Client) -> None:
            for length in work.answer_lengths(run):
                await (await space.run(run).send(str(length))).result()

        async def produce() -> None:
            go.set()
            await conversations

        serving = asyncio.create_task(worker.serve(address))
        async with runwire.connect(address) as client:
            conversations = asyncio.gather(*(converse(*each) for each in _spaces(client, work)))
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
            runs = [space.run(run) for run, space in _spaces(client, work)]
            if not work.late:
                await watch()
            yield watch_to_the_end
