"""Helpers for tests that pack the npm client and use it in a project."""

import asyncio
import os
from contextlib import asynccontextmanager

PACKAGE = "clients/runwire_web/client"


async def run(folder, *command):
    """Run a command in a folder, require that it succeeds, and return its output."""
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=-1, stderr=-2)
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    return output


@asynccontextmanager
async def vite(project, command, gateway):
    """Serve a project with Vite's `dev` or `preview` command, and yield the URL of its page."""
    process = await asyncio.create_subprocess_exec(
        *("node", "node_modules/vite/bin/vite.js", command, "--host", "127.0.0.1", "--port", "0"),
        cwd=project,
        env={**os.environ, "GATEWAY": gateway, "NO_COLOR": "1"},
        stdin=-1,
        stdout=-1,
    )
    try:
        await process.stdout.readuntil(b"Local:")
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.kill()
        await process.wait()
