"""A process of the director's own, through all its lives."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count

import msgspec

from runwire_cli.stress.notes import NO_STORE, SETUP, AnyNote, Done, Note, Order, Ready, Setup, TermBegan

_NOTES: msgspec.json.Decoder[Note] = msgspec.json.Decoder(AnyNote)


class Process:
    def __init__(self, role: str, name: str, setup: Setup, hear: Callable[["Process", Note], None]) -> None:
        self.role, self.name, self.setup, self._hear = role, name, setup, hear
        self.lives = self.terms = 0
        self.in_fault = asyncio.Lock()
        self.ready = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._killed = False
        self._may_start = asyncio.Event()
        self._may_start.set()
        self._numbers = count()
        self._orders: dict[int, tuple[Order, asyncio.Future[str]]] = {}
        self._standing: dict[str, Order] = {}

    @property
    def life(self) -> str:
        return f"{self.name} (life {self.lives})"

    async def keep_alive(self) -> int:
        """Start it again after each `down`. Returns its exit code if it ends by itself, or badly."""
        while True:
            await self._may_start.wait()
            # In a group of its own it gets no Ctrl-C, and the kernel wakes it if it is orphaned while paused.
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", f"{__package__}.{self.role}"),
                env=os.environ | {SETUP: msgspec.json.encode(self.setup).decode()},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                process_group=0,
                limit=2**20,
            )
            self.lives += 1
            self._killed = False
            try:
                for order in [*self._standing.values(), *(order for order, _ in self._orders.values())]:
                    self._send(order)
                assert process.stdout
                while (line := await process.stdout.readline()).endswith(b"\n"):
                    self._take(_NOTES.decode(line))
                code = await process.wait()
            finally:
                if self.role != "database":  # which has a server to stop and a folder to remove
                    self.signal(signal.SIGKILL)
                self._process = None
                assert process.stdin
                process.stdin.close()
                await process.communicate()
            if not (code == NO_STORE or (self._killed and code in (0, -signal.SIGKILL))):
                return code

    def signal(self, number: int) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)

    @asynccontextmanager
    async def down(self, number: int) -> AsyncIterator[None]:
        """End this life with a signal. The block ends when the next life, which starts after it, is ready."""
        self._killed = True
        self.ready.clear()
        self._may_start.clear()
        self.signal(number)
        yield
        self._may_start.set()
        await self.ready.wait()

    async def ask(self, verb: str, about: str = "") -> str:
        """Give an order to each life until one has carried it out, and return that life."""
        order, done = Order(next(self._numbers), verb, about), asyncio.get_running_loop().create_future()
        self._orders[order.number] = order, done
        self._send(order)
        try:
            return str(await done)
        finally:
            self._orders.pop(order.number, None)

    def tell(self, verb: str, about: str) -> None:
        """Give an order to each life, until `forget`."""
        self._standing[about] = Order(next(self._numbers), verb, about)
        self._send(self._standing[about])

    def forget(self, about: str) -> None:
        self._standing.pop(about, None)

    def _send(self, order: Order) -> None:
        if self._process and (pipe := self._process.stdin) and not (self._killed or pipe.is_closing()):
            pipe.write(msgspec.json.encode(order) + b"\n")

    def _take(self, note: Note) -> None:
        if isinstance(note, Ready):
            self.setup = msgspec.structs.replace(self.setup, url=note.url)
            self.ready.set()
        elif isinstance(note, TermBegan):
            self.terms += 1
        elif not isinstance(note, Done):
            self._hear(self, note)
        elif (asked := self._orders.pop(note.number, None)) and not asked[1].done():
            asked[1].set_result(self.life)
