"""The inside of a process that the director starts: orders in, notes out, and no life after the director."""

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
from runwire_cli.stress.judge import Judge
from runwire_cli.stress.notes import (
    SETUP,
    Done,
    Logged,
    Note,
    Order,
    Ready,
    Setup,
    Tally,
    TermBegan,
    Violated,
)
from runwire_protocol.limits import KIB, MIB

RESERVED_MIB = 3072
"""The kernel stops a process this far past `max_memory_mib`. It also counts what is unused, as of stacks."""
USUAL_OPEN_FILES = 1024
"""The soft limit that most systems start a server with."""

_COUNTED = {
    "write_refused": "writes refused by the fence",
    "tab_repaired": "bindings repaired",
    "node_lost": "nodes evicted by the others",
}
_OF_A_LOST_DATABASE = {
    "store_unavailable": "terms ended by a lost lease or database",
    "read_failed": "reads failed by a lost database",
}
"""Errors that a node is right to log. What its callers get meanwhile is judged."""


class Child:
    def __init__(self) -> None:
        self.setup = msgspec.json.decode(os.environ.pop(SETUP), type=Setup)
        self.judge = Judge(lambda promise, words: self.tell(Violated(promise, words)))
        self.counts: Counter[str] = Counter()
        self.latencies_ms: Counter[float] = Counter()
        self.at_end: Callable[[], object] = lambda: None
        if self.setup.max_memory_mib and sys.platform == "linux":
            _lower_limit(resource.RLIMIT_DATA, (self.setup.max_memory_mib + RESERVED_MIB) * MIB)
        if "http" in self.setup.settings:
            _lower_limit(resource.RLIMIT_NOFILE, USUAL_OPEN_FILES)
        # If the director dies while this is paused, the kernel sends SIGHUP and then SIGCONT.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        logs.configure("debug")
        logging.getLogger("psycopg").setLevel(logging.ERROR)  # only errors are shown, as of our own log
        structlog.configure(processors=[self._on_log, *structlog.get_config()["processors"]])

    def tell(self, note: Note) -> None:
        """Unbuffered, so that a SIGKILL loses nothing that was told."""
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(msgspec.json.encode(note) + b"\n")
            sys.stdout.buffer.flush()

    async def obey(self, url: str, **verbs: Callable[[str], Awaitable[object]]) -> None:
        """Carry out orders, all at once, until standard input closes. A failure ends the process."""
        loop = asyncio.get_running_loop()

        async def carry_out(order: Order) -> None:
            await verbs[order.verb](order.about)
            self.tally()
            self.tell(Done(order.number))

        def read() -> None:
            # Not `sys.stdin`, whose lock this thread would hold while a failing process shuts down.
            with open(0, "rb", closefd=False) as orders, suppress(msgspec.DecodeError):
                for line in orders:
                    order = msgspec.json.decode(line, type=Order)
                    loop.call_soon_threadsafe(tasks.create_task, carry_out(order))
            self.at_end()
            os._exit(0)

        async with asyncio.TaskGroup() as tasks:
            threading.Thread(target=read, daemon=True).start()
            self.tell(Ready(url))
            while True:
                await asyncio.sleep(0.25)
                self.tally()

    def tally(self) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (
            MIB if sys.platform == "darwin" else KIB
        )
        self.tell(Tally(self.counts, self.judge.checks, self.latencies_ms, peak))
        for counter in (self.counts, self.judge.checks, self.latencies_ms):
            counter.clear()

    def _on_log(self, logger: object, level: str, line: Any) -> Any:
        event = line["event"]
        if event in _OF_A_LOST_DATABASE and "store" in self.setup.settings and not line.get("exc_info"):
            self.counts[_OF_A_LOST_DATABASE[event]] += 1
        elif level in ("error", "exception"):
            self.counts["errors logged"] += 1
            return line
        elif event == "partitions_leased":
            self.tell(TermBegan())
        elif event.startswith("pending_"):
            self.tell(Logged(line["run"], line["pending"], event.removeprefix("pending_")))
        elif event in _COUNTED:
            self.counts[_COUNTED[event]] += 1
        raise structlog.DropEvent


def _lower_limit(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))
