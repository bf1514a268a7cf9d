"""What the screen holds of one run: its state, and the history and whole messages that it has fetched."""

from runwire import Event, Message, MessagesPaged, Position, Run, RunState, TranscriptCut
from runwire_protocol.replicas.apply import RunReplica

PAGE_MESSAGES = 50
KEPT_MESSAGES = 500


class Pages:
    """A view's own state can be ahead of the events that have been drawn, so this applies them again."""

    def __init__(self, run: Run, state: RunState) -> None:
        self.run = run
        self.at_start = not state.messages
        """Whether it is known that there is no older message."""
        self.unfolded: dict[str, Message | None] = {}
        """The messages that are shown in full, with the whole of those that the state has cut."""
        self._replica = RunReplica(state)
        self._older: list[Message] = []

    def read(self) -> tuple[RunState, list[Message]]:
        state = self._replica.freeze(Position("", 0))
        return state, [self.unfolded.get(m.id) or m for m in (*self._older, *state.messages)]

    def apply(self, event: Event) -> None:
        match event:
            case MessagesPaged(ids):
                self._older += map(self._replica.message, ids)
            case TranscriptCut(_, messages):
                self._older, self.at_start = [], not messages
        self._replica.apply(event)

    def trim(self) -> None:
        """Let go of old messages, while nobody is reading them."""
        for message in self._older[:-KEPT_MESSAGES]:
            self.unfolded.pop(message.id, None)
            self.at_start = False
        del self._older[:-KEPT_MESSAGES]

    async def load_older(self) -> None:
        if first := self._first():
            page = await self.run.history(before=first, limit=PAGE_MESSAGES)
            if first == self._first():
                self._older[:0] = page
                self.at_start = len(page) < PAGE_MESSAGES

    async def unfold(self, message: Message) -> None:
        whole = await self.run.message(message.id) if message.dropped_chars else None
        self.unfolded[message.id] = whole if whole and whole.status != "streaming" else None

    def _first(self) -> str | None:
        return self._older[0].id if self._older else next(iter(self._replica.messages), None)
