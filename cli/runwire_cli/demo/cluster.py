"""`make cluster`: PostgreSQL, three nodes and a worker, on free ports of this machine, until Ctrl-C."""

import asyncio
import shlex
import signal
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from runwire import RunwireError
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.output.terminal import say
from runwire_cli.service import until_signalled, without_settings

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


async def _start(stack: AsyncExitStack, *arguments: str, **variables: str) -> dict[str, str]:
    """Run a command for as long as `stack` is open, and give the fields of its `ready` line."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runwire_cli", *arguments, "--log-level=warning"),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        env=without_settings() | variables,
        start_new_session=True,  # so that Ctrl-C reaches only this process, which knows the order
    )

    @stack.push_async_callback
    async def end() -> None:
        with suppress(ProcessLookupError):
            process.kill()  # there is nothing to save, and this also ends one that was paused
        await process.wait()

    assert process.stdout
    if not (line := (await process.stdout.readline()).decode()):
        raise RunwireError("internal", f"`runwire {arguments[0]}` did not start. It says why above.")
    return {"pid": str(process.pid), **dict(field.split("=", 1) for field in line.split()[1:])}


async def _run() -> None:
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(LocalPostgres())
        print(f"postgres  pid={postgres.pid} port={postgres.port}", flush=True)
        nodes = []
        for _ in range(NODES):
            flags = "--listen=tcp://127.0.0.1:0", "--http=127.0.0.1:0"
            nodes.append(node := await _start(stack, "serve", *flags, RUNWIRE_STORE=postgres.url))
            print(f"node      pid={node['pid']} url={node['url']} http={node['http']}", flush=True)
        urls = ",".join(node["url"] for node in nodes)
        worker = await _start(stack, "worker", "runwire_cli.demo.cast:worker", f"--url={urls}")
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
