"""Finding what is new in a run's messages, for a reader that can only add to what it has passed on.

A terminal cannot unprint text, and a stock front end's stream cannot take a chunk back, so each character
must be passed on exactly once. Events cannot ensure that, because a snapshot may replace any number of them.
So this module counts how much of each message has been passed on, and compares that count with the message
as it is in the current state. A resync, a restart and a slow reader are then all the usual case.

A view holds only the end of a long message's prose (its text and reasoning), and only the start of a large
value in any other part. When the view no longer holds what the reader needs, the whole message is fetched.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Protocol

from runwire.sync.patience import read_patiently
from runwire_protocol.content.parts import PROSE, Data, Part, Reasoning, Text
from runwire_protocol.events import TextAppended
from runwire_protocol.state import Message


class MessageUpdate(NamedTuple):
    """What is new in one message since the reader's last update on it."""

    message: Message
    parts: tuple[Part, ...]
    """The new parts. A part of prose holds only its new characters.

    A `Data` that was replaced in place comes again, with the same `id`.
    """
    status: str
    """The message's status, or `removed` if the message no longer exists."""


class MessageDiff:
    """Counts how much of one message a reader has been given, and finds the rest.

    `load_whole` fetches a message with nothing cut. With `needs_whole_values` it is also called for a new
    part whose value the view has cut short, such as a tool call with large arguments.
    """

    def __init__(
        self,
        message: Message,
        load_whole: Callable[[Message], Awaitable[Message]],
        *,
        needs_whole_values: bool,
    ) -> None:
        self.message = message
        """The view's copy of the message at the last comparison."""
        self._load_whole = load_whole
        self._needs_whole_values = needs_whole_values
        self._given_chars = 0
        """How many characters of prose the reader has been given."""
        self._given_other_parts = 0
        """How many parts that are not prose the reader has been given."""
        self._given_data = _data_by_id(message)
        """The last value that the reader has been given of each `Data` that can be replaced."""
        self._view_chars = 0
        """How many characters of prose the view has received. After a fetch, the reader may have more."""

    async def compare(self, message: Message) -> MessageUpdate:
        """Return what a view's copy of the message has that the reader has not been given."""
        self.message = message
        replaced = self._replaced_data(message)
        prose = [part for part in message.parts if isinstance(part, Text | Reasoning)]
        other_parts = [part for part in message.parts if not isinstance(part, Text | Reasoning)]
        dropped_prose_chars = message.dropped_chars - sum(part.dropped_chars for part in other_parts)
        self._view_chars = dropped_prose_chars + sum(len(part.text) for part in prose)

        lacks_prose = dropped_prose_chars > self._given_chars
        lacks_values = any(
            part.dropped_chars for part in (*replaced, *other_parts[self._given_other_parts :])
        )
        if lacks_prose or (lacks_values and self._needs_whole_values):
            whole = await self._load_whole(message)
            whole_data = _data_by_id(whole)
            replaced = tuple(whole_data.get(part.id, part) for part in replaced)
            self._given_data |= whole_data
            new_parts = self._take_new(whole.parts, 0)
        else:
            new_parts = self._take_new(message.parts, dropped_prose_chars)
        self._given_data |= _data_by_id(message)
        return MessageUpdate(message, (*replaced, *new_parts), message.status)

    async def revise(self, message: Message) -> tuple[Data, ...]:
        """Return the `Data` parts that were replaced in place, whole, and count only those as given."""
        replaced = self._replaced_data(message)
        if any(part.dropped_chars for part in replaced):
            whole_data = _data_by_id(await self._load_whole(message))
            replaced = tuple(whole_data.get(part.id, part) for part in replaced)
        self.message = message
        self._given_data |= _data_by_id(message)
        return replaced

    def take_replaced_data(self, message: Message) -> tuple[Data, ...]:
        """Return the `Data` parts that were replaced in place, and count them as given."""
        replaced = self._replaced_data(message)
        self._given_data |= _data_by_id(message)
        return replaced

    def append(self, deltas: Sequence[TextAppended]) -> MessageUpdate | None:
        """Return the new prose in `deltas`, if any. Unlike `compare`, it does not need the view's state.

        `deltas` must be all that the view has applied since the last call of `compare` or `append`.
        """
        if len(deltas) == 1 and self._given_chars == self._view_chars:  # a reader that keeps up
            return self._append_one(deltas[0])
        parts: list[Part] = []
        for (id, kind), group in groupby(deltas, attrgetter("message_id", "kind")):
            if id == self.message.id:
                text = "".join([delta.text for delta in group])
                parts += self._take_new([PROSE[kind](text)], self._view_chars)
                self._view_chars += len(text)
        return MessageUpdate(self.message, tuple(parts), "streaming") if parts else None

    def _append_one(self, delta: TextAppended) -> MessageUpdate | None:
        if delta.message_id != self.message.id or not delta.text:
            return None
        self._given_chars = self._view_chars = self._view_chars + len(delta.text)
        return MessageUpdate(self.message, (PROSE[delta.kind](delta.text),), "streaming")

    def _replaced_data(self, message: Message) -> tuple[Data, ...]:
        """Return the `Data` parts whose values the reader may lack.

        Two values that are cut short can differ only in what is cut, so any new copy of one counts.
        """
        return tuple(
            part
            for id, part in _data_by_id(message).items()
            if (given := self._given_data.get(id, part)) is not part and (part.dropped_chars or part != given)
        )

    def _take_new(self, parts: Sequence[Part], offset_chars: int) -> tuple[Part, ...]:
        """Return what is new in `parts`, whose prose starts at `offset_chars`, and count it as given."""
        new: list[Part] = []
        other_parts = 0
        for part in parts:
            if isinstance(part, Text | Reasoning):
                if text := part.text[max(0, self._given_chars - offset_chars) :]:
                    new.append(type(part)(text))
                offset_chars += len(part.text)
            else:
                other_parts += 1
                if other_parts > self._given_other_parts:
                    new.append(part)
        self._given_chars = max(self._given_chars, offset_chars)
        self._given_other_parts = max(self._given_other_parts, other_parts)
        return tuple(new)


