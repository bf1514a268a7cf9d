"""One trial: a server, one producer process and two viewer processes that each follow every run."""

import asyncio
import os
import sys
import tempfile
import time
from asyncio.subprocess import Process
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec

from benchmarks.processes import cpu_s, family_cpu_s, started
from benchmarks.systems import System
from benchmarks.systems.nats import Nats
from benchmarks.systems.redis import Redis
from benchmarks.systems.runwire import Runwire
from benchmarks.work import Model, Screen, Work, fingerprint, latencies_ms
from runwire_cli.harness.processes import read_line

SYSTEMS: dict[str, System] = {
    "runwire": Runwire(),
    "Redis, plain": Redis(joined=False, appendfsync="everysec"),
    "Redis, joined": Redis(joined=True, appendfsync="everysec"),
    "Redis, synced": Redis(joined=True, appendfsync="always"),
    "NATS": Nats(),
}
STORES: dict[str, System] = {"SQLite": Runwire(), "One node": Runwire(1), "Three nodes": Runwire(3)}
LONGEST_S = 300
SETTLE_S = 0.5


class Report(msgspec.Struct):
    began: float
    ended: float
    fingerprint: str
    cpu_s: float
    p50_ms: float = 0
    p99_ms: float = 0


class Figures(msgspec.Struct):
    seconds: float
    deltas_per_s: float
    p50_ms: float
    p99_ms: float
    servers_us: float
    """CPU time for each delta."""
    clients_us: float


async def trial(name: str, work: Work, system: System | None = None) -> Figures:
    """The figures are those of the slower viewer. It raises unless each got the text as written.

    `system` starts the servers, in place of the system that has this name.
    """
    system = system or (SYSTEMS | STORES)[name]
    async with asyncio.timeout(LONGEST_S), AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = await stack.enter_async_context(system.serve(folder))
        await system.prepare(address, work)
        command = (
            sys.executable,
            "-m",
            "benchmarks.trial",
            name,
            address,
            msgspec.json.encode(work).decode(),
        )
        roles = ("producer", "viewer", "viewer")
        producer, *viewers = [await stack.enter_async_context(started(*command, role)) for role in roles]
        await asyncio.gather(*map(read_line, (producer, *viewers)))
        await asyncio.sleep(SETTLE_S)
        before = _servers_cpu_s(producer, *viewers)
        if work.late:
            written = await _go(producer)
            await asyncio.sleep(SETTLE_S)
            seen = [await _go(viewer) for viewer in viewers]
        else:
            *seen, written = await asyncio.gather(*map(_go, (*viewers, producer)))
        servers_s = _servers_cpu_s(producer, *viewers) - before
    if any(report.fingerprint != written.fingerprint for report in seen):
        raise AssertionError(f"A viewer of {name} did not get exactly what was written")
    seconds = max(report.ended - (report if work.late else written).began for report in seen)
    p50_ms, p99_ms = max(report.p50_ms for report in seen), max(report.p99_ms for report in seen)
    deltas, clients_s = work.runs * work.deltas, sum(report.cpu_s for report in (written, *seen))
    costs_us = (1e6 * spent_s / deltas for spent_s in (servers_s, clients_s))
    return Figures(seconds, deltas / seconds, p50_ms, p99_ms, *costs_us)


def _servers_cpu_s(*clients: Process) -> float:
    return family_cpu_s(os.getpid()) - time.process_time() - sum(map(cpu_s, clients))


async def _go(process: Process) -> Report:
    assert process.stdin
    process.stdin.write(b"go\n")
    return msgspec.json.decode(await read_line(process), type=Report)


async def _play(name: str, address: str, work: Work, role: str) -> None:
    system, model, screen = (SYSTEMS | STORES)[name], Model(work), Screen(work)
    producing = role == "producer"
    part = system.producer(address, work, model.stream) if producing else system.viewer(address, work, screen)
    async with part as job:
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        began, spent_s = time.monotonic(), time.process_time()
        await job()
        ended, spent_s = time.monotonic(), time.process_time() - spent_s
        await asyncio.sleep(SETTLE_S)  # working out the report must not slow a process that is still at it
        report = Report(began, ended, fingerprint(model.written if producing else screen.texts), spent_s)
        if latencies := latencies_ms(screen.arrivals, work.delta_chars):
            report.p50_ms, report.p99_ms = (latencies[len(latencies) * p // 100] for p in (50, 99))
        print(msgspec.json.encode(report).decode(), flush=True)
        await asyncio.to_thread(sys.stdin.readline)


if __name__ == "__main__":
    asyncio.run(_play(sys.argv[1], sys.argv[2], msgspec.json.decode(sys.argv[3], type=Work), sys.argv[4]))
