"""Helpers for tests that pack the npm client and use it in a project."""

import os
import re
from contextlib import asynccontextmanager
from subprocess import STDOUT

from runwire_cli.harness.processes import running
from tests.support.processes import ROOT, run_to_end

PACKAGE = "clients/runwire_web/client"


def guide_examples(language):
    """The code blocks in this language in docs/javascript.md."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/javascript.md").read_text(), re.DOTALL)


async def run(folder, *command):
    """Run a command in a folder, require that it succeeds, and return its output."""
    code, output, _ = await run_to_end(*command, cwd=folder, stderr=STDOUT)
    assert code == 0, output
    return output


@asynccontextmanager
async def vite(project, command, gateway):
    """Serve a project with Vite's `dev` or `preview` command, and yield the URL of its page."""
    async with running(
        *("node", "node_modules/vite/bin/vite.js", command, "--host", "127.0.0.1", "--port", "0"),
        cwd=project,
        env={**os.environ, "GATEWAY": gateway, "NO_COLOR": "1"},
        stdin=-1,
        stdout=-1,
    ) as process:
        await process.stdout.readuntil(b"Local:")
        yield (await process.stdout.readline()).decode().strip()
