"""One root with many sub-agents, on two workers, beside another space that only sends."""

import asyncio
import time
from collections.abc import Awaitable

import msgspec

import runwire
from benchmarks.processes import served
from benchmarks.tables import p99
from runwire_protocol.limits import Limits


class Figures(msgspec.Struct):
    seconds: float
    snapshot_kib: float
    stop_s: float
    quiet_p99_ms: float
    beside_p99_ms: float


async def send_p99_ms(run: runwire.Run, meanwhile: Awaitable[object]) -> float:
    """From `send` to its acknowledgement, every 20 ms while something else goes on."""
    task, took = asyncio.ensure_future(meanwhile), []
    while not task.done():
        began = time.perf_counter()
        await run.send("Hello")
        took.append(1000 * (time.perf_counter() - began))
        await asyncio.sleep(0.02)
    task.result()
    return p99(took)


async def nothing_is_left(client: runwire.Client, runs: int) -> None:
    rows = await client.list_runs(limit=10_000)
    rows += await client.list_runs(cursor=rows[-1].cursor, limit=10_000)
    assert len(rows) == runs, "a sub-agent is missing"
    assert {(row.activity, row.pending_count) for row in rows} == {("idle", 0)}, "something is unfinished"


async def measure(size: int) -> Figures:
    async with served(workers=2) as (_, url), runwire.connect(url, timeout_s=60) as client:
        other = await client.space("other").create_run(agents=["brief"])
        quiet_p99_ms = await send_p99_ms(other, asyncio.sleep(3))
        run = await client.create_run("tree", agents=["root"])
        began = time.perf_counter()
        answer = asyncio.ensure_future((await run.send(f"{size} researcher")).result())
        beside_p99_ms = await send_p99_ms(other, answer)
        seconds = time.perf_counter() - began
        assert answer.result()[0].text.split() == list(map(str, range(size))), "an outcome is wrong"
        await nothing_is_left(client, size + 1)

        client = client.space("stopped")
        run = await client.create_run("tree", agents=["root"])
        async with run.watch() as view:
            await run.send(f"{size} endless")
            await view.until(lambda state: len(state.children) == size)
        snapshot = len(msgspec.msgpack.encode(await run.state()))  # at its largest: every child is live
        assert snapshot <= Limits().snapshot_bytes, "the snapshot is too large"
        await run.why()  # it returns once every child has been heard from
        began = time.perf_counter()
        await run.stop()
        stop_s = time.perf_counter() - began
        await nothing_is_left(client, size + 1)
    return Figures(seconds, snapshot / 1024, stop_s, quiet_p99_ms, beside_p99_ms)
