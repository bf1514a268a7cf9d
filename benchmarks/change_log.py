"""What the change log costs a broker, and how fast a consumer reads it, on each store."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from statistics import median

import runwire
from benchmarks.alone import AT_ONCE
from benchmarks.conversations.comparing import Pair, medians, timed
from benchmarks.conversations.long_runs import answer_to
from benchmarks.conversations.servers import STORES, Server, server
from benchmarks.conversations.table import by_store
from benchmarks.tables import Rows

TURNS_IN_A_RUN = 10
ENTRIES_OF_A_RUN = 1 + 4 * TURNS_IN_A_RUN
"""A run is created, and each turn logs its question, its usage, its answer and its end."""

SAMPLES = 15
READS = 5


async def turns_per_s(broker: Server) -> float:
    async def converse(client: runwire.Client) -> None:
        run = await client.create_run(agents=["billed"])
        for _ in range(TURNS_IN_A_RUN):
            await answer_to(run, "Hello")

    clients = [broker.client.space(f"customer-{number}") for number in range(AT_ONCE)]
    took_ms, _ = await timed(asyncio.gather(*map(converse, clients)))
    return 1000 * AT_ONCE * TURNS_IN_A_RUN / took_ms


async def entries_per_s(broker: Server, consumer: str) -> float:
    """Read the whole log as a new consumer that acknowledges each entry, until the last cursor is stored."""
    entries = SAMPLES * AT_ONCE * ENTRIES_OF_A_RUN
    ids, tokens = set(), 0
    began = time.perf_counter()
    async with aclosing(broker.client.admin.changes(consumer)) as changes:
        async for change in changes:
            ids.add(change.id)
            tokens += change.usage.output_tokens if change.usage else 0
            await change.ack()
            if len(ids) == entries:
                break
    took_s = time.perf_counter() - began
    assert tokens == SAMPLES * AT_ONCE * TURNS_IN_A_RUN
    return entries / took_s


async def measure_on(store: str) -> AsyncIterator[Pair]:
    async with server(store, "--log-days", 0) as off, server(store) as on:
        without_log, with_log = await medians(turns_per_s, (off, on), SAMPLES)
        assert not await off.number("SELECT count(*) FROM records WHERE owner = 'changes'")
        read = median([await entries_per_s(on, f"reader-{number}") for number in range(READS)])
    yield Pair("The log off, and on", f"Turns a second, in {AT_ONCE} spaces at once", without_log, with_log)
    written = with_log * ENTRIES_OF_A_RUN / TURNS_IN_A_RUN
    yield Pair("The broker writes, and a consumer reads", "Entries a second", written, read)


async def measure() -> Rows:
    return await by_store(STORES, [measure_on])
