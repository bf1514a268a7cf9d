import asyncio
import os
import signal
from contextlib import AsyncExitStack

import pytest

from runwire_cli.harness.processes import RUNWIRE, running, send_signal
from runwire_protocol.content.parts import Part
from tests.support.ui_fixtures import played, run, stage  # noqa: F401


class Command:
    """A `runwire` process, with its two streams kept apart."""

    def __init__(self, process):
        self.process, self.out, self.err = process, "", ""
        self._wrote = asyncio.Event()
        self._reading = asyncio.gather(self._read("out"), self._read("err"))

    async def _read(self, stream):
        data = b""
        while more := await getattr(self.process, f"std{stream}").read(2**16):
            data += more
            setattr(self, stream, data.decode(errors="replace"))
            self._wrote.set()
        self._wrote.set()

    async def prints(self, text, stream="out"):
        while text not in getattr(self, stream):
            assert not getattr(self.process, f"std{stream}").at_eof(), (self.out, self.err)
            self._wrote.clear()
            await self._wrote.wait()

    async def ends(self):
        await self._reading
        return await self.process.wait(), self.out, self.err


@pytest.fixture
async def start(tmp_path):
    """`await start("ls")` starts the command in an empty folder, with only the given RUNWIRE_ variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RUNWIRE_")}

    async def end(command):
        send_signal(command.process, signal.SIGKILL)
        print(await command.ends())  # pytest shows it if the test has failed

    async def start(*arguments, **variables):
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        process = running(*RUNWIRE, *arguments, cwd=tmp_path, env=inherited | variables, **pipes)
        command = Command(await stack.enter_async_context(process))
        stack.push_async_callback(end, command)
        return command

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
def cli(start, broker):
    """The same, pointed at the test's broker."""
    return lambda *arguments, **variables: start(*arguments, RUNWIRE_URL=broker.url, **variables)


@pytest.fixture
def output(cli):
    """What a command prints, given that it succeeds."""

    async def output(*arguments, **variables):
        code, out, err = await (await cli(*arguments, **variables)).ends()
        assert (code, err) == (0, "")
        return out

    return output


class Script(asyncio.Queue):
    """An agent that does as the test says: write text or a part, raise, call a function, or end at None."""

    def does(self, *steps):
        for step in steps:
            self.put_nowait(step)

    async def agent(self, turn):
        while (step := await self.get()) is not None:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, str | Part):
                yield step
            else:
                await step(turn)


@pytest.fixture
def scripted(worker):
    def scripted(name, worker=worker):
        script = Script()
        worker.agent(name=name)(script.agent)
        return script

    return scripted


@pytest.fixture
async def bot(scripted, worker, serve):
    """The only agent on offer. Its tool `echo` returns its argument."""

    @worker.tool
    async def echo(text: str) -> str:
        return text

    script = scripted("bot")
    await serve(worker)
    return script


@pytest.fixture
async def chat(client, bot):
    return await client.create_run("chat", agents=["bot"])


APP = """
import runwire

worker = runwire.Worker()

@worker.agent
async def asker(turn):
    key = turn.text.upper()
    if turn.text == "secret":
        raise ValueError
    yield await turn.ask("Well?")
"""


@pytest.fixture
def app_module(tmp_path):
    """Puts app.py, which has a `worker`, in the folder that commands start in."""
    (tmp_path / "app.py").write_text(APP)
