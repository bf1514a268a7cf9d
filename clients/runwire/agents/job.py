"""A job: one attempt at a turn or a tool call, from the broker's offer until the worker lets go of it.

The worker first *claims* an offered job. The reply is its *assignment*, with all that it needs to run. The
job then acts on its run by operations. Some of those start something slow: a round of tool calls, a question
or a child. What comes of each is an *outcome*. The broker pushes only the number of outcomes that are ready,
and the job fetches those that it lacks, so a lost push loses no outcome. While a turn waits for an outcome,
it gives back its slot and its share of the history budget.

A job ends in one of three ways. It finishes, with an operation that says so. Or the broker cancels it. Or a
worker that is leaving *hands it back*, so that another can take it without waiting for a lease to run out.
In every case, `cancel` is what releases all that the job holds.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from msgspec import Raw

from runwire.agents.capacity.memory import HistoryBudget, size_of_messages
from runwire.agents.capacity.slots import Slot
from runwire.agents.operations import OperationQueue
from runwire.agents.shielding import shielded
from runwire.agents.transcript_end import TranscriptEnd
from runwire.agents.write_batcher import WriteBatcher
from runwire.transport.connection import Connection
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.commands import GetHistory, GetMessage, Request
from runwire_protocol.content.values import encode_value
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.limits import Limits
from runwire_protocol.messages.bounds import HistoryBound
from runwire_protocol.state import Message

R = TypeVar("R")


class Job:
    """A worker's state for one attempt at a turn or a tool call.

    `assignment` and `operations` exist only once it has been claimed.
    """

    assignment: w.Assignment
    operations: OperationQueue

    def __init__(
        self,
        connection: Connection,
        batcher: WriteBatcher,
        offer: w.Offered,
        history_budget: HistoryBudget,
        start_task: Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]],
    ) -> None:
        self.offer = offer
        self.slot: Slot | None = None
        """A turn's handle for its slot. A tool call has none."""
        self.queued_for_slot = False
        """Whether the job is a turn that is waiting for a slot, and has not been claimed."""
        self.claim_granted = False
        """Whether the broker has granted the claim. A large assignment may not have arrived yet."""
        self.cancelled = False
        self.on_cancel: list[Callable[[], object]] = []
        """The functions to call when the job ends, however it ends."""
        self.collected_count = 0
        """How many outcomes have been fetched from the broker."""
        self.running_calls: set[str] = set()
        """The ids of the turn's reported calls that may be running, which a hand-back would lose."""
        self.is_paused = False
        """Whether the turn only waits, at a checkpoint from which any worker can go on."""
        self._connection = connection
        self._batcher = batcher
        self._history_budget = history_budget
        self._start_task = start_task
        self._has_assignment = False
        self._resumable = False
        self._tool_started = False
        self._draining = False
        self._handed_back = False
        self._cancelled_as_failed = False
        self._settled_count = 0
        """How many outcomes the broker has said are ready, counting those already collected."""
        self._collecting = False
        self._outcomes: dict[str, w.Outcome] = {}
        self._awaited_outcomes: dict[str, asyncio.Event] = {}
        self._wait_count = 0
        """How many of the job's tasks are waiting for an outcome."""

    # Starting

    async def claim(self, worker_id: str, traits: w.Traits, *, running: bool = False) -> None:
        """Ask the broker to give this job to the worker, and keep the assignment that it replies with.

        `running` is for a turn that has its slot and needs nothing else, in place of `start_turn`.
        """
        offer = self.offer
        claim = w.Claim(offer.run, offer.job, offer.attempt, worker_id, traits, running)
        self.assignment = await self.request(claim, on_deferred=self._mark_claim_granted)
        self._mark_claim_granted()
        generation = self.assignment.generation
        self.operations = OperationQueue(self._connection, self._batcher, offer, generation, self.cancel)
        self._has_assignment = True
        self._resumable = traits.resumable
        if self._handed_back:
            await self.operations.execute(self._hand_back_operation())
            raise TurnEnded("superseded", "worker_lost")
        self.collect_outcomes(self.assignment.settled)

    def _mark_claim_granted(self) -> None:
        self.claim_granted = True

    async def start_turn(self) -> None:
        """Wait for the turn's slot, and tell the broker that the turn is running."""
        await self.take_slot()
        await self._run_in_slot()

    async def take_slot(self) -> None:
        """Wait for the turn's slot. If none is free, tell the broker, or its watchdog would fail the turn."""
        assert self.slot
        if not self.slot.is_available:
            self.operations.enqueue(ops.SetState("waiting"))
        await self.slot.take()

    async def _run_in_slot(self) -> None:
        """Take the turn's slot and report the turn as running, unless it has ended or is waiting by then."""
        assert self.slot
        await self.slot.take()
        if self._wait_count or self.cancelled:
            self.slot.give_back()
        else:
            self.operations.enqueue(ops.SetState("running"))

    def mark_tool_started(self) -> None:
        """Record that a call's tool is about to run. Raises `TurnEnded` if the call has been handed back."""
        if self._handed_back:
            raise TurnEnded("superseded", "worker_lost")
        self._tool_started = True

    # Requests

    @property
    def limits(self) -> Limits:
        return self._connection.limits

    def encode(self, value: Any, what: str) -> Raw | None:
        """Check that a user's value is JSON, and encode it for an operation. Errors call it `what`."""
        return encode_value(value, what, self.limits.max_json_depth)

    async def request(self, request: Request[R], *, on_deferred: Callable[[], None] | None = None) -> R:
        """Send a request that is not an operation, and wait for its reply without a timeout.

        If the run or its messages are gone, or the worker has left, this ends the job and raises `TurnEnded`.
        """
        try:
            return await self._connection.request(
                self.offer.space, request, patient=True, on_deferred=on_deferred
            )
        except RunwireError as error:
            if error.code not in ("not_found", "unreachable"):
                raise
            self.cancel()
            raise TurnEnded(
                "superseded", "worker_lost" if self._connection.closed else "superseded"
            ) from None

    async def add_usage(self, usage: w.AddUsage) -> None:
        """Report tokens in a task of their own, which outlives a cancellation and which a drain waits for."""
        await shielded(self._start_task(self.request(usage)))

    async def read_message(self, id: str) -> Message:
        """Read one of the run's messages, with nothing cut from it."""
        return await self.request(GetMessage(self.offer.run, id, True))

    async def whole_results(self, outcome: w.Outcome) -> list[Message]:
        """Return the tools' messages of a round's outcome, with nothing cut from them."""
        return [await self.read_message(each.id) if each.dropped_chars else each for each in outcome.messages]

    async def read_steered_transcript(self, bound: HistoryBound) -> list[Message]:
        """Read the run's messages, after what the turn has sent and the `steer` messages that wait for it.

        Taking steering costs a commit, and there seldom is any. So a turn with nothing unsent reads first.
        A turn that was replaced while it read has another's transcript, so the fence must cancel it.
        A paused turn takes none, because it reads only what it had read before.
        """
        if self.is_paused or not (self.operations.sending or self.cancelled):
            transcript, is_own, had_steering = await self._read_transcript(bound)
            if is_own and (self.is_paused or not had_steering):
                return transcript
            transcript.clear()
        await self.operations.execute(ops.TakeSteering())
        transcript, is_own, _ = await self._read_transcript(bound)
        if not (is_own or self.assignment.silent):
            await self.operations.execute(ops.TakeSteering())
        return transcript

    async def _read_transcript(self, bound: HistoryBound) -> tuple[list[Message], bool, bool]:
        """Read enough of the run's last messages to fill a bound.

        Also gives whether the run was still at the turn's generation, and whether steering was waiting.
        They count against the worker's history budget until the job ends, waits or reads them again.
        """
        offer = self.offer
        budget = self._history_budget
        budget.release(offer)
        answered = None if self.assignment.silent else self.assignment.message.id
        read = TranscriptEnd(offer.name, bound, answered)
        is_own, had_steering = True, False
        try:
            async with budget.reader_permit(offer.space):
                while not read.is_enough:
                    await budget.wait_for_room(offer)
                    page = await self.request(
                        GetHistory(offer.run, read.first_id, read.next_limit, offer.name)
                    )
                    budget.add(offer, size_of_messages(page.messages))
                    read.add(page)
                    is_own &= page.generation == self.assignment.generation
                    had_steering |= page.has_steering
        finally:
            if self._wait_count or self.cancelled:
                budget.release(offer)
        return read.messages(), is_own, had_steering

    # Waiting for outcomes

    async def execute_and_wait(self, operation: ops.SealRound | ops.Ask | ops.AskApproval) -> w.Outcome:
        """Start a round of tool calls or a question, and wait for its outcome."""
        async with self._waiting():
            (id,) = await self.operations.execute(operation)
            outcome = await self._await_outcome(id)
            if not isinstance(operation, ops.AskApproval) and operation.key is None:
                del self._outcomes[id]  # with no effect key, nothing can ask for it again
            return outcome

    async def outcome(self, id: str) -> w.Outcome:
        """Return the outcome of something that the job has started, such as a child, waiting if need be."""
        if id in self._outcomes:
            return self._outcomes[id]
        async with self._waiting():
            return await self._await_outcome(id)

    @asynccontextmanager
    async def _waiting(self) -> AsyncIterator[None]:
        """Give back a turn's slot and history budget during the block, and then take the slot again."""
        if self.slot and not self._wait_count:
            self.operations.enqueue(ops.SetState("waiting"))
            self.slot.give_back()
            self._history_budget.release(self.offer)
        self._wait_count += 1
        try:
            yield
        finally:
            self._wait_count -= 1
            if self.slot and not (self._wait_count or self.cancelled):
                await self._run_in_slot()

    async def _await_outcome(self, id: str) -> w.Outcome:
        """Wait until an outcome has been collected. Raises `TurnEnded` if the job ends first."""
        if id not in self._outcomes and not self.cancelled:
            arrived = self._awaited_outcomes.setdefault(id, asyncio.Event())
            self._go_on_draining()
            await arrived.wait()
        if id not in self._outcomes:
            refusal = self.operations.refusal
            raise refusal.exception() if refusal else TurnEnded("superseded", "superseded")
        return self._outcomes[id]

    def collect_outcomes(self, settled_count: int = 0) -> None:
        """Note that the broker has `settled_count` outcomes for the job, and fetch any that are missing."""
        self._settled_count = max(self._settled_count, settled_count)
        if self.collected_count < self._settled_count and not (self._collecting or self.cancelled):
            self._collecting = True
            request = w.Collect(self.offer.run, self.offer.job, self.collected_count)
            self._connection.submit(self.offer.space, request, self._on_collected)

    def _on_collected(self, outcomes: tuple[w.Outcome, ...] | RunwireError) -> None:
        self._collecting = False
        if isinstance(outcomes, RunwireError) or not outcomes:
            return  # the job has ended, or else the next heartbeat's reply starts another try
        self.collected_count += len(outcomes)
        for outcome in outcomes:
            self._outcomes[outcome.id] = outcome
            if arrived := self._awaited_outcomes.pop(outcome.id, None):
                arrived.set()
        self.collect_outcomes()

    # Ending

    def cancel(self, *, failed: bool = False) -> None:
        """End the job on this worker: release what it holds, and call the functions in `on_cancel`.

        One of those cancels the job's task, which only avoids wasted work, such as paid model calls. If the
        user's code goes on, the broker's fence refuses what it writes. `failed` says that the broker has
        failed the job.
        """
        if self.cancelled:
            return
        self.cancelled = True
        self._cancelled_as_failed = failed
        self._history_budget.release(self.offer)
        if self.slot:
            self.slot.give_back()
        # Drop each reference back to the job, or its files and history would stay until a garbage collection.
        callbacks = self.on_cancel
        self.on_cancel = []
        if self._has_assignment:
            self.operations.on_refused = lambda: None
        for callback in callbacks:
            callback()
        for arrived in self._awaited_outcomes.values():  # the agent may wait in tasks that nobody cancels
            arrived.set()

    @property
    def failed_by_broker(self) -> bool:
        """Whether the broker has ended the job as failed, as its watchdog does with an agent that hangs."""
        refusal = self.operations.refusal and self.operations.refusal.exception()
        return self._cancelled_as_failed or (isinstance(refusal, TurnEnded) and refusal.state == "failed")

    def drain(self) -> None:
        """Note that the worker is draining. A resumable or paused turn is handed back once it only waits.

        Any other worker can go on with such a turn, so this one need not stay for it.
        """
        self._draining = True
        if (self._resumable or self.is_paused) and self._awaited_outcomes and not self.running_calls:
            self.hand_back()

    def note_call_ended(self, id: str) -> None:
        """Note that a reported call has its result, which may be all that a drain was waiting for."""
        self.running_calls.discard(id)
        self._go_on_draining()

    def _go_on_draining(self) -> None:
        if self._draining and self.collected_count >= self._settled_count:
            self.drain()

    def hand_back(self) -> None:
        """Give the job back to the broker. If it is not claimed yet, `claim` does so after its reply."""
        self._handed_back = True
        if self._has_assignment:
            with suppress(RunwireError):
                self.operations.enqueue(self._hand_back_operation())

    def _hand_back_operation(self) -> ops.HandBack:
        return ops.HandBack(not_started=not self._tool_started)

    async def was_given_up(self) -> bool:
        """Whether the job has been cancelled or handed back, so that an exception in it is not its own fault.

        A program that exits cancels all its tasks at once. So this first gives the worker's task a moment to
        hand the job back, and then waits until the broker has heard of that.
        """
        if not self.cancelled:
            await asyncio.sleep(0)
        if self._handed_back and not self.cancelled:
            with suppress(RunwireError):
                await self.operations.execute(self._hand_back_operation())
        return self.cancelled or self._handed_back
