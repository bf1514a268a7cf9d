"""Keeps what a graph has done to its `messages`, as the difference between them and the transcript.

The transcript decides what was said. A graph may see it otherwise: summed up, trimmed, redacted, or with
messages of its own in between. Only those *edits* are stored, and are made again in each turn. They name
messages by id, so whatever the transcript gains that the graph has not seen is simply there.
"""

import hashlib
from collections.abc import Sequence
from difflib import SequenceMatcher

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from runwire.adapters.fitting.omissions import EARLIER_MESSAGES_NOTE
from runwire.adapters.langgraph.rounds import with_whole_rounds

Edit = tuple[str | None, str | None, list[BaseMessage]]
"""The ids of the first and the last message to replace, and what replaces them.

With no first id, nothing is replaced: the new messages follow the last one, or come first if there is none.
"""

_Fingerprint = tuple[str | None, bytes]
"""A message's id, and a digest of all its fields. Graphs change messages in place, so no copy would do."""

Addition = tuple[str | None, _Fingerprint | None]

_NOTE_ID = EARLIER_MESSAGES_NOTE.id
_FINGERPRINT_SERDE = JsonPlusSerializer(pickle_fallback=True)


class EditedTranscript:
    """Gives a graph the transcript with its earlier `edits`, as `messages`, and finds its edits anew."""

    def __init__(self, transcript: Sequence[BaseMessage], edits: Sequence[Edit]) -> None:
        unique = {message.id: message for message in transcript}  # as in a graph, an id's last use counts
        unique = {message.id: message for message in _left_out_instructions(edits, unique)} | unique
        self._out_of_reach = [edit for edit in edits if _is_left_out(edit, unique)]
        """The edits of messages that are left out of this turn's history. A later turn may need them."""
        self.unedited = unique
        self._at_start = {id: _fingerprint(message) for id, message in unique.items()}
        self._stored: dict[str | None, _Fingerprint | None] = dict(self._at_start)
        """What the transcript will give the next turn. A result has its place from the time of its call."""
        self.messages = with_whole_rounds(_edited(list(unique.values()), edits))

    def began_with(self, message: BaseMessage) -> bool:
        """Whether the transcript had this very message when the graph began."""
        return message.id in self._at_start and self._at_start[message.id] == _fingerprint(message)

    def additions(self) -> list[Addition]:
        """What has been noted since the graph began."""
        return [(id, each) for id, each in self._stored.items() if self._at_start.get(id, ()) != each]

    def add_again(self, additions: list[Addition]) -> None:
        self._stored.update(additions)

    def add_response(self, response: BaseMessage) -> None:
        """Note that the transcript keeps a response."""
        self._stored[response.id] = _fingerprint(response)

    def add_call(self, call_id: str) -> None:
        """Note that the transcript has a call, by the broker's id, and so will have its result next."""
        self._stored[call_id] = None

    def add_result(self, call_id: str, result: BaseMessage | None) -> None:
        """Note that the transcript keeps the graph's `result` of a call, or else has another in its place."""
        self._stored[call_id] = _fingerprint(result) if result else (call_id, b"")

    def edits_for(self, messages: Sequence[BaseMessage]) -> list[Edit]:
        """Return the edits that turn the transcript into `messages`."""
        stored = list(filter(None, self._stored.values()))
        edits = list(self._out_of_reach)
        matcher = SequenceMatcher(None, stored, list(map(_fingerprint, messages)), autojunk=False)
        for change, start, end, new_start, new_end in matcher.get_opcodes():
            if change != "equal":
                replaced = [id for id, _ in stored[start:end]]
                first = _NOTE_ID if _NOTE_ID in replaced else next(iter(replaced), None)
                edits.append((first, stored[end - 1][0] if end else None, list(messages[new_start:new_end])))
        return edits


def _edited(transcript: list[BaseMessage], edits: Sequence[Edit]) -> list[BaseMessage]:
    """Make the edits. Of one whose first or last message is gone, what is known to be in it is replaced."""
    positions = {message.id: position for position, message in enumerate(transcript)}
    messages: list[BaseMessage] = []
    done = 0
    for first, last, new in edits:
        if last is None:
            start = end = done
        elif last in positions:
            end = positions[last] + 1
            is_from_left_out = _NOTE_ID in positions or first == _NOTE_ID
            start = end if first is None else positions.get(first, done if is_from_left_out else end - 1)
        elif first in positions:
            start, end = positions[first], positions[first] + 1
        else:
            continue
        messages += transcript[done:start] + new
        done = max(done, end)
    return messages + transcript[done:]


def _is_left_out(edit: Edit, transcript: dict[str | None, BaseMessage]) -> bool:
    first, last, _ = edit
    return _NOTE_ID in transcript and last is not None and not {first, last} & transcript.keys()


def _left_out_instructions(
    edits: Sequence[Edit], transcript: dict[str | None, BaseMessage]
) -> Sequence[BaseMessage]:
    """The first system messages that the graph added in a part of the chat that is left out. They stay."""
    for edit in edits:
        instructions = [message for message in edit[2] if isinstance(message, SystemMessage)]
        if instructions and _is_left_out(edit, transcript):
            return instructions
    return []


def _fingerprint(message: BaseMessage) -> _Fingerprint:
    _, data = _FINGERPRINT_SERDE.dumps_typed(message)
    return message.id, hashlib.blake2b(data, digest_size=16).digest()
