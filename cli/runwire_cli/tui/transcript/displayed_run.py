"""Holds what the screen has of one run: its state, and the older and whole messages that were fetched."""

from runwire import Event, Message, MessagesPaged, Position, Run, RunState, TranscriptCut
from runwire_protocol.replicas.apply import RunReplica

PAGE_MESSAGES = 50
KEPT_MESSAGES = 500
"""How many messages from before the state's window are kept while the user is at the end of the transcript.
"""


class DisplayedRun:
    """A run's state as of the last event that was drawn, with the older messages that have been loaded.

    A view's own state can be ahead of the events that have been drawn, so this applies them to a replica of
    its own.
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
        self._older: list[Message] = []

    def read(self) -> tuple[RunState, list[Message]]:
        """Return the run's state, and all the messages to draw, oldest first."""
        state = self._replica.freeze(Position("", 0))
        return state, [self.unfolded.get(m.id) or m for m in (*self._older, *state.messages)]

    def apply(self, event: Event) -> None:
        """Apply an event. Messages that leave the state's window are kept as older ones."""
        match event:
            case MessagesPaged(ids):
                self._older += map(self._replica.message, ids)
            case TranscriptCut(_, messages):
                self._older = []
                self.at_start = not messages
        self._replica.apply(event)

    def trim(self) -> None:
        """Drop all but the last `KEPT_MESSAGES` older messages. Call it only while scrolled to the end."""
        for message in self._older[:-KEPT_MESSAGES]:
            self.unfolded.pop(message.id, None)
            self.at_start = False
        del self._older[:-KEPT_MESSAGES]

    async def load_older(self) -> None:
        """Fetch the page of history before the oldest loaded message, unless that one changes meanwhile."""
        if oldest_id := self._oldest_id():
            page = await self.run.history(before=oldest_id, limit=PAGE_MESSAGES)
            if oldest_id == self._oldest_id():
                self._older[:0] = page
                self.at_start = len(page) < PAGE_MESSAGES

    async def unfold(self, message: Message) -> None:
        """Show a message in full, and fetch it if the state holds only part of it."""
        whole = await self.run.message(message.id) if message.dropped_chars else None
        self.unfolded[message.id] = whole if whole and whole.status != "streaming" else None

    def _oldest_id(self) -> str | None:
        return self._older[0].id if self._older else next(iter(self._replica.messages), None)
