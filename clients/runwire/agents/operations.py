"""Sends a job's deltas and operations to the broker, in order, in numbered batches.

An *operation* is anything but a delta that a job does to its run, such as asking a question or finishing. A
job has one batch in flight at a time, either of deltas or of operations. The connection sends that batch
again until it is acknowledged, and its number lets the broker ignore a repeat. Whatever the job does in the
meantime piles up for the next batch, with neighbouring deltas joined into one. Batches of deltas travel
together with those of the worker's other turns: see `write_batcher.py`.

If the broker's fence refuses a batch, the job has ended or has been replaced. Every operation that is
waiting, and every later one, then raises `TurnEnded`.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw, Struct, structs

from runwire.agents.write_batcher import WriteBatcher
from runwire.transport.connection import Connection
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.surrogates import FIRST_HALF_MAX, FIRST_HALF_MIN, mend
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import Failure, RunwireError, TurnEnded
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.logs import log

T = TypeVar("T")

BATCH_BYTES = 256 * KIB
"""The size at which a batch is full. A larger operation goes in a batch of its own."""

DELTA_CHARS = 64 * KIB
"""The most text that one `Delta` carries."""

MAX_UNSENT_CHARS = 256 * KIB
"""How much text an agent may write ahead of the broker, before it has to wait."""

STARVATION_CHECK_S = 0.002
"""How often `write` checks whether the agent is keeping the event loop from running."""


class _QueuedOperation(Struct):
    """An operation that is waiting to be sent or acknowledged."""

    encoded: Raw
    done: asyncio.Future[ops.Done] | None = None


class OperationQueue:
    """Queues what one job does, and sends it in batches. A refused batch calls `on_refused`."""

    def __init__(
        self,
        connection: Connection,
        batcher: WriteBatcher,
        offer: w.Offered,
        generation: int,
        on_refused: Callable[[], None],
    ) -> None:
        self.space = offer.space
        self.on_refused = on_refused
        self.refusal: Failure | None = None
        """Why the broker refused a batch, if it has.

        It is kept as data, because an exception that has been raised would keep the agent's frames alive.
        """
        self._connection = connection
        self._batcher = batcher
        self._loop = connection.loop
        self._offer = offer
        self._generation = generation
        self._deltas: list[str] = []
        """The latest deltas, all of `_delta_kind`, which have not been joined yet."""
        self._delta_kind: Any = "text"
        self._queue: deque[w.Delta | _QueuedOperation] = deque()
        self._operations_in_flight: list[_QueuedOperation] = []
        self._batch_number = 0
        self._has_written = False
        self.sending = False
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
            self._delta_kind = wire.checked(w.Delta("x", kind)).kind  # type: ignore[arg-type]
        self._deltas.append(text)
        self._unsent_chars += len(text) + 1
        if not self.sending:
            self.sending = True
            self._line_up()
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
            self._batcher.hurry(self)
            self._all_sent.clear()
            await self._all_sent.wait()

    def enqueue(self, operation: ops.Operation, done: asyncio.Future[ops.Done] | None = None) -> None:
        """Check an operation and queue it, without waiting. `done` gets the broker's reply to it."""
        if self.refusal:
            raise self.refusal.exception()
        encoded = wire.encode(operation)
        limits = self._connection.limits
        _check_size(operation, len(encoded), limits)
        # The broker checks this too, but an operation that it cannot decode costs the whole batch.
        check_json(wire.checked(_without_encoded_values(operation)), limits.max_json_depth)
        if self._deltas:
            self._join_deltas()
            self._batcher.hurry(self)
        self._queue.append(_QueuedOperation(Raw(encoded), done))
        if not self.sending:
            self.sending = True
            self._loop.call_soon(self.send_next)

    async def execute(self, operation: ops.Operation) -> tuple[str, ...]:
        """Queue an operation, wait until the broker has stored it, and return the ids of what it made."""
        done: asyncio.Future[ops.Done] = self._loop.create_future()
        self.enqueue(operation, done)
        result = await done
        if isinstance(result, Failure):
            raise result.exception()
        return result

    async def send_ahead(self, operation: ops.Operation) -> None:
        """Queue an operation that the broker never refuses. This waits only if a whole batch is queued."""
        if len(self._queue) < ops.BATCH_ITEMS:
            self.enqueue(operation)
        else:
            await self.execute(operation)

    def _join_deltas(self, *, more_may_come: bool = False) -> None:
        """Join the latest deltas into as few as possible, at the end of the queue.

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
        for start in range(0, len(text), DELTA_CHARS):
            self._queue.append(w.Delta(text[start : start + DELTA_CHARS], self._delta_kind))

    def send_next(self) -> None:
        """Send the next batch, if there is one. No batch may be in flight."""
        if self._queue and type(self._queue[0]) is _QueuedOperation:
            self._operations_in_flight = self._take(_QueuedOperation)
            operations: Any = tuple(queued.encoded for queued in self._operations_in_flight)
            self.send_alone(self._next_batch(w.Operate, operations))
        elif self._queue or self._deltas:
            self._line_up()
        else:
            self.sending = False

    def _line_up(self) -> None:
        """Join the worker's next `WriteMany`. Hurry it for the first deltas, and if more is queued."""
        self._batcher.add(self)
        if self._queue or not self._has_written:
            self._batcher.hurry(self)
            self._has_written = True

    def take_write(self) -> w.Write | None:
        """Make the next batch of the deltas at the front of the queue. None if they hold nothing to send."""
        self._join_deltas(more_may_come=True)
        if deltas := self._take(w.Delta):
            return self._next_batch(w.Write, tuple(deltas))
        if self._queue:
            self.send_next()
        else:
            self.sending = False
        return None

    def _take(self, kind: type[T]) -> list[T]:
        """Take as many items of one kind from the front of the queue as fit in a batch."""
        queue = self._queue
        items: list[T] = []
        size = 0
        while queue and len(items) < ops.BATCH_ITEMS:
            item = queue[0]
            size += len(item.text if isinstance(item, w.Delta) else item.encoded)
            if not isinstance(item, kind) or (items and size > BATCH_BYTES):
                break
            items.append(item)
            queue.popleft()
        if not queue:
            self._unsent_chars = 0
            self._all_sent.set()
        return items

    def _next_batch(self, kind: Callable[..., T], items: tuple[Any, ...]) -> T:
        offer = self._offer
        self._batch_number += 1
        return kind(offer.run, offer.job, self._generation, offer.attempt, self._batch_number, items)

    def send_alone(self, batch: w.JobBatch[Any]) -> None:
        """Send a batch as a request of its own."""
        try:
            self._connection.submit(self.space, batch, self._on_reply)
        except RunwireError as error:
            self._on_refusal(error)

    def _on_reply(self, reply: tuple[ops.Done, ...] | RunwireError | None) -> None:
        """Give each operation in flight its result, and go on with the next batch."""
        if isinstance(reply, RunwireError):
            self._on_refusal(reply)
            return
        answered, self._operations_in_flight = self._operations_in_flight, []
        for queued, result in zip(answered, reply or (), strict=True):
            _resolve(queued.done, result)
        self.send_next()

    def _on_refusal(self, error: RunwireError) -> None:
        """End the job after a batch has failed for any reason, and fail every operation that is waiting."""
        if not isinstance(error, TurnEnded):
            if not self._connection.closed:
                log.error("batch_refused", job=self._offer.job, code=error.code, reason=error.message)
            error = TurnEnded("superseded", "worker_lost")
        self.refusal = Failure.of(error)
        self.on_refused()
        for queued in (*self._operations_in_flight, *self._queue):
            if isinstance(queued, _QueuedOperation):
                _resolve(queued.done, self.refusal)
        self._all_sent.set()


def _check_size(operation: ops.Operation, encoded_bytes: int, limits: Limits) -> None:
    """Raise `too_large` for an operation that the broker would refuse only after seconds of decoding it."""
    if isinstance(operation, ops.Ask | ops.AskApproval):
        limits.check_size("The question, with its choices and data,", encoded_bytes, "inline_bytes")
    elif isinstance(operation, ops.Spawn):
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


def _resolve(done: asyncio.Future[ops.Done] | None, result: ops.Done) -> None:
    if done and not done.done():
        done.set_result(result)
