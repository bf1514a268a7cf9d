"""The ways to leave more out of a history, and the order in which they are tried for each cause.

A remedy gives the `Omissions` for one step, or None once it has nothing more to leave out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runwire.adapters.fitting.omissions import Omissions, PartPlace, has_providers_data
from runwire.adapters.fitting.refusals import Cause
from runwire.adapters.formats.files import IMAGE_TYPES
from runwire_protocol.content.files import content_of
from runwire_protocol.content.parts import File, Part, Text
from runwire_protocol.messages.bounds import HistoryBound, can_shorten, chars_in, chars_of, cut_history
from runwire_protocol.state import Message

_SHORTEST_CHARS = 200
"""No value is shortened below this."""
_SHORTEST_UNSURE_CHARS = 2000
"""Nor below this, where the server has not said that the request is too long."""


@dataclass(frozen=True)
class RefusedHistory:
    """A history as it was sent, for the turn that answers the message `answered`."""

    messages: list[Message]
    answered: str
    cause: Cause
    tries: int
    """How many steps the remedy has taken so far."""

    @property
    def earlier(self) -> list[Message]:
        """The messages before the one that is answered."""
        ids = [message.id for message in self.messages]
        return self.messages[: ids.index(self.answered)] if self.answered in ids else []

    @property
    def shortest_chars(self) -> int:
        return _SHORTEST_CHARS if self.cause == "length" else _SHORTEST_UNSURE_CHARS


Remedy = Callable[[RefusedHistory], Omissions | None]


def _some_files(refused: RefusedHistory) -> Omissions | None:
    """Leave out files that are not text: one, another, and then twice as many with each step.

    Fewer models take other files than take images, so those go first. Then earlier files go before the turn's
    own, and large ones before small ones.
    """
    earlier = {message.id for message in refused.earlier}
    ranks: dict[PartPlace, tuple[bool, bool, int]] = {}
    for place, part in _parts(refused.messages):
        if isinstance(part, File) and not part.dropped_chars and (content := content_of(part)).text is None:
            ranks[place] = content.media_type in IMAGE_TYPES, place[0] not in earlier, -len(part.data or b"")
    suspects = sorted(ranks, key=lambda place: ranks[place])[: 2 ** max(refused.tries - 1, 0)]
    return Omissions(caps=dict.fromkeys(suspects, 0)) if suspects else None


def _remaining_files(refused: RefusedHistory) -> Omissions | None:
    """Leave out files as `_some_files` does, but for good, as all else that could go has gone."""
    return _some_files(refused)


def _providers_own_data(refused: RefusedHistory) -> Omissions | None:
    """Leave out reasoning and signatures, which another model may have written, or which no longer fit."""
    ids = {id for (id, _), part in _parts(refused.messages) if has_providers_data(part)}
    return Omissions(plain=frozenset(ids)) if ids else None


def _failed_messages(refused: RefusedHistory) -> Omissions | None:
    """Leave out the text of earlier messages whose exchange failed, as a filter may refuse just those."""
    failed = list(filter(has_failed, refused.earlier))
    places = [place for place, part in _parts(failed) if _is_whole_text(part)]
    return Omissions(caps=dict.fromkeys(places, 0)) if places else None


def has_failed(message: Message) -> bool:
    return bool(message.ending and message.ending.state == "failed")


def _is_whole_text(part: Part) -> bool:
    return isinstance(part, Text | File) and not part.dropped_chars


def _one_huge_value(refused: RefusedHistory) -> Omissions | None:
    """Halve a value that is most of the history, rather than lose all else, unless the user just sent it."""
    sizes = _sizes([message for message in refused.messages if message.id != refused.answered])
    least = max(chars_of(refused.messages) // 2, 2 * refused.shortest_chars)
    caps = {place: size // 2 for place, size in sizes.items() if size > least}
    return Omissions(caps=caps) if caps else None


def _older_messages(refused: RefusedHistory) -> Omissions | None:
    """Leave out the older third, as a chat mostly outgrows a model by one exchange, and then ever more."""
    bound = HistoryBound(max_chars=max(1, chars_of(refused.messages) * 2 // (3 + refused.tries)))
    start = cut_history(refused.messages, bound, refused.answered)[0].id
    return Omissions(start) if start != refused.messages[0].id else None


def _largest_values(refused: RefusedHistory) -> Omissions | None:
    """Shorten values to half of the largest."""
    sizes = _sizes(refused.messages)
    cap = max(sizes.values(), default=0) // 2
    caps = {place: cap for place, size in sizes.items() if size > cap}
    return Omissions(caps=caps) if cap >= refused.shortest_chars else None


def _sizes(messages: list[Message]) -> dict[PartPlace, int]:
    return {place: chars_in(part) for place, part in _parts(messages) if can_shorten(part)}


def _parts(messages: list[Message]) -> Iterator[tuple[PartPlace, Part]]:
    return (((message.id, at), part) for message in messages for at, part in enumerate(message.parts))


GUESSES: list[Remedy] = [_some_files, _providers_own_data, _failed_messages]
"""The remedies whose steps are undone if the server refuses them all. Those of the others add up."""

_LESS: list[Remedy] = [_one_huge_value, _older_messages, _remaining_files, _largest_values]

REMEDIES: dict[Cause, list[Remedy]] = {
    "length": _LESS,
    "file": [*GUESSES, *_LESS],
    "reasoning": [_providers_own_data, *GUESSES, *_LESS],
    "content": [*GUESSES, *_LESS],
    "unknown": [*GUESSES, *_LESS],
}
