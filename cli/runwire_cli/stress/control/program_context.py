"""The child process's side of a stress run, which takes the runner's orders and sends it messages."""

import asyncio
import logging
import os
import resource
import signal
import sys
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
import structlog

from runwire_cli.output import logs
from runwire_cli.stress.control.messages import (
    SETUP_VARIABLE,
    CountsReported,
    EntryLogged,
    OrderDone,
    ProgramMessage,
    ProgramOrder,
    ProgramReady,
    ProgramSetup,
    PromiseViolated,
    TermBegan,
)
from runwire_cli.stress.judging.judge import Judge
from runwire_protocol.limits import KIB, MIB

RESERVED_MIB = 3072
"""How far past `max_memory_mib` a process may go before the kernel refuses it more.

It is generous because the kernel also counts memory that is reserved and unused, such as threads' stacks.
"""
USUAL_OPEN_FILES = 1024
"""The soft limit on open files that most systems start a server with. A gateway is held to it."""

_COUNTED_EVENTS = {
    "write_refused": "writes refused by the fence",
    "tab_repaired": "bindings repaired",
    "node_lost": "nodes evicted by the others",
}
"""The log events that are counted, each with the name of its count in the report."""
_LOST_DATABASE_EVENTS = {
    "store_unavailable": "terms ended by a lost lease or database",
    "read_failed": "reads failed by a lost database",
}
"""The errors that a node rightly logs when it loses its database, each with the name of its count.

They are not counted as errors. The replies that the node's clients get meanwhile are still checked.
"""


class ProgramContext:
    """What every stress program starts with: its setup, a judge, counters, and the pipes to the runner.

    Making one also sets the process's resource limits and takes over its log.
    """

    def __init__(self) -> None:
        self.setup = msgspec.json.decode(os.environ.pop(SETUP_VARIABLE), type=ProgramSetup)
        self.judge = Judge(lambda promise, description: self.send(PromiseViolated(promise, description)))
        self.counts: Counter[str] = Counter()
        self.latencies_ms: Counter[float] = Counter()
        self.at_end: Callable[[], object] = lambda: None
        """The clean-up to run when the runner has gone, just before the process exits."""
        if self.setup.max_memory_mib and sys.platform == "linux":
            _lower_limit(resource.RLIMIT_DATA, (self.setup.max_memory_mib + RESERVED_MIB) * MIB)
        if "http" in self.setup.settings:
            _lower_limit(resource.RLIMIT_NOFILE, USUAL_OPEN_FILES)
        # If the runner dies while this process is paused, the kernel sends it SIGHUP and then SIGCONT. It
        # must survive the SIGHUP to run `at_end`.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        logs.configure("debug")
        logging.getLogger("psycopg").setLevel(logging.ERROR)  # as in our own log, only errors are shown
        structlog.configure(processors=[self._on_log, *structlog.get_config()["processors"]])

    def send(self, message: ProgramMessage) -> None:
        """Send a message to the runner. It is flushed at once, so that a SIGKILL cannot lose it."""
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
            sys.stdout.buffer.flush()

    async def serve_orders(self, url: str, **verbs: Callable[[str], Awaitable[object]]) -> None:
        """Report ready, and then run each order's function from `verbs`, concurrently, until the runner goes.

        The process exits when its standard input closes, or when an order fails.
        """
        loop = asyncio.get_running_loop()

        async def carry_out(order: ProgramOrder) -> None:
            await verbs[order.verb](order.argument)
            self.send_counts()
            self.send(OrderDone(order.number))

        def read_orders() -> None:
            # Not `sys.stdin`, whose lock this thread would hold while a failing process shuts down.
            with open(0, "rb", closefd=False) as orders, suppress(msgspec.DecodeError):
                for line in orders:
                    order = msgspec.json.decode(line, type=ProgramOrder)
                    loop.call_soon_threadsafe(tasks.create_task, carry_out(order))
            self.at_end()
            os._exit(0)

        async with asyncio.TaskGroup() as tasks:
            threading.Thread(target=read_orders, daemon=True).start()
            self.send(ProgramReady(url))
            while True:
                await asyncio.sleep(0.25)
                self.send_counts()

    def send_counts(self) -> None:
        """Send the runner what has been counted since the last call, and the process's peak memory."""
        units_per_mib = MIB if sys.platform == "darwin" else KIB  # macOS counts in bytes, and Linux in KiB
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // units_per_mib
        self.send(CountsReported(self.counts, self.judge.checks, self.latencies_ms, peak_mib))
        for counter in (self.counts, self.judge.checks, self.latencies_ms):
            counter.clear()

    def _on_log(self, logger: object, level: str, line: Any) -> Any:
        """Turn a log event into a count or a message to the runner. Only errors go on to be printed."""
        event = line["event"]
        if event in _LOST_DATABASE_EVENTS and "store" in self.setup.settings and not line.get("exc_info"):
            self.counts[_LOST_DATABASE_EVENTS[event]] += 1
        elif level in ("error", "exception"):
            self.counts["errors logged"] += 1
            return line
        elif event == "partitions_leased":
            self.send(TermBegan())
        elif event.startswith("pending_"):
            self.send(EntryLogged(line["run"], line["pending"], event.removeprefix("pending_")))
        elif event in _COUNTED_EVENTS:
            self.counts[_COUNTED_EVENTS[event]] += 1
        raise structlog.DropEvent


def _lower_limit(kind: int, limit: int) -> None:
    """Lower the process's soft limit on a resource to `limit`, unless it is lower already."""
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit if soft == resource.RLIM_INFINITY else min(soft, limit), hard))
