"""A job's operations: kept until they are acknowledged, and batched without a timer."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct, structs

from runwire.transport.connection import Connection
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.values import check_json, mend
from runwire_protocol.errors import Failure, RunwireError, TurnEnded
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.logs import log

BATCH_BYTES = 256 * KIB
WRITE_CHARS = 64 * KIB
UNSENT_CHARS = 256 * KIB
BREATH_S = 0.002

_Item = tuple[w.Write | Raw, int, asyncio.Future[w.Done] | None]


class Operations:
    """One batch is in flight at a time. What piles up behind it goes in the next, with its deltas joined."""

    def __init__(
        self, connection: Connection, offer: w.Offered, generation: int, on_refused: Callable[[], None]
    ) -> None:
        self._connection, self._offer, self._generation = connection, offer, generation
        self.on_refused = on_refused
        self._loop = connection.loop
        self.refusal: Failure | None = None
        """Errors are kept as data. One that is raised would keep the agent's frames, in a cycle."""
        self._queue: deque[_Item] = deque()
        self._batch: list[_Item] = []
        self._number = 0
        self._busy = False
        self._kind: Any = "text"
        self._loose: list[str] = []
        self._unsent_chars = 0
        self._sent = asyncio.Event()
        self._check_at = 0.0
        self._unturned: list[None] = []

    def write(self, text: str, kind: str) -> bool:
        """Queue a delta. If this returns true, the caller must `await breathe()`."""
        if self.refusal:
            raise self.refusal.exception()
        if kind != self._kind:
            self._join()
            self._kind = wire.checked(w.Write("x", kind)).kind  # type: ignore[arg-type]
        self._loose.append(text)
        self._unsent_chars += len(text) + 1
        if not self._busy:
            self._start()
            return False
        waiting = len(self._loose)
        if waiting > 3 and waiting % 16:  # reading the clock costs as much as all the rest
            return self._unsent_chars > UNSENT_CHARS
        return self._unsent_chars > UNSENT_CHARS or self._starves_loop()

    def _starves_loop(self) -> bool:
        """Whether the loop has not turned since this was last asked. Behind a real model, it always has."""
        if (now := self._loop.time()) < self._check_at:
            return False
        self._check_at = now + BREATH_S
        if self._unturned:
            return True
        self._unturned.append(None)
        self._loop.call_soon(self._unturned.clear)
        return False

    async def breathe(self) -> None:
        """Let the loop run, so that an agent that never waits starves no heartbeat and no batch."""
        await asyncio.sleep(0)
        while self._unsent_chars > UNSENT_CHARS and not self.refusal:
            self._sent.clear()
            await self._sent.wait()

    def tell(self, operation: w.Operation, done: asyncio.Future[w.Done] | None = None) -> None:
        if self.refusal:
            raise self.refusal.exception()
        data = wire.encode(operation)
        _check_size(operation, len(data), self._connection.limits)
        # Checked here too, because an operation that the broker cannot decode costs its whole batch.
        check_json(wire.checked(_without_encoded(operation)), self._connection.limits.max_json_depth)
        self._join()
        self._queue.append((Raw(data), len(data), done))
        if not self._busy:
            self._start()

    async def do(self, operation: w.Operation) -> tuple[str, ...]:
        """Perform an operation, and give the ids of what it made once that is on disk."""
        done: asyncio.Future[w.Done] = self._loop.create_future()
        self.tell(operation, done)
        if isinstance(result := await done, Failure):
            raise result.exception()
        return result

    def _start(self) -> None:
        self._busy = True
        self._loop.call_soon(self._send)

    def _join(self, *, more_may_come: bool = False) -> None:
        if not self._loose:
            return
        text = "".join(self._loose)
        self._loose.clear()
        if more_may_come and "\ud800" <= text[-1:] <= "\udbff":  # half a character waits for its other half
            self._loose.append(text[-1])
            text = text[:-1]
        text = mend(text)
        for start in range(0, len(text), WRITE_CHARS):
            piece = text[start : start + WRITE_CHARS]
            self._queue.append((w.Write(piece, self._kind), len(piece), None))

    def _send(self) -> None:
        self._join(more_may_come=True)
        queue, size = self._queue, 0
        batch: list[_Item] = []
        while queue and len(batch) < w.BATCH_OPERATIONS and not (batch and size + queue[0][1] > BATCH_BYTES):
            batch.append(queue.popleft())
            size += batch[-1][1]
        if not queue:
            self._unsent_chars = 0
            self._sent.set()
        self._batch, self._busy = batch, bool(batch)
        if batch:
            offer, self._number = self._offer, self._number + 1
            operations: Any = tuple([item[0] for item in batch])
            request = w.Operate(
                offer.run, offer.job, self._generation, offer.attempt, self._number, operations
            )
            try:
                self._connection.submit(offer.space, request, self._acknowledged)
            except RunwireError as error:
                self._acknowledged(error)

    def _acknowledged(self, reply: tuple[w.Done, ...] | RunwireError) -> None:
        if isinstance(reply, RunwireError):
            if not isinstance(reply, TurnEnded):  # the hold is lost all the same
                if not self._connection.closed:
                    log.error("batch_refused", job=self._offer.job, code=reply.code, reason=reply.message)
                reply = TurnEnded("superseded", "worker_lost")
            self.refusal = Failure.of(reply)
            self.on_refused()
            for _, _, done in (*self._batch, *self._queue):
                _resolve(done, self.refusal)
            self._sent.set()
            return
        if reply:
            asked = (done for operation, _, done in self._batch if type(operation) is not w.Write)
            for done, result in zip(asked, reply, strict=True):
                _resolve(done, result)
        if self._loose or self._queue:
            self._send()
        else:
            self._busy = False


def _check_size(operation: w.Operation, size: int, limits: Limits) -> None:
    """The broker would refuse these too, but only after it had spent seconds on decoding them."""
    if isinstance(operation, w.Ask | w.AskApproval):
        limits.check_size("The question, with its choices and data,", size, "inline_bytes")
    elif isinstance(operation, w.Spawn):
        limits.check_size("The metadata", len(operation.metadata or b""), "inline_bytes")
    if size > limits.frame_bytes - 2 * BATCH_BYTES:
        limits.check_size("The value", size)


def _without_encoded(value: Any) -> Any:
    """A copy with None for each value that `encode_value` has checked already."""
    if isinstance(value, Struct):
        return type(value)(**{name: _without_encoded(field) for name, field in structs.asdict(value).items()})
    if isinstance(value, tuple):
        return tuple(map(_without_encoded, value))
    return None if isinstance(value, Raw) else value


def _resolve(done: asyncio.Future[w.Done] | None, result: w.Done) -> None:
    if done and not done.done():
        done.set_result(result)
