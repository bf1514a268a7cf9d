"""Starts the brokers, workers and peers that a benchmark measures, and reads their CPU time and memory."""

import asyncio
import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from runwire_cli.harness.processes import running, running_runwire

QUIET = ("--listen", "tcp://127.0.0.1:0", "--http", "", "--log-level", "warning")
START_S = 60


def started(*command: object) -> AbstractAsyncContextManager[Process]:
    """Run a command for the length of a block, with pipes to its standard input and output."""
    return running(*command, stdin=PIPE, stdout=PIPE)


@asynccontextmanager
async def runwire_process(*arguments: object) -> AsyncIterator[tuple[Process, str]]:
    """Run the `runwire` command until it is ready, and give it with the address that it printed."""
    async with running_runwire(*arguments, stdin=DEVNULL) as (process, fields):
        yield process, fields["url"]


def broker_process(folder: Path, *flags: object) -> AbstractAsyncContextManager[tuple[Process, str]]:
    return runwire_process("serve", "--data", folder, *QUIET, *flags)


@asynccontextmanager
async def peer_process(
    program: str | Path, *arguments: object, **options: Any
) -> AsyncIterator[tuple[Process, int]]:
    """Run a server on a free port, which stands as `{port}` in its arguments, and give it with the port."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        sys.exit(f"{program} is not installed. Debian and conda-forge each have a package of that name.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    filled = (str(argument).format(port=port) for argument in arguments)
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        async with running(path, *filled, stdin=DEVNULL, stdout=log, stderr=log, **options) as process:
            try:
                deadline = time.monotonic() + START_S
                while not await _is_open(port):
                    if process.returncode is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise RuntimeError(f"{program} did not start. It said: {log.read()[-2000:]}")
                    await asyncio.sleep(0.02)
                yield process, port
            finally:
                for child in _children(process.pid):  # the server, if the program only launches it
                    with suppress(ProcessLookupError):
                        os.kill(child, signal.SIGKILL)


async def _is_open(port: int) -> bool:
    with suppress(OSError):
        (await asyncio.open_connection("127.0.0.1", port))[1].close()
        return True
    return False


def memory_kib(process: Process | None = None, field: str = "VmRSS") -> int:
    """The memory of a process, by default this one."""
    status = Path(f"/proc/{process.pid if process else 'self'}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0])


@asynccontextmanager
async def served(*flags: object, workers: int = 0) -> AsyncIterator[tuple[Process, str]]:
    """A broker in a temporary folder, with workers that offer `benchmarks.agents`."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker, url = await stack.enter_async_context(broker_process(folder, *flags))
        for _ in range(workers):
            await stack.enter_async_context(
                runwire_process("worker", "benchmarks.agents:worker", "--url", url)
            )
        yield broker, url


def cpu_s(process: Process) -> float:
    return family_cpu_s(process.pid)


def family_cpu_s(pid: int) -> float:
    """The user and system time of a process and of all below it, living or ended."""
    try:
        # This is the id that clock_getcpuclockid(3) gives. /proc counts only in ticks of 10 ms.
        own_s = time.clock_gettime(~pid << 3 | 2)
        ended_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    except OSError:  # it has just ended
        return 0
    ended_s = sum(map(int, ended_ticks)) / os.sysconf("SC_CLK_TCK")
    return own_s + ended_s + sum(map(family_cpu_s, _children(pid)))


def _children(pid: int) -> list[int]:
    children: list[int] = []
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has just ended
            children += map(int, file.read_text().split())
    return children
