"""One trial: a backend, one producer process, and one process that holds every viewer."""

import asyncio
import gc
import sys
import tempfile
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.gateway.audience import END, record
from benchmarks.gateway.backends import BACKENDS, ROUTES
from benchmarks.processes import cpu_s, memory_kib, started
from benchmarks.trial import SETTLE_S
from benchmarks.versus import alternate
from benchmarks.work import Model, Work, fingerprint, latencies_ms
from runwire_cli.harness.processes import read_line

LONGEST_S = 60
CONTENDERS = BACKENDS | ROUTES


class Crowd(msgspec.Struct, frozen=True):
    viewers: int
    work: Work


CROWDS = [Crowd(1000, Work(runs=100, deltas=150, rate=50)), Crowd(200, Work(runs=20, deltas=150, rate=50))]
FLAT_OUT = Crowd(100, Work(runs=20, deltas=3000))


class Seen(msgspec.Struct):
    fingerprint: str
    frames: int
    p50_ms: float
    p99_ms: float


class Figures(msgspec.Struct):
    """A delivery is one delta at one viewer, and the CPU times are for one."""

    p50_ms: float
    p99_ms: float
    deliveries_per_s: float
    per_frame: float
    asgi_us: float
    servers_us: float
    viewers_us: float
    cores: float
    connection_kib: float


async def measure() -> dict[Crowd, dict[str, Figures]]:
    return {crowd: await alternate(list(BACKENDS), partial(trial, crowd=crowd)) for crowd in CROWDS}


async def measure_routes() -> dict[str, Figures]:
    return await alternate(list(ROUTES), partial(trial, crowd=FLAT_OUT))


async def trial(name: str, crowd: Crowd) -> Figures:
    """It raises unless every viewer got its run's text as written."""
    backend = CONTENDERS[name]
    command = (sys.executable, "-m", "benchmarks.gateway.trial", name, msgspec.json.encode(crowd).decode())
    async with asyncio.timeout(LONGEST_S), AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker, address, asgi, url = await stack.enter_async_context(backend.serve(folder))
        await backend.system.prepare(address, crowd.work)
        producer = await stack.enter_async_context(started(*command, "producer", address))
        audience = await stack.enter_async_context(started(*command, "audience", url))
        await asyncio.gather(read_line(producer), read_line(audience))
        empty_kib = memory_kib(asgi)
        await _next(audience)
        await asyncio.sleep(SETTLE_S)

        processes = (asgi, broker, producer, audience)
        began, before = time.monotonic(), [*map(cpu_s, processes)]
        await asyncio.gather(_next(producer), read_line(audience))
        seconds = time.monotonic() - began
        spent_s = [cpu_s(process) - earlier for process, earlier in zip(processes, before, strict=True)]
        grown_kib = memory_kib(asgi) - empty_kib

        written, seen = await _next(producer), msgspec.json.decode(await _next(audience), type=Seen)
    if seen.fingerprint != written.strip():
        raise AssertionError(f"A viewer of {name} did not get exactly what was written")
    deliveries = crowd.viewers * crowd.work.deltas
    asgi_us, broker_us, producer_us, viewers_us = (1e6 * each / deliveries for each in spent_s)
    return Figures(
        p50_ms=seen.p50_ms,
        p99_ms=seen.p99_ms,
        deliveries_per_s=deliveries / seconds,
        per_frame=deliveries / seen.frames,
        asgi_us=asgi_us,
        servers_us=asgi_us + broker_us + producer_us,
        viewers_us=viewers_us,
        cores=sum(spent_s) / seconds,
        connection_kib=grown_kib / crowd.viewers,
    )


async def _next(process: Process) -> str:
    """Have a process take its next step, and give what it says then."""
    assert process.stdin
    process.stdin.write(b"\n")
    return await read_line(process)


def _pause(saying: str) -> None:
    print(saying, flush=True)
    input()


async def _produce(name: str, crowd: Crowd, address: str) -> None:
    work, model = crowd.work, Model(crowd.work)

    async def source(run: int) -> AsyncIterator[str]:
        left = work.deltas
        async for delta in model.stream(run):
            left -= 1
            yield delta if left else delta + END

    async with CONTENDERS[name].system.producer(address, work, source) as job:
        await asyncio.to_thread(_pause, "ready")
        await job()
        await asyncio.to_thread(_pause, "written")
        owed = (model.written[viewer % work.runs] for viewer in range(crowd.viewers))
        await asyncio.to_thread(_pause, fingerprint(owed))


def _watch(name: str, crowd: Crowd, url: str) -> None:
    gc.disable()  # a collection here would count as the backend's latency
    _pause("ready")
    viewers = [CONTENDERS[name].join(url, viewer % crowd.work.runs) for viewer in range(crowd.viewers)]
    print("joined", flush=True)
    record(viewers)
    _pause("full")
    arrivals = [list(viewer.replay()) for viewer in viewers]
    latencies = latencies_ms(frame for frames in arrivals for frame in frames)
    p50_ms, p99_ms = (latencies[len(latencies) * p // 100] for p in (50, 99))
    texts = ((text for _, text in frames) for frames in arrivals)
    _pause(msgspec.json.encode(Seen(fingerprint(texts), sum(map(len, arrivals)), p50_ms, p99_ms)).decode())


if __name__ == "__main__":
    name, crowd, role, address = sys.argv[1:]
    if role == "producer":
        asyncio.run(_produce(name, msgspec.json.decode(crowd, type=Crowd), address))
    else:
        _watch(name, msgspec.json.decode(crowd, type=Crowd), address)
