"""Starts child processes that end with an `async with` block, and reads the line that says they are ready."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from runwire_protocol.errors import RunwireError

RUNWIRE = (sys.executable, "-m", "runwire_cli")
"""The command line that runs `runwire` with this interpreter, whether or not it is on the PATH."""


@asynccontextmanager
async def running(
    *command: object, end_with: signal.Signals | None = signal.SIGKILL, **options: Any
) -> AsyncIterator[Process]:
    """Run `command` for the length of the block. `options` are those of `asyncio.create_subprocess_exec`.

    At the end of the block the process gets the signal `end_with`, if any, its standard input is closed, and
    it is waited for. The default, SIGKILL, also ends a process that is paused.
    """
    process = await asyncio.create_subprocess_exec(*map(str, command), **options)
    try:
        yield process
    finally:
        if end_with:
            send_signal(process, end_with)
        if process.stdin:
            process.stdin.close()
        await process.communicate()  # `wait` would never return while a pipe is full of unread output


@asynccontextmanager
async def running_runwire(
    *arguments: object, **options: Any
) -> AsyncIterator[tuple[Process, dict[str, str]]]:
    """Run `runwire serve`, `gateway` or `worker` for the length of the block, which starts once it is ready.

    Gives the process and the `name=value` fields of its `ready` line, such as `url`.
    """
    async with running(*RUNWIRE, *arguments, stdout=PIPE, **options) as process:
        ready_line = await read_line(process, f"`runwire {arguments[0]}` did not start. It says why above.")
        yield process, dict(re.findall(r"(\w+)=(\S*)", ready_line))


async def read_line(process: Process, failure: str = "A child process ended early.") -> str:
    """Read a line of the process's standard output. If it has ended, raise with the message `failure`."""
    assert process.stdout
    line = await process.stdout.readline()
    if not line:
        raise RunwireError("internal", failure)
    return line.decode()


def send_signal(process: Process, number: signal.Signals) -> None:
    """Send a signal to the process, unless it has ended.

    `Process.send_signal` may reap a child that has just ended, and asyncio then reports the exit code 255.
    """
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)
