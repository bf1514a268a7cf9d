"""The runner's handle on one of its child processes, which faults may kill and which is then started again.

Each start of the process is a *life*. An order that a killed life had not finished is given to the next life,
so whoever gave the order need not know about the fault.
"""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import NamedTuple

import msgspec

from runwire_cli.harness.processes import running, send_signal
from runwire_cli.stress.control.messages import (
    NO_STORE_EXIT_CODE,
    SETUP_VARIABLE,
    AnyProgramMessage,
    OrderDone,
    ProgramMessage,
    ProgramOrder,
    ProgramReady,
    ProgramSetup,
    TermBegan,
)
from runwire_protocol.limits import MIB

_DECODER: msgspec.json.Decoder[ProgramMessage] = msgspec.json.Decoder(AnyProgramMessage)


class _OpenOrder(NamedTuple):
    """An order that the child process has not finished yet, with the future that its giver awaits."""

    order: ProgramOrder
    done: asyncio.Future[str]


class ManagedProcess:
    """Runs the module `programs/<role>.py` as a child process, and exchanges orders and messages with it."""

    def __init__(
        self,
        role: str,
        name: str,
        setup: ProgramSetup,
        on_message: Callable[["ManagedProcess", ProgramMessage], None],
    ) -> None:
        self.role = role
        self.name = name
        self.setup = setup
        self.lives = 0
        """How many times the process has been started."""
        self.terms = 0
        """How many terms the process has begun as a node, over all its restarts."""
        self.in_fault = asyncio.Lock()
        """Held while a fault is applied to the process, so that two faults never hit it at once."""
        self.ready = asyncio.Event()
        self._on_message = on_message
        self._process: asyncio.subprocess.Process | None = None
        self._killed = False
        """Whether a fault has ended the running process on purpose."""
        self._may_start = asyncio.Event()
        self._may_start.set()
        self._order_numbers = count()
        self._open_orders: dict[int, _OpenOrder] = {}
        self._standing_orders: dict[str, ProgramOrder] = {}

    @property
    def life(self) -> str:
        """A name for the current start of the process, such as "worker 1 (life 2)"."""
        return f"{self.name} (life {self.lives})"

    async def keep_alive(self) -> int:
        """Run the process, and start it again after each `down`.

        Returns the exit code if the process ends by itself, or fails while `down` stops it. A node that
        exits with `NO_STORE_EXIT_CODE` is started again instead.
        """
        while True:
            await self._may_start.wait()
            code = await self._run_one_life()
            ended_as_told = self._killed and code in (0, -signal.SIGKILL)
            if not (ended_as_told or code == NO_STORE_EXIT_CODE):
                return code

    def send_signal(self, number: signal.Signals) -> None:
        if self._process:
            send_signal(self._process, number)

    @asynccontextmanager
    async def down(self, number: signal.Signals) -> AsyncIterator[None]:
        """End the process with a signal, and keep it down for the length of the block.

        Leaving the block starts the process again, and waits until it is ready.
        """
        self._killed = True
        self.ready.clear()
        self._may_start.clear()
        self.send_signal(number)
        yield
        self._may_start.set()
        await self.ready.wait()

    async def ask(self, verb: str, argument: str = "") -> str:
        """Give the process an order, again after each restart, and return the `life` that carried it out."""
        order = ProgramOrder(next(self._order_numbers), verb, argument)
        done: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._open_orders[order.number] = _OpenOrder(order, done)
        self._send(order)
        try:
            return await done
        finally:
            self._open_orders.pop(order.number, None)

    def add_standing_order(self, verb: str, argument: str) -> None:
        """Give the process an order now and after every restart, until `remove_standing_order`."""
        order = self._standing_orders[argument] = ProgramOrder(next(self._order_numbers), verb, argument)
        self._send(order)

    def remove_standing_order(self, argument: str) -> None:
        self._standing_orders.pop(argument, None)

    async def _run_one_life(self) -> int:
        """Start the process, repeat the unfinished orders, read its messages, and return its exit code."""
        async with running(
            *(sys.executable, "-P", "-m", f"runwire_cli.stress.programs.{self.role}"),
            # The database program has a server to stop and a folder to remove when its input closes.
            end_with=None if self.role == "database" else signal.SIGKILL,
            env=os.environ | {SETUP_VARIABLE: msgspec.json.encode(self.setup).decode()},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # In a group of its own it gets no Ctrl-C, and the kernel wakes it if it is orphaned while paused.
            process_group=0,
            limit=MIB,
        ) as process:
            self._process = process
            self.lives += 1
            self._killed = False
            try:
                for order in self._standing_orders.values():
                    self._send(order)
                for open_order in self._open_orders.values():
                    self._send(open_order.order)
                assert process.stdout
                while (line := await process.stdout.readline()).endswith(b"\n"):
                    self._receive(_DECODER.decode(line))
                return await process.wait()
            finally:
                self._process = None

    def _send(self, order: ProgramOrder) -> None:
        """Write an order to the process, if it is running and can still read it."""
        pipe = self._process.stdin if self._process else None
        if pipe and not (self._killed or pipe.is_closing()):
            pipe.write(msgspec.json.encode(order) + b"\n")

    def _receive(self, message: ProgramMessage) -> None:
        match message:
            case ProgramReady(url):
                self.setup = msgspec.structs.replace(self.setup, url=url)
                self.ready.set()
            case TermBegan():
                self.terms += 1
            case OrderDone(number):
                open_order = self._open_orders.pop(number, None)
                if open_order and not open_order.done.done():
                    open_order.done.set_result(self.life)
            case _:
                self._on_message(self, message)
