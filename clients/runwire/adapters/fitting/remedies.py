"""Chooses what to leave out of a history next, after a server has refused it.

A remedy gives the `Omissions` for one step, or None once it has nothing more to leave out. `REMEDIES` orders
them for each cause, from the least loss to the most.
"""

from collections.abc import Callable, Iterator, Sequence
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
    """A history as it was sent, for the turn that answers the message `answered`, after these `steps`."""

    messages: list[Message]
    answered: str
    cause: Cause
    steps: Sequence[Omissions]

    @property
    def earlier(self) -> list[Message]:
        """The messages before the one that is answered."""
        ids = [message.id for message in self.messages]
        return self.messages[: ids.index(self.answered)] if self.answered in ids else []

    @property
    def follows_a_failure(self) -> bool:
        """Whether the exchange before this one failed too."""
        ended = [message for message in self.earlier if message.ending]
        return bool(ended) and _has_failed(ended[-1])

    @property
    def shortest_chars(self) -> int:
        return _SHORTEST_CHARS if self.cause == "length" else _SHORTEST_UNSURE_CHARS


def next_omissions(refused: RefusedHistory) -> Omissions | None:
    """Return what to leave out besides, or None if nothing that could help is left."""
    return next(filter(None, (remedy(refused) for remedy in REMEDIES[refused.cause])), None)


def _earlier_files(refused: RefusedHistory) -> Omissions | None:
    return _some_files(refused.earlier, refused.steps)


def _own_files(refused: RefusedHistory) -> Omissions | None:
    """Leave out the files that the user just sent, and those that the turn's tools gave."""
    return _some_files(refused.messages[len(refused.earlier) :], refused.steps)


def _some_files(messages: list[Message], steps: Sequence[Omissions]) -> Omissions | None:
    """Leave out files that are not text, as many again as the steps so far have.

    Fewer models take other files than take images, and a large file is refused sooner than a small one.
    """
    ranks: dict[PartPlace, tuple[bool, int]] = {}
    for place, part in _parts(messages):
        if isinstance(part, File) and not part.dropped_chars and (content := content_of(part)).text is None:
            ranks[place] = content.media_type in IMAGE_TYPES, -len(part.data or b"")
    ids = {message.id for message in messages}
    dropped = sum(id in ids for step in steps for id, _ in step.caps)
    suspects = sorted(ranks, key=lambda place: ranks[place])[: max(dropped, 1)]
    return Omissions(caps=dict.fromkeys(suspects, 0)) if suspects else None


def _providers_own_data(refused: RefusedHistory) -> Omissions | None:
    """Leave out reasoning and signatures, which another model may have written, or which no longer fit."""
    ids = {id for (id, _), part in _parts(refused.messages) if has_providers_data(part)}
    return Omissions(plain=frozenset(ids)) if ids else None


def _failed_messages(refused: RefusedHistory) -> Omissions | None:
    """Leave out the text of earlier messages whose exchange failed, as a filter may refuse just those."""
    failed = list(filter(_has_failed, refused.earlier))
    places = [place for place, part in _parts(failed) if _is_whole_text(part)]
    return Omissions(caps=dict.fromkeys(places, 0)) if places else None


def _has_failed(message: Message) -> bool:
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
    """Leave out the older half. At first it is a third, as a chat mostly outgrows a model by one exchange."""
    chars = chars_of(refused.messages)
    bound = HistoryBound(max_chars=max(1, chars // 2 if refused.steps else chars * 2 // 3))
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


REMEDIES: dict[Cause, list[Callable[[RefusedHistory], Omissions | None]]] = {
    "length": [_one_huge_value, _older_messages, _own_files, _providers_own_data, _largest_values],
    "content": [
        _earlier_files,
        _own_files,
        _providers_own_data,
        _failed_messages,
        _one_huge_value,
        _older_messages,
        _largest_values,
    ],
    "file": [_earlier_files, _own_files],
    "unknown": [_earlier_files],
}
