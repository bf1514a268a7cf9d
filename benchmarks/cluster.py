"""One node and three on PostgreSQL, beside SQLite; and the costs by which a cluster is sized."""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import psycopg
from msgspec import Struct
from msgspec.structs import replace

import runwire
from benchmarks.alone import for_each, one_question, one_turn
from benchmarks.processes import QUIET, broker_process, cpu_s, family_cpu_s, memory_kib, runwire_process
from benchmarks.systems.runwire import Runwire
from benchmarks.trial import STORES, Figures, trial
from benchmarks.versus import Medians, alternate
from benchmarks.work import Work
from runwire.internal import node_url_of, request
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_protocol.commands import GetStatus

WORKS = {
    "firehose": Work(runs=100, deltas=10_000, burst=10, spaces=100),
    "paced": Work(runs=100, deltas=250, rate=50, spaces=100),
}
RUNS_PER_NODE = 33
RUNS = 5000
QUIET_S = 10


class Costs(Struct):
    node_us_per_turn: float
    postgres_us_per_turn: float
    stored_kib_per_run: float
    kib_per_live_run: float
    us_per_live_run_second: float
    us_to_take_over_a_run: float
    first_command_s: float


async def measure_growth() -> dict[str, Figures]:
    """The same load on each node, where `measure` has the same load on them all."""
    runs = {"One node": RUNS_PER_NODE, "Three nodes": 3 * RUNS_PER_NODE}
    works = {name: replace(WORKS["paced"], runs=count, spaces=count) for name, count in runs.items()}
    return await alternate(list(works), lambda name: trial(name, works[name]))


async def measure() -> Medians:
    return {title: await alternate(list(STORES), partial(trial, work=work)) for title, work in WORKS.items()}


async def rows_per_delta(nodes: int, work: Work) -> float:
    """Rows inserted or updated, less those of starting, which a trial with almost no deltas gives."""
    few, many = [await _rows_written(nodes, each) for each in (replace(work, deltas=work.burst), work)]
    return (many - few) / (work.runs * (work.deltas - work.burst))


async def _rows_written(nodes: int, work: Work) -> int:
    connected = "SELECT FROM pg_stat_activity WHERE application_name LIKE 'runwire-%'"
    written = "SELECT sum(n_tup_ins + n_tup_upd) FROM pg_stat_user_tables WHERE schemaname = 'runwire'"
    with LocalPostgres() as postgres:
        await trial("runwire", work, Runwire(nodes, postgres.url))
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            # A session reports its counts up to 10 s late, or when it ends.
            while connection.execute(connected).rowcount:
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.1)  # it leaves that list just before it reports
            return int(connection.execute(written).fetchall()[0][0])


async def takeover_s() -> float:
    """From `kill -9` of one of three nodes until a view of its answer has text from another."""
    async with AsyncExitStack() as stack:
        store = stack.enter_context(LocalPostgres()).url
        starts = [runwire_process("serve", "--store", store, *QUIET) for _ in range(3)]
        nodes = {url: node for node, url in [await stack.enter_async_context(start) for start in starts]}
        urls = ",".join(nodes)
        await stack.enter_async_context(runwire_process("worker", "benchmarks.agents:worker", "--url", urls))
        client = await stack.enter_async_context(runwire.connect(urls))
        run = await client.create_run(agents=["endless"])
        view = await stack.enter_async_context(run.watch())
        await run.send("Go")
        before = await view.until(lambda state: len(state.messages) == 2)
        nodes[node_url_of(client)].kill()
        began = time.perf_counter()
        moved = await view.until(lambda state: state.position.epoch != before.position.epoch)
        after = await view.until(lambda state: state.messages != moved.messages)
        assert after.turns == before.turns, "the turn began again"
        return time.perf_counter() - began


async def costs() -> Costs:
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(LocalPostgres())
        start = partial(broker_process, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        node, url = await stack.enter_async_context(start("--store", postgres.url))
        await stack.enter_async_context(runwire_process("worker", "benchmarks.agents:worker", "--url", url))
        client = await stack.enter_async_context(runwire.connect(url))

        def space(id: int) -> runwire.Client:
            return client.space(f"user-{id}")

        empty_kib = memory_kib(node)
        await for_each(RUNS, lambda id: one_question(space(id), "live"))
        live_kib, before = memory_kib(node) - empty_kib, cpu_s(node)
        await asyncio.sleep(QUIET_S)
        quiet_s = cpu_s(node) - before

        node.terminate()
        await node.wait()
        node, _ = await stack.enter_async_context(start("--store", postgres.url, "--listen", url))
        await space(RUNS - 1).run("live").add_context("Back")
        first_s = _node_age_s(postgres.url)
        while (await request(client, GetStatus())).load.runs < RUNS:
            await asyncio.sleep(0.1)
        recovery_s = _node_age_s(postgres.url)

        sizes, before, theirs = _stored_kib(postgres.url), cpu_s(node), family_cpu_s(postgres.pid)
        await for_each(RUNS, lambda id: one_turn(space(id), "done"))
        return Costs(
            1e6 * (cpu_s(node) - before) / RUNS,
            1e6 * (family_cpu_s(postgres.pid) - theirs) / RUNS,
            (_stored_kib(postgres.url) - sizes) / RUNS,
            live_kib / RUNS,
            1e6 * quiet_s / QUIET_S / RUNS,
            1e6 * recovery_s / RUNS,
            first_s,
        )


def _node_age_s(database: str) -> float:
    """Since its first connection."""
    with psycopg.connect(database) as connection:
        query = "SELECT min(backend_start) FROM pg_stat_activity WHERE application_name LIKE 'runwire-%'"
        return time.time() - connection.execute(query).fetchall()[0][0].timestamp()


def _stored_kib(database: str) -> float:
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute("VACUUM FULL runwire.records")
        return connection.execute("SELECT pg_total_relation_size('runwire.records')").fetchall()[0][0] / 1024
