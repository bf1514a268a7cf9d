"""What is left out of a history for a model, and the notes that tell the model so."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from runwire.adapters.formats.content import provider_data
from runwire.adapters.formats.files import left_out
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall
from runwire_protocol.messages.bounds import FEWEST_CHARS, chars_in, shorten
from runwire_protocol.state import Message

EARLIER_MESSAGES_NOTE = Message(
    "left-out", "context", (Text("The earlier messages of this conversation are left out here."),)
)
REFUSED_TEXT_NOTE = "[A message that could not be answered is left out here.]"

FRAMEWORK_PREFIX = "framework_"
"""Starts the fields of `provider_data` that no provider is sent, and that are therefore never left out."""

PartPlace = tuple[str, int]
"""A message's id, and the position of a part in that message."""


@dataclass(frozen=True)
class Omissions:
    """What to leave out, by the ids of messages. It does not touch those that a chat adds later."""

    start: str | None = None
    """The message before which all are left out."""
    caps: Mapping[PartPlace, int] = field(default_factory=dict)
    """How many characters some parts are shortened to. A file or a text with 0 is replaced by a note."""
    plain: frozenset[str] = frozenset()
    """The answers that go without their reasoning, signatures and provider's ids."""

    def __or__(self, later: "Omissions") -> "Omissions":
        return Omissions(later.start or self.start, {**self.caps, **later.caps}, self.plain | later.plain)

    def applied_to(self, history: list[Message], answered: str) -> list[Message]:
        """Return the history without what is left out. Every part keeps its position."""
        ids = [message.id for message in history]
        may_start = ids[: ids.index(answered) + 1] if answered in ids else []
        start = may_start.index(self.start) if self.start in may_start else 0
        changed = self.plain | {id for id, _ in self.caps}
        return [self._reduced(message) if message.id in changed else message for message in history[start:]]

    def _reduced(self, message: Message) -> Message:
        parts = [
            _capped(part, self.caps.get((message.id, position)))
            for position, part in enumerate(message.parts)
        ]
        return replace(message, parts=tuple(map(_plain, parts) if message.id in self.plain else parts))


def with_huge_values_shortened(history: list[Message], max_chars: int) -> list[Message]:
    """Shorten each value that is over the whole bound to half of that, or it would push out all before it."""

    def shortened(message: Message) -> Message:
        most = max(max_chars // 2, FEWEST_CHARS)
        parts = (shorten(part, most) if chars_in(part) > max_chars else part for part in message.parts)
        return replace(message, parts=tuple(parts))

    return list(map(shortened, history))


def with_notes(history: list[Message], *, is_cut: bool) -> list[Message]:
    """Finish a history from `applied_to`: drop emptied reasoning, and say if its start is left out."""
    return [EARLIER_MESSAGES_NOTE] * is_cut + [
        replace(message, parts=tuple(part for part in message.parts if part != _NO_REASONING))
        if _NO_REASONING in message.parts
        else message
        for message in history
    ]


def _capped(part: Part, cap: int | None) -> Part:
    if cap is None:
        return part
    if cap:
        return shorten(part, cap)
    return left_out(part) if isinstance(part, File) else Text(REFUSED_TEXT_NOTE, dropped_chars=1)


def _plain(part: Part) -> Part:
    if isinstance(part, Reasoning):
        return _NO_REASONING
    if isinstance(part, ToolCall):
        part = replace(part, provider_id=None)
    kept = {name: value for name, value in provider_data(part).items() if name.startswith(FRAMEWORK_PREFIX)}
    return replace(part, provider_data=kept or None)


def has_providers_data(part: Part) -> bool:
    """Whether a part has anything that `Omissions.plain` leaves out."""
    return _plain(part) != part


_NO_REASONING = Reasoning("")
