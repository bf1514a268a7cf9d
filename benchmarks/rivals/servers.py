"""Starts each system that is compared, with all the processes that it needs."""

import json
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.processes import peer_process
from benchmarks.rivals.conversations import Open, on_langgraph_api, on_one_endpoint, on_runwire
from benchmarks.rivals.environments import ROOT, node_modules, python_program
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.harness.processes import running_runwire

SERVED = Path(__file__).with_name("served")
JOBS = 200
"""How many answers a rival may work on at once. runwire's workers have as many slots."""
LISTEN = ("--host", "127.0.0.1", "--port", "{port}")
NO_TELEMETRY = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_TARGETS": "",
}


class Running(NamedTuple):
    port: int
    pids: dict[str, int]


class Setup(NamedTuple):
    serve: Callable[[Path], AbstractAsyncContextManager[Running]]
    open: Open


@asynccontextmanager
async def _runwire(worker_module: str, folder: Path) -> AsyncIterator[Running]:
    flags = ("--listen", "tcp://127.0.0.1:0", "--http", "127.0.0.1:0", "--no-auth", "--log-level", "warning")
    async with running_runwire("serve", "--data", folder, *flags) as (broker, fields):
        work = (f"benchmarks.rivals.served.{worker_module}:worker", "--url", fields["url"])
        environment = os.environ | NO_TELEMETRY
        async with running_runwire("worker", *work, *flags[-2:], env=environment) as (worker, _):
            yield Running(urlsplit(fields["http"]).port, {"broker": broker.pid, "worker": worker.pid})


@asynccontextmanager
async def _bare(folder: Path) -> AsyncIterator[Running]:
    app = ("benchmarks.rivals.served.bare:app", "--lifespan", "off", "--log-level", "warning")
    async with _rival(folder, sys.executable, "-m", "uvicorn", *app, *LISTEN) as running:
        yield running


@asynccontextmanager
async def _aegra(folder: Path) -> AsyncIterator[Running]:
    with LocalPostgres() as postgres:
        settings = {"DATABASE_URL": postgres.url, "ENV_MODE": "PRODUCTION", "N_JOBS_PER_WORKER": str(JOBS)}
        async with _rival(folder, python_program("aegra"), "serve", *LISTEN, **settings) as running:
            yield Running(running.port, running.pids | {"PostgreSQL": postgres.pid})


def _langgraph_dev(folder: Path) -> AbstractAsyncContextManager[Running]:
    flags = ("--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", JOBS)
    return _rival(folder, python_program("langgraph"), "dev", *LISTEN, *flags)


@asynccontextmanager
async def _resumable_stream(folder: Path) -> AsyncIterator[Running]:
    flags = ("--bind", "127.0.0.1", "--port", "{port}", "--dir", folder)
    async with peer_process("redis-server", *flags) as (redis, port):
        settings = {"NODE_PATH": str(node_modules()), "REDIS_URL": f"redis://127.0.0.1:{port}"}
        async with _rival(folder, "node", SERVED / "resumable.cjs", "{port}", **settings) as running:
            yield Running(running.port, running.pids | {"Redis": redis.pid})


@asynccontextmanager
async def _rival(folder: Path, *command: object, **settings: str) -> AsyncIterator[Running]:
    """Run a server in `folder`. It inherits only the PATH, so it finds no account to report to."""
    project = {"dependencies": ["."], "graphs": {"chat": f"{SERVED / 'graph.py'}:graph"}}
    (folder / "langgraph.json").write_text(json.dumps(project))  # Aegra reads it too
    places = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(ROOT)}
    environment = places | {"LANG": "C.UTF-8", "LOG_LEVEL": "WARNING"} | NO_TELEMETRY | settings
    async with peer_process(*command, cwd=folder, env=environment) as (process, port):
        yield Running(port, {"server": process.pid})


WITH_GRAPH = {
    "runwire": Setup(partial(_runwire, "graph_worker"), on_runwire),
    "Aegra": Setup(_aegra, on_langgraph_api),
    "langgraph dev": Setup(_langgraph_dev, on_langgraph_api),
    "Bare": Setup(_bare, on_one_endpoint),
}
WITHOUT_GRAPH = {
    "runwire, no graph": Setup(partial(_runwire, "model_worker"), on_runwire),
    "resumable-stream": Setup(_resumable_stream, on_one_endpoint),
}
SETUPS = WITH_GRAPH | WITHOUT_GRAPH
