"""Asks a model with a turn's history, and again with less for as long as the server refuses it.

A transcript only grows, so whatever a server refused once would be in every later request. Nobody can know
beforehand what a model takes. So this finds out, by the steps in `remedies.py`.

An answer from less history is a loss, so a failure that may be chance must come twice first. A refusal that
names no cause is tried again as it was. Any other failure counts only if the exchange before failed too.

What helped is remembered for the run, in the worker's memory. That only saves refused requests: another
worker finds it out again. Only the last step is remembered, as the ones before it may have been needless.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from runwire.adapters.fitting.omissions import Omissions, with_huge_values_shortened, with_notes
from runwire.adapters.fitting.refusals import RequestRefused
from runwire.adapters.fitting.remedies import has_failed
from runwire.adapters.fitting.search import HistorySearch
from runwire.agents.turn import Turn, history_end
from runwire.arguments import checked
from runwire_protocol.limits import Count
from runwire_protocol.logs import log
from runwire_protocol.messages.bounds import HistoryBound, chars_of, cut_history
from runwire_protocol.state import Message

T = TypeVar("T")

MAX_CHARS = 400_000
"""The bound on a ready-made agent's history unless it is given another: about 100,000 tokens."""

REMEMBERED_RUNS = 10_000


class _Lesson(NamedTuple):
    """What a run's earlier turns have shown."""

    omissions: Omissions = Omissions()
    hides_refusals: bool = False
    """Whether less was answered after an `unknown` failure. That may have been luck, so each turn still tries
    the whole history first."""


class HistoryFitter:
    """Fits histories to one agent's model. `max_chars` bounds them from the start, unless it is None."""

    def __init__(self, max_chars: int | None) -> None:
        self._max_chars: int | None = checked("max_chars", max_chars, Count | None)
        self._lessons: OrderedDict[str, _Lesson] = OrderedDict()

    async def ask(self, turn: Turn, request: Callable[[list[Message]], Awaitable[T]]) -> T:
        """Return what `request` gives for the turn's history. After a `RequestRefused`, call it with less.

        The history is read anew for each call, so it has the rounds that an earlier call finished. Notes in
        it tell the model what is left out. The last refusal fails the turn if nothing helps.
        """
        known = learned = self._lessons.get(turn.run_info.key, _Lesson())
        search = HistorySearch(known.omissions, turn.message_id)
        is_first = True
        while True:
            read, history = await self._read(turn, search.omissions)
            try:
                result = await request(with_notes(history, is_cut=len(history) < len(read)))
            except RequestRefused as refusal:
                read, _ = await self._read(turn, search.omissions)  # the request may have added rounds
                is_again = not is_first or known.hides_refusals or _follows_a_failure(read)
                is_first = False
                if refusal.cause in ("content", "unknown") and not is_again:
                    if refusal.cause == "content" and refusal.may_repeat:
                        continue
                    raise
                if not search.step(refusal.cause, partial(self._fitted, turn, read)):
                    raise
                is_sure = refusal.cause != "unknown"
                learned = (
                    _Lesson(known.omissions | search.last_step) if is_sure else _Lesson(known.omissions, True)
                )
                if not refusal.may_repeat:
                    self._remember(turn, learned if is_sure else known)
                    raise
                log.info("history_reduced", run=turn.run_id, agent=turn.agent, cause=refusal.cause)
            else:
                self._remember(turn, learned)
                return result

    async def _read(self, turn: Turn, omissions: Omissions) -> tuple[list[Message], list[Message]]:
        """Return the end of the turn's history, and what is to be sent of it.

        What is sent has fewer messages, unless nothing comes before it.
        """
        chars = self._max_chars
        while True:
            read = await history_end(turn, HistoryBound(max_chars=chars))
            history = self._fitted(turn, read, omissions)
            if not chars or len(history) < len(read) or chars_of(read) <= chars:
                return read, history
            chars = 2 * chars_of(read)  # values were shortened, so there is room for more messages

    def _fitted(self, turn: Turn, read: list[Message], omissions: Omissions) -> list[Message]:
        history = omissions.applied_to(read, turn.message_id)
        if self._max_chars:
            history = with_huge_values_shortened(history, self._max_chars)
        return cut_history(history, HistoryBound(max_chars=self._max_chars), turn.message_id)

    def _remember(self, turn: Turn, lesson: _Lesson) -> None:
        if lesson != _Lesson():
            self._lessons[turn.run_info.key] = lesson
            self._lessons.move_to_end(turn.run_info.key)
            if len(self._lessons) > REMEMBERED_RUNS:
                self._lessons.popitem(last=False)


def _follows_a_failure(history: list[Message]) -> bool:
    """Whether the last exchange that has ended failed."""
    last = next((message for message in reversed(history) if message.ending), None)
    return bool(last and has_failed(last))
