"""Fixtures that run JavaScript in Node, against a real gateway."""

import asyncio
import json
from pathlib import Path

import pytest


@pytest.fixture
async def js():
    """`await js(code, name=value)` runs an async function's body in Node, and gives what that returns.

    The values, the package's exports and driver.js's helpers are globals, as is any name that the code sets.
    """
    driver = Path(__file__).with_name("driver.js")
    # Without the flag, Node spends 0.1 s on optimising the WebAssembly of `fetch`.
    node = await asyncio.create_subprocess_exec(
        "node", "--liftoff-only", driver, stdin=-1, stdout=-1, limit=2**26
    )

    async def js(code, **values):
        node.stdin.write(json.dumps({"code": code, "values": values}).encode() + b"\n")
        line = await asyncio.wait_for(node.stdout.readline(), 40)
        assert line, "Node has ended, as it does on a rejection that nothing handles"
        reply = json.loads(line)
        assert "error" not in reply, reply["error"]
        return reply.get("value")

    yield js
    if node.returncode is None:
        node.kill()
    await node.wait()


@pytest.fixture
async def chat(js, http):
    """Define in Node a `client`, its `run` with the id `chat`, and a loaded `view` of the run."""
    await js(
        """
        client = open({ url });
        run = await client.createRun({ id: "chat", agents: ["helper"] });
        view = run.watch();
        await view.until(any);
        """,
        url=http,
    )
