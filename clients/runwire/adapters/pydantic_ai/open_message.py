"""Writes a turn's streaming message, and keeps a copy so that one response can be taken out of it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from runwire.agents.turn import Turn
from runwire_protocol.content.parts import PROSE, AddablePart, Reasoning, Text


class StreamingMessage:
    """The message that a turn is streaming.

    It holds several responses if the agent asks its model again with no call in between, and `Turn.retract`
    would take them all back.
    """

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._accepted: list[AddablePart] = []
        self._latest: list[AddablePart] = []

    @property
    def parts(self) -> list[AddablePart]:
        """What is written, with its deltas joined as the transcript joins them."""
        return list(_joined([*self._accepted, *self._latest]))

    @property
    def has_text(self) -> bool:
        return any(isinstance(part, Text) and part.text.strip() for part in self.parts)

    async def write(self, parts: Iterable[AddablePart]) -> None:
        """Add to the latest response. Text and reasoning are deltas, or signatures if they are empty."""
        for part in parts:
            self._latest.append(part)
            if isinstance(part, Text | Reasoning) and part.text:
                await self._turn.write(part.text, kind="text" if isinstance(part, Text) else "reasoning")
            else:
                await self._turn.add_part(part)

    def accept(self) -> None:
        """Keep the latest response, whatever becomes of the next."""
        self._accepted += self._latest
        self._latest = []

    async def retract(self) -> None:
        """Take back the latest response, and the drafts of its calls."""
        accepted = self._accepted
        self._accepted, self._latest = [], []
        await self._turn.retract()
        await self.write(accepted)
        self.accept()

    def close(self) -> list[AddablePart]:
        """Give the message's parts, and start another. Reporting a call does that to the turn's message."""
        parts = self.parts
        self._accepted, self._latest = [], []
        return parts


def _joined(written: list[AddablePart]) -> Iterator[AddablePart]:
    for kind, parts in groupby(written, lambda part: part.type if _delta_of(part) else None):
        if kind:
            yield PROSE[kind]("".join(map(_delta_of, parts)))
        else:
            yield from parts


def _delta_of(part: AddablePart) -> str:
    return part.text if isinstance(part, Text | Reasoning) else ""
