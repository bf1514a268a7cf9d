"""Sends a job's operations to the broker, in order, in numbered batches.

An *operation* is one thing that a job does to its run, such as writing text, asking a question or finishing.
A job has one batch in flight at a time. The connection sends that batch again until it is acknowledged, and
its number lets the broker ignore a repeat. Whatever the job does in the meantime piles up, and goes in the
next batch, with neighbouring deltas joined into one write. So no timer is needed: a slow agent's delta leaves
at once, and a fast agent's batches grow to match the broker's pace.

If the broker's fence refuses a batch, the job has ended or has been replaced. Every operation that is
waiting, and every later one, then raises `TurnEnded`.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct, structs

from runwire.transport.connection import Connection
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.surrogates import FIRST_HALF_MAX, FIRST_HALF_MIN, mend
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import Failure, RunwireError, TurnEnded
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.logs import log

BATCH_BYTES = 256 * KIB
"""The size at which a batch is full. A larger operation goes in a batch of its own."""

WRITE_CHARS = 64 * KIB
"""The most text that one `Write` operation carries."""

MAX_UNSENT_CHARS = 256 * KIB
"""How much text an agent may write ahead of the broker, before it has to wait."""

STARVATION_CHECK_S = 0.002
"""How often `write` checks whether the agent is keeping the event loop from running."""


class _QueuedOperation(Struct):
    """An operation that is waiting to be sent or acknowledged. All but a `Write` are already encoded."""

    operation: w.Write | Raw
    size: int
    """What the operation counts toward `BATCH_BYTES`: its bytes, or for a `Write` its characters."""
    done: asyncio.Future[w.Done] | None = None


class OperationQueue:
    """Queues the operations of one job and sends them in batches. A refused batch calls `on_refused`."""

    def __init__(
        self, connection: Connection, offer: w.Offered, generation: int, on_refused: Callable[[], None]
    ) -> None:
        self.on_refused = on_refused
        self.refusal: Failure | None = None
        """Why the broker refused a batch, if it has.

        It is kept as data, because an exception that has been raised would keep the agent's frames alive.
        """
        self._connection = connection
        self._loop = connection.loop
        self._offer = offer
        self._generation = generation
        self._deltas: list[str] = []
        """The latest deltas, all of `_delta_kind`, which have not been joined into a `Write` yet."""
        self._delta_kind: Any = "text"
        self._queue: deque[_QueuedOperation] = deque()
        self._batch_in_flight: list[_QueuedOperation] = []
        self._batch_number = 0
        self._sending = False
        """Whether a batch is in flight, or is about to be sent."""
        self._unsent_chars = 0
        self._all_sent = asyncio.Event()
        self._check_starvation_at = 0.0
        self._loop_probe: list[None] = []
        """Not empty while the event loop has yet to run the callback that `_is_starving_loop` scheduled."""

    def write(self, text: str, kind: str) -> bool:
        """Queue a delta. If this returns true, the caller must `await yield_to_loop()`.

        It is not a coroutine itself, because it runs for every delta and seldom has to wait.
        """
        if self.refusal:
            raise self.refusal.exception()
        if kind != self._delta_kind:
            self._join_deltas()
            self._delta_kind = wire.checked(w.Write("x", kind)).kind  # type: ignore[arg-type]
        self._deltas.append(text)
        self._unsent_chars += len(text) + 1
        if not self._sending:
            self._send_soon()
            return False
        # Reading the clock costs as much as all the rest, so only the first deltas and every 16th do so.
        delta_count = len(self._deltas)
        if delta_count > 3 and delta_count % 16:
            return self._unsent_chars > MAX_UNSENT_CHARS
        return self._unsent_chars > MAX_UNSENT_CHARS or self._is_starving_loop()

    def _is_starving_loop(self) -> bool:
        """Whether the event loop has not run since the last check, because the agent writes and never waits.

        An agent that streams from a real model waits for each delta, and never starves the loop.
        """
        now = self._loop.time()
        if now < self._check_starvation_at:
            return False
        self._check_starvation_at = now + STARVATION_CHECK_S
        if self._loop_probe:
            return True
        self._loop_probe.append(None)
        self._loop.call_soon(self._loop_probe.clear)
        return False

    async def yield_to_loop(self) -> None:
        """Let the event loop send heartbeats and batches, and wait while too much text is unsent."""
        await asyncio.sleep(0)
        while self._unsent_chars > MAX_UNSENT_CHARS and not self.refusal:
            self._all_sent.clear()
            await self._all_sent.wait()

    def enqueue(self, operation: w.Operation, done: asyncio.Future[w.Done] | None = None) -> None:
        """Check an operation and queue it, without waiting. `done` gets the broker's reply to it."""
        if self.refusal:
            raise self.refusal.exception()
        encoded = wire.encode(operation)
        limits = self._connection.limits
        _check_size(operation, len(encoded), limits)
        # The broker checks this too, but an operation that it cannot decode costs the whole batch.
        check_json(wire.checked(_without_encoded_values(operation)), limits.max_json_depth)
        self._join_deltas()
        self._queue.append(_QueuedOperation(Raw(encoded), len(encoded), done))
        if not self._sending:
            self._send_soon()

    async def execute(self, operation: w.Operation) -> tuple[str, ...]:
        """Queue an operation, wait until the broker has stored it, and return the ids of what it made."""
        done: asyncio.Future[w.Done] = self._loop.create_future()
        self.enqueue(operation, done)
        result = await done
        if isinstance(result, Failure):
            raise result.exception()
        return result

    def _send_soon(self) -> None:
        self._sending = True
        self._loop.call_soon(self._send_batch)

    def _join_deltas(self, *, more_may_come: bool = False) -> None:
        """Join the latest deltas into `Write` operations at the end of the queue.

        If `more_may_come`, the first half of a surrogate pair at the very end is kept for its second half.
        """
        if not self._deltas:
            return
        text = "".join(self._deltas)
        self._deltas.clear()
        if more_may_come and FIRST_HALF_MIN <= text[-1:] <= FIRST_HALF_MAX:
            self._deltas.append(text[-1])
            text = text[:-1]
        text = mend(text)
        for start in range(0, len(text), WRITE_CHARS):
            written = text[start : start + WRITE_CHARS]
            self._queue.append(_QueuedOperation(w.Write(written, self._delta_kind), len(written)))

    def _send_batch(self) -> None:
        """Take as many operations from the queue as fit in one batch, and send them."""
        self._join_deltas(more_may_come=True)
        queue = self._queue
        batch: list[_QueuedOperation] = []
        batch_size = 0
        while queue and len(batch) < w.BATCH_OPERATIONS:
            batch_size += queue[0].size
            if batch and batch_size > BATCH_BYTES:
                break
            batch.append(queue.popleft())
        if not queue:
            self._unsent_chars = 0
            self._all_sent.set()
        self._batch_in_flight = batch
        self._sending = bool(batch)
        if not batch:
            return
        self._batch_number += 1
        offer = self._offer
        operations: Any = tuple([queued.operation for queued in batch])
        request = w.Operate(
            offer.run, offer.job, self._generation, offer.attempt, self._batch_number, operations
        )
        try:
            self._connection.submit(offer.space, request, self._on_reply)
        except RunwireError as error:
            self._on_refusal(error)

    def _on_reply(self, reply: tuple[w.Done, ...] | RunwireError) -> None:
        """Give each operation of the batch in flight its result, and send the next batch if there is one."""
        if isinstance(reply, RunwireError):
            self._on_refusal(reply)
            return
        if reply:  # it has an item for each operation that is not a `Write`
            answered = (queued for queued in self._batch_in_flight if type(queued.operation) is not w.Write)
            for queued, result in zip(answered, reply, strict=True):
                _resolve(queued.done, result)
        if self._deltas or self._queue:
            self._send_batch()
        else:
            self._sending = False

    def _on_refusal(self, error: RunwireError) -> None:
        """End the job after a batch has failed for any reason, and fail every operation that is waiting."""
        if not isinstance(error, TurnEnded):
            if not self._connection.closed:
                log.error("batch_refused", job=self._offer.job, code=error.code, reason=error.message)
            error = TurnEnded("superseded", "worker_lost")
        self.refusal = Failure.of(error)
        self.on_refused()
        for queued in (*self._batch_in_flight, *self._queue):
            _resolve(queued.done, self.refusal)
        self._all_sent.set()


def _check_size(operation: w.Operation, encoded_bytes: int, limits: Limits) -> None:
    """Raise `too_large` for an operation that the broker would refuse only after seconds of decoding it."""
    if isinstance(operation, w.Ask | w.AskApproval):
        limits.check_size("The question, with its choices and data,", encoded_bytes, "inline_bytes")
    elif isinstance(operation, w.Spawn):
        limits.check_size("The metadata", len(operation.metadata or b""), "inline_bytes")
    if encoded_bytes > limits.frame_bytes - 2 * BATCH_BYTES:
        limits.check_size("The value", encoded_bytes)


def _without_encoded_values(value: Any) -> Any:
    """Copy an operation with None in place of each `Raw` value, which `encode_value` has already checked."""
    if isinstance(value, Struct):
        fields = structs.asdict(value)
        return type(value)(**{name: _without_encoded_values(field) for name, field in fields.items()})
    if isinstance(value, tuple):
        return tuple(map(_without_encoded_values, value))
    return None if isinstance(value, Raw) else value


def _resolve(done: asyncio.Future[w.Done] | None, result: w.Done) -> None:
    if done and not done.done():
        done.set_result(result)
