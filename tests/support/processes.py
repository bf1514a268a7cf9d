"""A real broker and real workers, each in a process of its own, for tests that kill or freeze them.

async with BrokerProcess(tmp_path, lease_s=1) as broker, WorkerProcess("a.module:worker", broker.url):
    await broker.kill()
    await broker.start()
"""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from contextlib import AsyncExitStack
from pathlib import Path

from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.processes import running, send_signal

ROOT = Path(__file__).parents[2]


async def run_to_end(*command, typed=None, **options):
    """Run a command, with `typed` as its input, and return its exit code, its output and its errors as text.

    With `stderr=STDOUT` the errors are in the output. If the test is cancelled, the command is killed.
    """
    pipes = {"stdin": None if typed is None else PIPE, "stdout": PIPE, "stderr": PIPE}
    async with running(*command, **pipes | options) as process:
        out, err = await process.communicate(None if typed is None else typed.encode())
    return process.returncode, (out or b"").decode(), (err or b"").decode()


class Process:
    """Python, run with `arguments` from the repository's root until the `async with` ends."""

    def __init__(self, *arguments, env=None):
        self.arguments = arguments
        self.wrapper = ()
        """A command that Python is run with."""
        self.log = ""
        """All that it has written to either stream, over all of its lives."""
        self._env = {**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})}
        self._process = None
        self._life = AsyncExitStack()
        self._wrote = asyncio.Event()

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            await self.kill()
            raise
        return self

    async def __aexit__(self, *_):
        await self.kill()
        print(self.log)  # pytest shows it if the test has failed

    @property
    def pid(self):
        return self._process.pid

    async def start(self):
        """Start it, or start it again, and return the line in which it says that it is ready."""
        process = running(
            *(*self.wrapper, sys.executable, *self.arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=ROOT,
            env=self._env,
            limit=2**24,
        )
        self._process = await self._life.enter_async_context(process)
        self._born_at = len(self.log)
        self._reader = asyncio.create_task(self._read())
        return await self._line(lambda line: line.startswith("ready"))

    async def logged(self, text):
        """Wait for a line of this life's output that contains `text`, and return it."""
        return await self._line(lambda line: text in line)

    async def kill(self):
        if self._process:
            await self._end(signal.SIGKILL)

    async def terminate(self):
        """Send SIGTERM, which drains a worker, and return the exit code."""
        return await self._end(signal.SIGTERM)

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)

    async def _end(self, number):
        send_signal(self._process, number)
        await self._reader
        code = await self._process.wait()
        await self._life.aclose()
        return code

    async def _read(self):
        async for line in self._process.stdout:
            self.log += line.decode(errors="replace")
            self._wrote.set()
        self._wrote.set()

    async def _line(self, wanted):
        while not (line := next(filter(wanted, self.log[self._born_at :].splitlines()), None)):
            assert not self._reader.done(), f"the process has ended:\n{self.log}"
            self._wrote.clear()
            await self._wrote.wait()
        return line


class BrokerProcess(Process):
    """`runwire serve` on the folder `data`. `start` after `kill` brings it back at the same address."""

    def __init__(self, data, *, program="runwire_cli", **settings):
        self._reserved = [reserve_port() for _ in range(3)]
        listen, events, http = (f"127.0.0.1:{each.getsockname()[1]}" for each in self._reserved)
        self.url, self.events, self.http_url = f"tcp://{listen}", f"tcp://{events}", f"http://{http}"
        settings = {"data": data, "listen": self.url, "events": self.events, "http": http, **settings}
        flags = [
            f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
            for name, value in settings.items()
        ]
        super().__init__("-m", program, "serve", *flags)

    async def __aexit__(self, *_):
        await super().__aexit__()
        for each in self._reserved:
            each.close()

    async def restart(self):
        await self.kill()
        await self.start()


class WorkerProcess(Process):
    """`runwire worker MODULE:NAME`. The module is found from the repository's root."""

    def __init__(self, target, url, *flags, env=None):
        super().__init__("-m", "runwire_cli", "worker", target, "--url", url, *flags, env=env)
