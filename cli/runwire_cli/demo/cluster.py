"""Runs `make cluster`: PostgreSQL, three nodes and a worker, on free local ports, until Ctrl-C."""

import asyncio
import os
import shlex
import signal
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from runwire import RunwireError
from runwire.config import local_key
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.harness.processes import running_runwire
from runwire_cli.output.terminal import say
from runwire_cli.service import until_signalled

NODES = 3
INVITATION = """
Try this in another terminal:

  export PATH={bin}:$PATH RUNWIRE_URL={urls}
  runwire cluster
  runwire send story Hello --agent narrator --space ann
  curl {http}/metrics -H "Authorization: Bearer $(runwire token me --space runwire:metrics)"

While the narrator talks, `runwire cluster` shows which node has its turn. `kill -9` that node's pid,
and the answer goes on from another. Each node's http address has the console,
which takes the token that `runwire token ann` prints.

Ctrl-C stops everything and deletes the data."""


def _environment_without_settings() -> dict[str, str]:
    """This process's environment without its RUNWIRE_ variables, except RUNWIRE_LOCAL_KEY."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == local_key.VARIABLE or not name.startswith("RUNWIRE_")
    }


async def _start(stack: AsyncExitStack, *arguments: str, **variables: str) -> dict[str, str]:
    """Run a command for as long as `stack` is open. Return its pid and the fields of its `ready` line."""
    command = running_runwire(
        *arguments,
        "--log-level=warning",
        stdin=asyncio.subprocess.DEVNULL,
        env=_environment_without_settings() | variables,
        start_new_session=True,  # Ctrl-C then reaches only this process, which stops the others in order
    )
    process, fields = await stack.enter_async_context(command)
    return {"pid": str(process.pid), **fields}


async def _run() -> None:
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(LocalPostgres())
        print(f"postgres  pid={postgres.pid} port={postgres.port}", flush=True)
        nodes = []
        for _ in range(NODES):
            flags = "--listen=tcp://127.0.0.1:0", "--http=127.0.0.1:0"
            node = await _start(stack, "serve", *flags, RUNWIRE_STORE=postgres.url)
            nodes.append(node)
            print(f"node      pid={node['pid']} url={node['url']} http={node['http']}", flush=True)
        urls = ",".join(node["url"] for node in nodes)
        worker = await _start(stack, "worker", "runwire_cli.demo.scripted_agents:worker", f"--url={urls}")
        print(f"worker    pid={worker['pid']}", flush=True)
        bin = shlex.quote(str(Path(sys.executable).parent))
        print(INVITATION.format(bin=bin, urls=urls, http=nodes[0]["http"]), flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    try:
        until_signalled(_run(), signal.SIGHUP)
    except RunwireError as error:
        say(error.message)
        sys.exit(1)
