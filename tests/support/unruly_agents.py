"""A worker whose agents and tools block, hang and use up memory. Each says on stdout when it starts."""

import asyncio
import os
import resource
import threading
import time
from contextlib import asynccontextmanager

import runwire
from runwire.agents import blocked_loop
from runwire.agents.capacity import out_of_memory, threads
from runwire.transport.request_queue import RequestQueue
from runwire_cli.commands.services import worker as command

BLOCK_S = float(os.environ.get("BLOCK_S", "2"))
blocked_loop.MAX_BLOCKED_S = float(os.environ.get("MAX_BLOCKED_S", blocked_loop.MAX_BLOCKED_S))
threads.TOOL_THREADS, threads.SPARE_THREADS, threads.MAX_THREADS = 4, 1, 16
out_of_memory.MAX_FAILED_CHECKS = 2
command.EXIT_S = 0.2

worker = runwire.Worker()
blocked = asyncio.Event()
hoard = []


def block():
    print("blocking", flush=True)
    blocked.set()
    time.sleep(BLOCK_S)


@worker.tool
async def until_blocked() -> str:
    print("called", flush=True)
    await blocked.wait()
    return "waited"


@worker.tool
async def blocking_tool() -> str:
    block()
    return "blocked"


@worker.tool(timeout_s=0.2)
def hang() -> None:
    print("hanging", flush=True)
    threading.Event().wait()


@worker.tool
def hang_for_long() -> None:
    print("hanging", flush=True)
    threading.Event().wait()


@worker.tool(timeout_s=0.05)
async def hang_in_asyncio_thread() -> None:
    await asyncio.to_thread(threading.Event().wait)


@worker.tool
def quick() -> str:
    return "quick"


@worker.agent
async def caller(turn):
    results = await turn.call_tools([runwire.ToolCall(name, {}) for name in turn.text.split()])
    return " ".join(str(result.output) for result in results)


@worker.agent
async def sleeper(turn):
    block()
    return f"attempt {turn.attempt}"


@asynccontextmanager
async def open_blocking(run):
    block()
    yield


@worker.agent(resource=open_blocking)
async def opener(turn):
    return f"attempt {turn.attempt}"


@worker.agent
async def where(turn):
    return "unruly"


@worker.agent
async def hoarder(turn):
    with open("/proc/self/statm") as statm:
        size = int(statm.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 200 * 2**20,) * 2)
    kept = hoard if turn.text == "keep" else []
    while True:
        kept.append(bytes(2**23))


@worker.agent
async def deafener(turn):
    def receive(*_):
        raise MemoryError

    RequestQueue._on_reply = receive
