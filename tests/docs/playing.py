"""Doing what a page of the docs tells its reader to do."""

import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from tests.support.processes import BrokerProcess, WorkerProcess


async def play(page, folder):
    """Save a page's files, run its `sh` commands in order, and give what each printed."""
    text, printed = page.read_text(), {}
    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(BrokerProcess(folder / "data"))
        for name, code in re.findall(r"<!-- file: (\S+) -->\n```python\n(.*?)```", text, re.DOTALL):
            (folder / name).write_text(code.replace("tcp://127.0.0.1:7420", broker.url))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "PYTHONPATH": str(folder), "RUNWIRE_URL": broker.url}
        for command in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
            if command.startswith("runwire worker "):
                await stack.enter_async_context(WorkerProcess(command.split()[2], broker.url, env=env))
            elif command != "runwire serve":
                process = await asyncio.create_subprocess_shell(command, stdout=-1, cwd=folder, env=env)
                printed[command] = (await process.communicate())[0].decode()
                assert process.returncode == 0, command
    return printed
