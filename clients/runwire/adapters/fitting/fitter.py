"""Asks a model with a turn's history, and again with less for as long as the server refuses it.

A transcript only grows, so whatever a server refused once would be in every later request. Nobody can know
beforehand what a model takes. So this finds out, by the steps in `remedies.py`.

What helped is remembered for the run, in the worker's memory. That only saves refused requests: another
worker finds it out again. Only the last step is remembered, as the ones before it may have been needless.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import TypeVar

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

MAX_TRIES = 30
REMEMBERED_RUNS = 10_000


class HistoryFitter:
    """Fits histories to one agent's model. `max_chars` bounds them from the start, unless it is None."""

    def __init__(self, max_chars: int | None) -> None:
        self._bound = HistoryBound(max_chars=checked("max_chars", max_chars, Count | None))
        self._remembered: OrderedDict[str, Omissions] = OrderedDict()

    async def ask(self, turn: Turn, request: Callable[[list[Message]], Awaitable[T]]) -> T:
        """Return what `request` gives for the turn's history. After a `RequestRefused`, call it with less.

        The history is read anew for each call, so it has the rounds that an earlier call finished. Notes in
        it tell the model what is left out. The last refusal fails the turn if nothing helps.
        """
        run = turn.run_info.key
        omissions = to_remember = remembered = self._remembered.get(run, Omissions())
        tries = 0
        while True:
            history, is_cut = await self._read(turn, omissions)
            try:
                result = await request(with_notes(history, is_cut=is_cut))
            except RequestRefused as refusal:
                step = next_omissions(RefusedHistory(history, turn.message_id, refusal.cause, tries))
                if step is None or tries == MAX_TRIES:
                    raise
                log.info("history_reduced", run=turn.run_id, agent=turn.agent, cause=refusal.cause)
                omissions |= step
                to_remember = remembered if refusal.cause == "maybe_file" else remembered | step
                tries += 1
            else:
                self._remember(run, to_remember)
                return result

    async def _read(self, turn: Turn, omissions: Omissions) -> tuple[list[Message], bool]:
        """Return the history to send, and whether it lacks earlier messages."""
        read = await history_end(turn, self._bound)
        history = cut_history(omissions.applied_to(read, turn.message_id), self._bound, turn.message_id)
        return history, len(history) < len(read)

    def _remember(self, run: str, omissions: Omissions) -> None:
        if omissions != Omissions():
            self._remembered[run] = omissions
            self._remembered.move_to_end(run)
            if len(self._remembered) > REMEMBERED_RUNS:
                self._remembered.popitem(last=False)
