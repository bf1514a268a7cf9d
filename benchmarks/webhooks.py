"""Turns with no webhook, and with a receiver that fails for ten minutes and then recovers."""

import asyncio
import time
from base64 import b64encode
from contextlib import AsyncExitStack
from itertools import count
from statistics import median

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from benchmarks.conversations.comparing import timed
from benchmarks.conversations.long_runs import answer_to
from benchmarks.conversations.servers import LONGEST_WAIT_S, POLL_S, Server, server
from benchmarks.tables import Rows, number, p99, ratio
from runwire_broker.gateway.hosting import serving
from runwire_cli.harness.ports import reserve_port

FAULT_S = 600
SPACES = 200
PAUSE_S = 0.1
SECRET = "whsec_" + b64encode(bytes(32)).decode()
FAULTS = ("Down", "Never answers", "Answers 500")


class Receiver:
    """Fails in one way until it is mended, and then keeps each space's positions as they first come."""

    def __init__(self, fault: str, port: int) -> None:
        self.fault, self.address = fault, f"127.0.0.1:{port}"
        self.mended = asyncio.Event()
        self.positions: dict[str, dict[int, None]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        change = await Request(scope, receive).json()
        takes = self.mended.is_set()
        if takes:
            self.positions.setdefault(change["space"], {})[change["position"]] = None
        elif self.fault == "Never answers":
            await receive()  # until the broker hangs up
        await Response(status_code=204 if takes else 500)(scope, receive, send)

    async def has(self, changes: int) -> float:
        """Wait until it has taken so many changes, each space's in order, and give the seconds that took."""
        began = time.perf_counter()
        async with asyncio.timeout(LONGEST_WAIT_S):
            while sum(map(len, self.positions.values())) < changes:
                await asyncio.sleep(POLL_S)
        assert all(list(positions) == sorted(positions) for positions in self.positions.values())
        return time.perf_counter() - began


async def time_turns(brokers: list[Server]) -> list[list[float]]:
    """Each broker's turns in milliseconds. They take turns to go first."""
    for broker in brokers:
        for space in range(SPACES):
            await broker.client.space(str(space)).create_run("chat", agents=["billed"])
    times: list[list[float]] = [[] for _ in brokers]
    until = time.monotonic() + FAULT_S
    for round in count():
        for place in range(round, round + len(brokers)):
            run = brokers[place % len(brokers)].client.space(str(round % SPACES)).run("chat")
            times[place % len(brokers)].append((await timed(answer_to(run, "Hello")))[0])
        await asyncio.sleep(PAUSE_S)
        if time.monotonic() > until:
            break
    return times


async def measure() -> Rows:
    async with AsyncExitStack() as stack:
        receivers = [
            Receiver(fault, stack.enter_context(reserve_port()).getsockname()[1]) for fault in FAULTS
        ]
        down, *up = receivers
        for receiver in up:
            await stack.enter_async_context(serving(receiver, receiver.address))
        flags = [
            ("--webhook-url", f"http://{each.address}", "--webhook-secret", SECRET, "--log-level", "error")
            for each in receivers
        ]
        brokers = [await stack.enter_async_context(server("SQLite", *each)) for each in [(), *flags]]
        plain, *hooked = await time_turns(brokers)

        await stack.enter_async_context(serving(down, down.address))
        for receiver in receivers:
            receiver.mended.set()
        changes = SPACES + 4 * len(plain)
        caught_up = await asyncio.gather(*(receiver.has(changes) for receiver in receivers))

    rows = [
        [
            "Receiver",
            "A turn: p50, ms",
            "To no webhook",
            "p99, ms",
            "To no webhook",
            "Changes posted later",
            "In, s",
        ]
    ]
    rows.append(["No webhook", number(median(plain)), "", number(p99(plain)), "", "", ""])
    for fault, times, took_s in zip(FAULTS, hooked, caught_up, strict=True):
        cells = [cell for of in (median, p99) for cell in (number(of(times)), ratio(of(times), of(plain)))]
        rows.append([fault, *cells, f"all {changes:,}", number(took_s)])
    return rows
