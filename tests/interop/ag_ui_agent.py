"""A scripted pydantic-ai agent behind its own AG-UI adapter, on a real server."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import TextPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

from runwire.adapters import ag_ui


def scripted(gate):
    async def stream(messages, info):
        parts = [part for message in messages for part in message.parts]
        said = [part for part in parts if isinstance(part, UserPromptPart | TextPart)]
        last = [part for part in parts if isinstance(part, UserPromptPart | ToolReturnPart)][-1]
        if isinstance(last, ToolReturnPart):
            deployed = "Deployed." if last.content == "done" else "Not deployed."
            yield f"It is {last.content}." if last.tool_name == "add" else deployed
        elif last.content == "hold":
            yield "Before. "
            while not gate.exists():
                await asyncio.sleep(0.01)
            yield "After."
        elif last.content == "tool":
            yield {0: DeltaToolCall("add", '{"a": 1, "b": 2}')}
        elif last.content == "approve":
            yield {0: DeltaToolCall("deploy", "{}")}
        elif last.content == "recall":
            yield "I saw: " + " | ".join(part.content for part in said[:-1])
        else:
            for delta in ("You ", "said: ", str(last.content)):
                yield delta

    agent = Agent(FunctionModel(stream_function=stream), output_type=[str, DeferredToolRequests])

    @agent.tool_plain
    async def add(a: int, b: int) -> int:
        return a + b

    @agent.tool_plain(requires_approval=True)
    async def deploy() -> str:
        return "done"

    return agent


@asynccontextmanager
async def hosted(app):
    """Gives the URL of an ASGI app."""
    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = server.force_exit = True
            await serving


def app_of(agent):
    async def endpoint(request):
        return await AGUIAdapter.dispatch_request(request, agent=agent)

    return Starlette(routes=[Route("/", endpoint, methods=["POST"])])


@asynccontextmanager
async def offered(worker, gate):
    async with hosted(app_of(scripted(gate))) as url:
        ag_ui.offer(worker, url, name="helper")
        yield
