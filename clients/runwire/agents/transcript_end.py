"""Reading a transcript backwards, a page at a time, only as far as a bounded history needs."""

from runwire_protocol.commands import Page
from runwire_protocol.messages.bounds import HistoryBound, chars_of
from runwire_protocol.messages.history import history_for_agent
from runwire_protocol.state import Message

FIRST_PAGE_MESSAGES = 32
"""The size of the first page where only characters are bounded. Each later page is twice the one before."""
LARGEST_PAGE_MESSAGES = 100_000
"""So many that the broker's own limits end each page."""


class TranscriptEnd:
    """The pages that an agent has read so far. `answered` is the id of a message that they must reach."""

    def __init__(self, agent: str, bound: HistoryBound, answered: str | None) -> None:
        self._agent = agent
        self._bound = bound
        self._unreached = answered
        self._pages: list[tuple[Message, ...]] = []
        self._later_results: list[Message] = []
        """The results, in the pages so far, of calls that are in pages still to be read."""
        self._count = 0
        self._chars = 0
        self.is_enough = False
        self.first_id: str | None = None
        self.next_limit = FIRST_PAGE_MESSAGES if bound.max_chars else LARGEST_PAGE_MESSAGES
        if bound.last:
            self.next_limit = min(bound.last + 1, self.next_limit)

    def add(self, page: Page) -> None:
        """Take the page that comes before those so far."""
        self._pages.append(page.messages)
        self.is_enough = not page.more or self._is_over_bound_with(page)
        self.first_id = page.messages[0].id if page.more else None
        self.next_limit = min(2 * self.next_limit, LARGEST_PAGE_MESSAGES)

    def messages(self) -> list[Message]:
        return [message for messages in reversed(self._pages) for message in messages]

    def _is_over_bound_with(self, page: Page) -> bool:
        if self._bound == HistoryBound():
            return False
        messages = [*page.messages, *self._later_results]
        history = history_for_agent(messages, self._agent)
        self._count += len(history)
        self._chars += chars_of(history)
        used = {message.id for message in history}
        results = (message for message in messages if message.role == "tool" and message.agent == self._agent)
        self._later_results = [result for result in results if result.id not in used]
        if any(message.id == self._unreached for message in page.messages):
            self._unreached = None
        return not (self._unreached or self._bound.allows(self._count, self._chars))
