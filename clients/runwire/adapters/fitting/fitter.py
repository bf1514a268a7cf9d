"""Asks a model with a turn's history, and again with less for as long as the server refuses it.

A transcript only grows, so whatever a server refused once would be in every later request. Nobody can know
beforehand what a model takes. So this finds out, by the steps in `remedies.py`.

What helped is remembered for the run, in the worker's memory. That only saves refused requests: another
worker finds it out again. Only the last step is remembered, as the ones before it may have been needless.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeVar

from runwire.adapters.fitting.omissions import Omissions, with_notes
from runwire.adapters.fitting.refusals import RequestRefused
from runwire.adapters.fitting.remedies import RefusedHistory, next_omissions
from runwire.agents.turn import Turn, history_end
from runwire.arguments import checked
from runwire_protocol.limits import Count
from runwire_protocol.logs import log
from runwire_protocol.messages.bounds import HistoryBound, cut_history
from runwire_protocol.state import Message

T = TypeVar("T")

MAX_CHARS = 400_000
"""The bound on a ready-made agent's history unless it is given another: about 100,000 tokens."""

MAX_STEPS = 30
REMEMBERED_RUNS = 10_000


class _Lesson(NamedTuple):
    """What a run's earlier turns have shown."""

    omissions: Omissions = Omissions()
    hides_refusals: bool = False
    """Whether less was answered after a failure that named no cause. That may have been luck, so each turn
    still tries the whole history first."""


class HistoryFitter:
    """Fits histories to one agent's model. `max_chars` bounds them from the start, unless it is None."""

    def __init__(self, max_chars: int | None) -> None:
        self._bound = HistoryBound(max_chars=checked("max_chars", max_chars, Count | None))
        self._lessons: OrderedDict[str, _Lesson] = OrderedDict()

    async def ask(self, turn: Turn, request: Callable[[list[Message]], Awaitable[T]]) -> T:
        """Return what `request` gives for the turn's history. After a `RequestRefused`, call it with less.

        The history is read anew for each call, so it has the rounds that an earlier call finished. Notes in
        it tell the model what is left out. The last refusal fails the turn if nothing helps.
        """
        known = learned = self._lessons.get(turn.run_info.key, _Lesson())
        steps: list[Omissions] = []
        while True:
            omissions = reduce(or_, steps, known.omissions)
            history, is_cut = await self._read(turn, omissions)
            try:
                result = await request(with_notes(history, is_cut=is_cut))
            except RequestRefused as refusal:
                history, _ = await self._read(turn, omissions)  # the request may have added rounds
                step = _next_step(RefusedHistory(history, turn.message_id, refusal.cause, steps), known)
                if step is None:
                    raise
                is_sure = refusal.cause != "unknown"
                learned = (
                    known._replace(omissions=known.omissions | step)
                    if is_sure
                    else _Lesson(known.omissions, True)
                )
                if not refusal.may_repeat:
                    self._remember(turn, learned)
                    raise
                log.info("history_reduced", run=turn.run_id, agent=turn.agent, cause=refusal.cause)
                steps.append(step)
            else:
                self._remember(turn, learned)
                return result

    async def _read(self, turn: Turn, omissions: Omissions) -> tuple[list[Message], bool]:
        """Return the history to send, and whether it lacks earlier messages."""
        read = await history_end(turn, self._bound)
        history = cut_history(omissions.applied_to(read, turn.message_id), self._bound, turn.message_id)
        return history, len(history) < len(read)

    def _remember(self, turn: Turn, lesson: _Lesson) -> None:
        if lesson != _Lesson():
            self._lessons[turn.run_info.key] = lesson
            self._lessons.move_to_end(turn.run_info.key)
            if len(self._lessons) > REMEMBERED_RUNS:
                self._lessons.popitem(last=False)


def _next_step(refused: RefusedHistory, known: _Lesson) -> Omissions | None:
    """Choose what to leave out next. A failure with no cause counts as a refusal once it has come again."""
    if refused.cause == "unknown" and (known.hides_refusals or refused.follows_a_failure):
        refused = replace(refused, cause="content")
    return next_omissions(refused) if len(refused.steps) < MAX_STEPS else None
