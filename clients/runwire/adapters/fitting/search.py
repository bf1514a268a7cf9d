"""One turn's search for a history that its server answers."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from runwire.adapters.fitting.omissions import Omissions
from runwire.adapters.fitting.refusals import Cause
from runwire.adapters.fitting.remedies import GUESSES, REMEDIES, RefusedHistory, Remedy
from runwire_protocol.state import Message

MAX_STEPS = 30


class HistorySearch:
    """Leaves out more after each refusal, starting from `known`. `answered` is the turn's message."""

    def __init__(self, known: Omissions, answered: str) -> None:
        self.last_step = Omissions()
        self._known = known
        self._answered = answered
        self._steps: dict[Remedy, list[Omissions]] = {}
        self._wrong_guesses: set[Remedy] = set()
        self._count = 0

    @property
    def omissions(self) -> Omissions:
        return reduce(or_, (step for steps in self._steps.values() for step in steps), self._known)

    def step(self, cause: Cause, history_without: Callable[[Omissions], list[Message]]) -> bool:
        """Leave out the next thing that may help, and say whether there was one."""
        self._count += 1
        for remedy in REMEDIES[cause] if self._count <= MAX_STEPS else ():
            if remedy in self._wrong_guesses:
                continue
            steps = self._steps.setdefault(remedy, [])
            if step := remedy(
                RefusedHistory(history_without(self.omissions), self._answered, cause, len(steps))
            ):
                steps.append(step)
                self.last_step = step
                return True
            if remedy in GUESSES:
                self._wrong_guesses.add(remedy)
                steps.clear()
        return False
