"""Holds what the screen has of one run: its state, and the older and whole messages that were fetched."""

from collections.abc import Sequence

from msgspec.structs import replace

from runwire import (
    DataReplaced,
    Event,
    Message,
    MessageAdded,
    MessageRemoved,
    MessagesPaged,
    Position,
    Run,
    RunState,
    TranscriptCut,
)
from runwire_protocol.events import MessageEvent
from runwire_protocol.replicas.apply import RunReplica

PAGE_MESSAGES = 50
KEPT_MESSAGES = 500
"""How many messages from before the state's window are kept while the user is at the end of the transcript.
"""


class DisplayedRun:
    """A run's state as of the last step that was drawn, with the older messages that have been loaded.

    A view's own state can be ahead of the steps that have been drawn, so this applies them to a replica of
    its own. Older messages can change too, so a second replica holds those. Where the events cannot tell
    whether what was fetched is still right, it is forgotten, and loads again when the user looks for it.
    """

    def __init__(self, run: Run, state: RunState) -> None:
        self.run = run
        self.at_start = not state.messages
        """Whether it is known that there is no older message."""
        self.unfolded: dict[str, Message | None] = {}
        """The messages that are shown in full, by id.

        The value is the whole message if the state holds only part of it, and otherwise None.
        """
        self._replica = RunReplica(state)
        self._older = RunReplica(replace(state, messages=()))
        self._change_count = 0
        """Counts the events that may have changed a finished message, which a fetch under way may lack."""

    def read(self) -> tuple[RunState, list[Message]]:
        """Return the run's state, and all the messages to draw, oldest first."""
        state = self._replica.freeze(Position("", 0))
        return state, [
            self.unfolded.get(m.id) or m for m in (*self._older.messages.values(), *state.messages)
        ]

    def apply(self, events: Sequence[Event]) -> None:
        """Apply the events of a step. Messages that leave the state's window are kept as older ones."""
        for event in events:
            self._apply_to_fetched(event)
            self._replica.apply(event)
        first_id = next(iter(self._replica.messages), None)
        if any(isinstance(event, MessageAdded) and event.message.id == first_id for event in events):
            self._forget_fetched()  # a long import or version sends only its end, so there may be a hole

    def trim(self) -> None:
        """Drop all but the last `KEPT_MESSAGES` older messages. Call it only while scrolled to the end."""
        for id in list(self._older.messages)[:-KEPT_MESSAGES]:
            del self._older.messages[id]
            self.unfolded.pop(id, None)
            self.at_start = False

    async def load_older(self) -> None:
        """Fetch the page of history before the oldest loaded message, unless it may be stale by then."""
        if oldest_id := self._oldest_id():
            change_count = self._change_count
            page = await self.run.history(before=oldest_id, limit=PAGE_MESSAGES)
            if (oldest_id, change_count) == (self._oldest_id(), self._change_count):
                self._older.messages = {message.id: message for message in page} | self._older.messages
                self.at_start = len(page) < PAGE_MESSAGES

    async def unfold(self, message: Message) -> None:
        """Show a message in full, and fetch it if the state holds only part of it."""
        change_count = self._change_count
        whole = await self.run.message(message.id) if message.dropped_chars else None
        is_final = whole and whole.status != "streaming" and change_count == self._change_count
        self.unfolded[message.id] = whole if is_final else None

    def _apply_to_fetched(self, event: Event) -> None:
        match event:
            case MessagesPaged(ids):
                self._older.messages |= {id: self._replica.message(id) for id in ids}
            case TranscriptCut():
                self._forget_fetched()
            case MessageRemoved(id) if self._is_result(id):
                self._forget_fetched()  # it takes its call with it, out of an earlier message
            case MessageEvent(id) | DataReplaced(id) | MessageRemoved(id):
                self._change_count += 1
                self._older.apply(event)
                if id in self.unfolded:
                    self.unfolded[id] = None

    def _forget_fetched(self) -> None:
        self._change_count += 1
        self._older.messages.clear()
        self.unfolded = dict.fromkeys(self.unfolded)
        self.at_start = False

    def _is_result(self, id: str) -> bool:
        message = self._older.messages.get(id) or self._replica.messages.get(id)
        return bool(message and message.role == "tool")

    def _oldest_id(self) -> str | None:
        return next(iter(self._older.messages or self._replica.messages), None)
