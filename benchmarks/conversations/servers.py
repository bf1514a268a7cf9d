"""A broker in its own process on a new store of either kind, and a look into that store."""

import asyncio
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

import psycopg

import runwire
from benchmarks.processes import broker_process, runwire_process
from runwire.internal import request
from runwire_actors.records import keys
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_protocol.commands import GetStatus

STORES = ("SQLite", "PostgreSQL")
POLL_S = 0.05
LONGEST_WAIT_S = 300


class Server:
    def __init__(
        self, url: str, client: runwire.Client, database: sqlite3.Connection | psycopg.Connection
    ) -> None:
        self.url, self.client, self._database = url, client, database

    async def number(self, query: str) -> int:
        """The result of a query that both stores understand."""
        rows = await asyncio.to_thread(lambda: self._database.execute(query).fetchall())
        return int(rows[0][0] or 0)

    async def indexed(self) -> int:
        """How many titles and messages the search index has."""
        return await self.number("SELECT count(*) FROM texts")

    async def finish_long_work(self) -> None:
        """Wait for what commands have left to be done in the default space, such as indexing."""
        owners = f"'{keys.LONG_WORK}', '{keys.UNINDEXED}'"
        marks = f"SELECT count(*) FROM records WHERE space = 'default' AND owner IN ({owners})"
        async with asyncio.timeout(LONGEST_WAIT_S):
            while await self.number(marks):
                await asyncio.sleep(POLL_S)

    async def fall_asleep(self) -> None:
        """Wait until the broker has no run in memory."""
        async with asyncio.timeout(LONGEST_WAIT_S):
            while (await request(self.client, GetStatus())).load.runs:
                await asyncio.sleep(POLL_S)


@asynccontextmanager
async def server(store: str, *flags: object, worker: bool = True) -> AsyncIterator[Server]:
    """The worker offers `benchmarks.agents`."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(LocalPostgres()).url if store == "PostgreSQL" else ""
        _, url = await stack.enter_async_context(broker_process(folder, "--store", postgres, *flags))
        if worker:
            await stack.enter_async_context(
                runwire_process("worker", "benchmarks.agents:worker", "--url", url)
            )
        client = await stack.enter_async_context(runwire.connect(url, timeout_s=LONGEST_WAIT_S))
        database = (
            psycopg.connect(postgres, autocommit=True, options="-c search_path=runwire")
            if postgres
            else sqlite3.connect(f"file:{folder}/runwire.db?mode=ro", uri=True, check_same_thread=False)
        )
        yield Server(url, client, stack.enter_context(closing(database)))
