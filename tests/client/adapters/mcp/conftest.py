"""An agent that calls the tools that a test names, and MCP servers for it to call."""

import asyncio
import json
import socket
import sys
from pathlib import Path

import pytest
import uvicorn
from starlette.responses import JSONResponse, PlainTextResponse

import runwire
from runwire.adapters import mcp
from tests.client.adapters.mcp.sdk_server import make_server


class Caller:
    """A run whose agent calls one tool in each turn."""

    def __init__(self, worker, serve, client):
        self._worker, self._serve, self._client = worker, serve, client
        worker.agent(self._answer, name="caller")

    async def _answer(self, turn):
        self._tools = {tool.name: tool for tool in await turn.tools()}
        if turn.metadata:
            await turn.call_tools([runwire.ToolCall(**turn.metadata)])
        return "Done"

    async def start(self, *servers, **options):
        mcp.offer(self._worker, *servers, **options)
        self.serving = await self._serve(self._worker)
        self.run = await self._client.create_run(agents=["caller"])

    async def tools(self):
        await (await self.run.send("List")).result()
        return self._tools

    async def send(self, name, **arguments):
        return await self.run.send("Call", metadata={"name": name, "arguments": arguments})

    async def parts(self, sent):
        """The result of the call that `sent` made, and its files."""
        await sent.result()
        *_, message, _ = (await self.run.state()).messages
        return (await self.run.message(message.id)).parts

    async def call(self, name, **arguments):
        return (await self.parts(await self.send(name, **arguments)))[0]


@pytest.fixture
def caller(worker, serve, client):
    return Caller(worker, serve, client)


class Program:
    """`old_program.py`, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-IS", str(Path(__file__).with_name("old_program.py")), str(folder)]
        self.lists("echo", "die", "hang", "fail", "environment", "announce")

    def lists(self, *names, schema=None):
        tools = [{"name": name, "inputSchema": schema or {"type": "object"}} for name in names]
        (self.folder / "tools.json").write_text(json.dumps(tools))

    @property
    def calls(self):
        return [line for line in self._log() if not line.startswith("started")]

    @property
    def pids(self):
        return [int(line.split()[1]) for line in self._log() if line.startswith("started")]

    def _log(self):
        return (self.folder / "log").read_text().splitlines()


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


class Host:
    """The SDK's server over HTTP. Its port stays its own while it is down."""

    def __init__(self, name="notes"):
        self.key = None
        self.keeps_sessions = False
        """Whether it speaks only the older versions of MCP, in which a restart ends a client's session."""
        self._name, self._uvicorn = name, None
        self._held = self._bound(0)
        self.url = f"http://127.0.0.1:{self._held.getsockname()[1]}/mcp"

    def _bound(self, port):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(("127.0.0.1", port))
        return bound

    async def up(self):
        server = make_server(self._name)
        self.events, self._app = server.events, server.streamable_http_app()
        config = uvicorn.Config(self._guard, interface="asgi3", log_config=None, ws="none", lifespan="on")
        config.load()
        self._uvicorn = uvicorn.Server(config)
        self._uvicorn.lifespan = config.lifespan_class(config)
        await self._uvicorn.startup([self._bound(self._held.getsockname()[1])])

    async def _guard(self, scope, receive, send):
        headers, app = dict(scope.get("headers", ())), self._app
        if headers and self.key and headers.get(b"authorization") != f"Bearer {self.key}".encode():
            error = {"code": -32001, "message": f"Not a key: {headers.get(b'authorization', b'').decode()}"}
            app = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 401)
        elif self.keeps_sessions and headers.get(b"mcp-method") == b"server/discover":
            app = PlainTextResponse("No session", 400)
        await app(scope, receive, send)

    async def down(self):
        """Drop every connection at once, as a crash does."""
        if self._uvicorn:
            stopped, self._uvicorn = self._uvicorn, None
            for listener in stopped.servers:
                listener.close()
            for connection in list(stopped.server_state.connections):
                connection.transport.abort()
            await stopped.lifespan.shutdown()
            await asyncio.gather(*stopped.server_state.tasks)

    async def close(self):
        await self.down()
        self._held.close()


@pytest.fixture
async def host():
    host = Host()
    await host.up()
    yield host
    await host.close()