def _data_by_id(message: Message) -> dict[str | None, Data]:
    return {part.id: part for part in message.parts if isinstance(part, Data) and part.id is not None}


class MessageSource(Protocol):
    """The methods of `Run` that read messages which a view no longer holds."""

    async def message(self, id: str) -> Message: ...

    async def history(self, *, before: str | None = None, limit: int = 100) -> list[Message]: ...


class TranscriptDiff:
    """Finds what is new in all the messages of a view, of which several may be streaming at once.

    It follows a message while the view holds it, so it does not notice when an older one is removed.
    """

    def __init__(self, run: MessageSource) -> None:
        self._run = run
        self._diffs: dict[str, MessageDiff] = {}
        """The messages that the view held at the last comparison, by id, oldest first."""
        self._started = False
        self._id_before: str | None = None
        """The id of the message before those, or None if they were the start of the transcript."""

    async def compare(self, messages: Sequence[Message]) -> list[MessageUpdate]:
        """Return the removals and then the additions since the last call, given the view's `messages`.

        Messages that passed through the view between two calls, or never were in it, are fetched from the
        run's history.
        """
        places = {message.id: place for place, message in enumerate(messages)}
        removals: list[MessageUpdate] = []
        paged_out: list[Message] = []
        newest_id = self._id_before  # of the known messages that still exist
        for id, diff in self._diffs.items():
            if id not in places:
                whole = await read_patiently(partial(self._run.message, id))
                if not whole:
                    removals.append(MessageUpdate(diff.message, (), "removed"))
                    continue
                paged_out.append(whole if diff.message.status == "streaming" else diff.message)
            newest_id = id
        if messages and not self._started:
            page = await read_patiently(partial(self._run.history, before=messages[0].id, limit=1))
            self._id_before = page[0].id if page else None
        elif messages and newest_id not in places:
            paged_out += await self._fetch_between(newest_id, messages[0].id)
        self._started = True
        self._id_before = paged_out[-1].id if paged_out else self._id_before
        for older in messages[: places.get(newest_id or "", -1) + 1]:  # a cut brings these back into the view
            self._diff_of(older)
        additions = [await self._compare_one(message) for message in (*paged_out, *messages)]
        self._diffs = {id: self._diffs[id] for id in places}
        return [*removals, *filter(None, additions)]

    async def _compare_one(self, message: Message) -> MessageUpdate | None:
        """Return a message's update, or None if it has nothing new or is gone."""
        known = self._diffs.get(message.id)
        if known and known.message.status != "streaming":
            replaced = known.take_replaced_data(message)
            return MessageUpdate(message, replaced, "complete") if replaced else None
        update = await read_patiently(partial(self._diff_of(message).compare, message))
        return update if update and (update.parts or update.status != "streaming") else None

    def _diff_of(self, message: Message) -> MessageDiff:
        if message.id not in self._diffs:
            run = self._run
            self._diffs[message.id] = MessageDiff(
                message, lambda cut: run.message(cut.id), needs_whole_values=False
            )
        return self._diffs[message.id]

    async def _fetch_between(self, first_id: str | None, last_id: str) -> list[Message]:
        """Fetch the messages between two others, or none if the first is gone. None stands for the start."""
        missed: list[Message] = []
        while page := await read_patiently(partial(self._run.history, before=last_id)):
            ids = [message.id for message in page]
            if first_id in ids:
                return page[ids.index(first_id) + 1 :] + missed
            missed = page + missed
            last_id = ids[0]
        return [] if first_id else missed
