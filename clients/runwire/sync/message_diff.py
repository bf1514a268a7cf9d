"""Taking a message piece by piece, for readers that can only add to what they have passed on."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from runwire_protocol.content.parts import Part, Reasoning, Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message

T = TypeVar("T")


class Piece(NamedTuple):
    """What is new in a message. `status` is the message's own, or `removed`."""

    message: Message
    parts: tuple[Part, ...]
    status: str


@dataclass
class Progress:
    message: Message
    prose_chars: int = 0
    other_parts: int = 0

    def take(self, parts: Sequence[Part], chars: int) -> tuple[Part, ...]:
        """Those of `parts` that are new, given that their prose starts `chars` into the message."""
        new: list[Part] = []
        others = 0
        for part in parts:
            if isinstance(part, Text | Reasoning):
                if text := part.text[max(0, self.prose_chars - chars) :]:
                    new.append(type(part)(text))
                chars += len(part.text)
            elif (others := others + 1) > self.other_parts:
                new.append(part)
        self.prose_chars, self.other_parts = max(self.prose_chars, chars), max(self.other_parts, others)
        return tuple(new)


def lacking_prose(message: Message) -> int:
    """How many characters were dropped from the start of this copy."""
    cut = sum(part.dropped_chars for part in message.parts if not isinstance(part, Text | Reasoning))
    return message.dropped_chars - cut


async def fetch(ask: Callable[[], Awaitable[T]]) -> T | None:
    """Ask for as long as the broker is away. None means that the thing is gone."""
    while True:
        try:
            return await ask()
        except RunwireError as error:
            if error.code == "not_found":
                return None
            if error.code != "unreachable":
                raise
