"""A turn or a tool call, while this worker holds it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from msgspec import Raw

from runwire.agents.capacity.memory import HistoryBudget, size_of_messages
from runwire.agents.capacity.slots import Slot
from runwire.agents.operations import Operations
from runwire.transport.connection import Connection
from runwire_protocol import worker_commands as w
from runwire_protocol.commands import GetHistory, GetMessage, Request
from runwire_protocol.content.values import encode_value
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.state import Message

R = TypeVar("R")


class Job:
    assignment: w.Assignment
    operations: Operations

    def __init__(self, connection: Connection, offer: w.Offered, budget: HistoryBudget) -> None:
        self.connection, self.offer, self._budget = connection, offer, budget
        self.claimed = self.cancelled = self.resumable = self.draining = False
        self._began = self._handed_back = self._failed = False
        self.held = False
        """Whether the broker has granted its claim. A large assignment may still be waiting its turn."""
        self.in_line = False
        """Whether it waits for a slot, before its claim."""
        self.slot: Slot | None = None
        self.on_cancel: list[Callable[[], object]] = []
        self.collected = 0
        self._settled = 0
        self._collecting = False
        self._outcomes: dict[str, w.Outcome] = {}
        self._expected: dict[str, asyncio.Event] = {}
        self._waits = 0

    async def claim(self, worker: str, traits: w.Traits) -> None:
        offer = self.offer
        self.assignment = await self.ask(
            w.Claim(offer.run, offer.job, offer.attempt, worker, traits), on_deferred=self._hold
        )
        self._hold()
        self.operations = Operations(self.connection, offer, self.assignment.generation, self.cancel)
        self.claimed, self.resumable = True, traits.resumable
        if self._handed_back:
            await self.operations.do(w.HandBack(not self._began))
            raise TurnEnded("superseded", "worker_lost")
        self.hear_settled(self.assignment.settled)

    def _hold(self) -> None:
        self.held = True

    @property
    def failed(self) -> bool:
        """Whether the broker has failed it, as the watchdog does."""
        refusal = self.operations.refusal and self.operations.refusal.exception()
        return self._failed or (isinstance(refusal, TurnEnded) and refusal.state == "failed")

    def encode(self, value: Any, what: str) -> Raw | None:
        """A user's value, ready to be a field of an operation."""
        return encode_value(value, what, self.connection.limits.max_json_depth)

    async def ask(self, request: Request[R], *, on_deferred: Callable[[], None] | None = None) -> R:
        try:
            return await self.connection.request(
                self.offer.space, request, patient=True, on_deferred=on_deferred
            )
        except RunwireError as error:
            if error.code not in ("not_found", "unreachable"):
                raise
            self.cancel()  # its run or its messages are gone, or this worker has left
            raise TurnEnded("superseded", "worker_lost" if self.connection.closed else "superseded") from None

    async def whole(self, message: Message) -> Message:
        return (
            await self.ask(GetMessage(self.offer.run, message.id, True)) if message.dropped_chars else message
        )

    async def transcript(self) -> list[Message]:
        """The run's messages, whole. They count against the budget until it ends, waits or reads again."""
        offer, budget = self.offer, self._budget
        budget.release(offer)
        pages: list[tuple[Message, ...]] = []
        more, before = True, None
        try:
            async with budget.reading(offer.space):
                while more:
                    await budget.wait_for_room(offer)
                    page = await self.ask(GetHistory(offer.run, before, 100_000, True))
                    budget.add(offer, size_of_messages(page.messages))
                    pages.append(page.messages)
                    if more := page.more:
                        before = page.messages[0].id
        finally:
            if self._waits or self.cancelled:
                budget.release(offer)
        return [message for messages in reversed(pages) for message in messages]

    def cancel(self, *, failed: bool = False) -> None:
        """Cancelling only saves money. If the code goes on, the broker's fence refuses what it writes."""
        if not self.cancelled:
            self.cancelled, self._failed = True, failed
            self._budget.release(self.offer)
            if self.slot:
                self.slot.give_back()
            # Nothing may refer back to it, or its files and history would stay until a garbage collection.
            callbacks, self.on_cancel = self.on_cancel, []
            if self.claimed:
                self.operations.on_refused = lambda: None
            for callback in callbacks:
                callback()
            for event in self._expected.values():  # the agent may wait in tasks that nobody cancels
                event.set()

    def hand_back(self) -> None:
        """One whose claim is on its way is handed back when that arrives."""
        self._handed_back = True
        if self.claimed:
            with suppress(RunwireError):
                self.operations.tell(w.HandBack(not self._began))

    def begin(self) -> None:
        """Say that a call's tool is about to run. One that has been handed back must not."""
        if self._handed_back:
            raise TurnEnded("superseded", "worker_lost")
        self._began = True

    async def is_over(self) -> bool:
        """Whether an exception is no fault of the job's own.

        A program that ends cancels all its tasks at once. So give the worker's a moment to hand this back,
        and then stay until the broker has heard that.
        """
        if not self.cancelled:
            await asyncio.sleep(0)
        if self._handed_back and not self.cancelled:
            with suppress(RunwireError):
                await self.operations.do(w.HandBack(not self._began))
        return self.cancelled or self._handed_back

    def drain(self) -> None:
        """A resumable turn that only waits can go on with any worker, so it leaves at once."""
        self.draining = True
        if self.resumable and self._expected:
            self.hand_back()

    async def start(self) -> None:
        await self.take_slot()
        await self._run_in_slot()

    async def take_slot(self) -> None:
        """A turn that finds the worker full says so, or the watchdog would take it for a silent one."""
        assert self.slot
        if not self.slot.free:
            self.operations.tell(w.SetState("waiting"))
        await self.slot.take()

    async def _run_in_slot(self) -> None:
        assert self.slot
        await self.slot.take()
        if self._waits or self.cancelled:
            self.slot.give_back()
        else:
            self.operations.tell(w.SetState("running"))

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """While a turn waits for tools, a person or a child, another can use its slot."""
        if self.slot and not self._waits:
            self.operations.tell(w.SetState("waiting"))
            self.slot.give_back()
            self._budget.release(self.offer)
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            if self.slot and not (self._waits or self.cancelled):
                await self._run_in_slot()

    async def perform(self, operation: w.SealRound | w.Ask | w.AskApproval) -> w.Outcome:
        async with self.waiting():
            (id,) = await self.operations.do(operation)
            outcome = await self._await_outcome(id)
            if getattr(operation, "key", None) is None:  # nothing can ask for it again
                del self._outcomes[id]
            return outcome

    async def outcome(self, id: str) -> w.Outcome:
        if id in self._outcomes:
            return self._outcomes[id]
        async with self.waiting():
            return await self._await_outcome(id)

    async def _await_outcome(self, id: str) -> w.Outcome:
        if id not in self._outcomes and not self.cancelled:
            arrived = self._expected.setdefault(id, asyncio.Event())
            if self.draining and self.collected >= self._settled:
                self.drain()
            await arrived.wait()
        if id not in self._outcomes:
            refusal = self.operations.refusal
            raise refusal.exception() if refusal else TurnEnded("superseded", "superseded")
        return self._outcomes[id]

    def hear_settled(self, count: int) -> None:
        self._settled = max(self._settled, count)
        if self.collected < self._settled and not (self._collecting or self.cancelled):
            self._collecting = True
            request = w.Collect(self.offer.run, self.offer.job, self.collected)
            self.connection.submit(self.offer.space, request, self._take_outcomes)

    def _take_outcomes(self, outcomes: Any) -> None:
        self._collecting = False
        if isinstance(outcomes, RunwireError) or not outcomes:
            return  # the job has ended, or else the next heartbeat's reply asks for this again
        self.collected += len(outcomes)
        for outcome in outcomes:
            self._outcomes[outcome.id] = outcome
            if arrived := self._expected.pop(outcome.id, None):
                arrived.set()
        self.hear_settled(0)
