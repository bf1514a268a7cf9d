import asyncio
import json
import subprocess

import pytest

from runwire_broker.gateway.front_ends.ag_ui import streams
from tests.support.needs import ROOT
from tests.support.stage import Stage

LINES = ["@ag-ui/client", "ag-ui-client-0"]
COPILOTKIT = "@copilotkit/core"


@pytest.fixture(scope="session")
def node_process():
    """One Node for all these tests, as CopilotKit takes seconds to load."""
    command = ["node", "--liftoff-only", ROOT / "tests/web/client/driver.js"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process
        process.kill()


@pytest.fixture(params=[*LINES, COPILOTKIT], ids=["1.0", "0.0.59", "copilotkit"])
def front(request):
    return request.param


@pytest.fixture
async def node(node_process, front, http, monkeypatch):
    """`await node(code, name=value)` runs an async function's body, as the fixture `js` does.

    There, `page` is a stock client of the run `chat`, and `load()` gives one that loads the run.
    """
    monkeypatch.setattr(streams, "HEAD_START_S", 0)
    lock = asyncio.Lock()

    def ask(code, values):
        node_process.stdin.write(json.dumps({"code": code, "values": values}).encode() + b"\n")
        node_process.stdin.flush()
        return json.loads(node_process.stdout.readline())

    async def node(code, **values):
        async with lock:
            reply = await asyncio.to_thread(ask, code, values)
        assert "error" not in reply, reply["error"]
        return reply.get("value")

    await node(
        """
        pages = await import(file);
        load = (options) => pages.open(front, { gateway, ...options });
        page = await load({ isStock: true });
        """,
        file=(ROOT / "tests/interop/ag_ui_pages.js").as_uri(),
        front=front,
        gateway=http,
    )
    yield node
    await node("pages.closeServers()")


@pytest.fixture
async def stage(worker, serve):
    """Turns that the test plays by hand, of an agent that takes the sender's tools."""
    stage = Stage(worker, [])
    worker.agent(name="helper", client_tools=True)(stage._play)
    worker.tool(name="risky", approval=True)(lambda: "done")
    worker.client_tool("pick", parameters={"type": "object"})
    await serve(worker)
    return stage


@pytest.fixture
def ask(node, stage):
    """`await ask(text)` sends from `page`, and gives the turn that answers."""

    async def ask(text, **fields):
        await node("page.send(text, fields)", text=text, fields=fields)
        return await stage.turn(text)

    return ask


@pytest.fixture
def shown(node):
    """`await shown()` gives the lines of `page` once it is idle. A reload must give the same messages."""

    async def shown(errors=()):
        code = """
            const [lines, fresh] = [await page.settled(errors), await load()];
            await fresh.settled(errors);
            assert.deepEqual(page.messages(), fresh.messages());
            return lines;
        """
        return await node(code, errors=errors)

    return shown
