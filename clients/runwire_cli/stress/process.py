"""A process of the director's own, through all its lives."""

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import msgspec

from runwire_cli.stress.notes import AnyNote, Done, Note, Order, Ready, Setup

_NOTES: msgspec.json.Decoder[Note] = msgspec.json.Decoder(AnyNote)


class Process:
    def __init__(self, role: str, name: str, setup: Setup, hear: Callable[["Process", Note], None]) -> None:
        self.role, self.name, self.setup, self._hear = role, name, setup, hear
        self.lives = 0
        self.ready = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._killed = False
        self._numbers = count()
        self._orders: dict[int, tuple[Order, asyncio.Future[str]]] = {}
        self._standing: dict[str, Order] = {}

    @property
    def life(self) -> str:
        return f"{self.name} (life {self.lives})"

    async def keep_alive(self) -> int:
        """Start it again after each `kill`. Returns its exit code if it ends by itself."""
        while True:
            # In a group of its own it gets no Ctrl-C, and the kernel wakes it if it is orphaned while paused.
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", f"{__package__}.{self.role}", msgspec.json.encode(self.setup)),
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
                self.signal(signal.SIGKILL)
                self._process = None
                await process.communicate()
            if not self._killed:
                return code

    def signal(self, number: int) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)

    async def kill(self) -> None:
        """Returns when the next life is ready."""
        self._killed = True
        self.ready.clear()
        self.signal(signal.SIGKILL)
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
        elif not isinstance(note, Done):
            self._hear(self, note)
        elif (asked := self._orders.pop(note.number, None)) and not asked[1].done():
            asked[1].set_result(self.life)
