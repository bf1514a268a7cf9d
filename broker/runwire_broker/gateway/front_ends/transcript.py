"""Reading a run's whole transcript, beyond what a view holds, in bounded memory."""

from collections.abc import AsyncIterator, Container
from functools import partial
from itertools import accumulate, dropwhile, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from runwire import Message, Run, RunState, RunwireError
from runwire.internal import request
from runwire_broker.gateway.front_ends.loading import MessageLoader, MessageSizes
from runwire_protocol.commands import GetHistory
from runwire_protocol.limits import KIB
from runwire_protocol.messages.front_end_ids import front_end_id

BATCH_BYTES = 256 * KIB
"""About how much of a transcript a request holds at a time, or one message if that is more."""
PAGE_MESSAGES = 100
"""How many messages of history are asked for at once."""


async def brief_state(run: Run, sizes: MessageSizes) -> RunState:
    """Fetch a run's state, and keep only its newest `BATCH_BYTES` of messages and those that are streaming.

    Each request holds its own copy of the state, so the copy must be small.
    """
    state = await run.state()
    totals = accumulate(map(sizes.of, reversed(state.messages)))
    fitting = sum(1 for _ in takewhile(lambda total: total <= BATCH_BYTES, totals))
    first = len(state.messages) - max(1, fitting)
    streaming = [message for message in state.messages[:first] if message.status == "streaming"]
    return replace(state, messages=(*streaming, *state.messages[first:]))


async def brief_state_or_none(run: Run, sizes: MessageSizes) -> RunState | None:
    """As `brief_state`, but None for a missing run: a front end opens a chat before its first message."""
    try:
        return await brief_state(run, sizes)
    except RunwireError as error:
        if error.code != "not_found":
            raise
        return None


async def backwards(run: Run, state: RunState, before: str | None = None) -> AsyncIterator[Message]:
    """Yield all of a run's messages, or those before the message `before`, newest first and cut as in a view.

    A message that is streaming is yielded as `state` has it.
    """
    streaming = {message.id: message for message in state.messages if message.status == "streaming"}
    # A view keeps a streaming message even when it has paged out later ones, so those at its start may be
    # followed by a gap. They are skipped here, and come in their places with the pages of history.
    held = () if before else state.messages
    page = [*dropwhile(lambda message: message.id in streaming, held[:-1]), *held[-1:]]
    while page := page or list((await request(run, GetHistory(run.id, before, PAGE_MESSAGES))).messages):
        message = page.pop()  # so that no page is held while the next waits its turn
        before = message.id
        yield streaming.get(message.id, message)


def is_prompt(message: Message) -> bool:
    """Return whether a message is a user's to this run. Front ends cannot show one that went to a child."""
    return message.role == "user" and not message.to_run_id


async def find_prompt(run: Run, state: RunState, id: str | None = None) -> str | None:
    """Return runwire's id for the prompt that a front end calls `id`, or without `id` for the last prompt."""
    async for message in backwards(run, state):
        if is_prompt(message) and id in (None, front_end_id(message.id)):
            return message.id
    return None


class _Batch(NamedTuple):
    """The ids of consecutive messages, newest first, that are fetched together."""

    before: str
    """The id of the message that follows them. It is empty for the newest batch, which is kept in memory."""
    ids: list[str]


class TranscriptRange:
    """Consecutive messages of a run, cut as views get them, to be iterated oldest first and repeatedly.

    History is paged backwards. So the range is first walked to its start, keeping the messages of the newest
    batch and only the ids of the others. Those are fetched again when a reader gets to them. Messages that
    were sent to a child are left out.
    """

    def __init__(self, loader: MessageLoader) -> None:
        self._loader = loader
        self.is_closed = False
        """Whether the range ends because a message with one of the roles in `until` follows it."""
        self._clear()

    @classmethod
    async def through(
        cls, loader: MessageLoader, state: RunState, last: str | None = None
    ) -> "TranscriptRange":
        """Return the range from the first message to `last`, or to the newest if `last` does not exist."""
        transcript = cls(loader)
        async for message in backwards(loader.run, state):
            if message.id == last:
                transcript._clear()
            transcript.prepend(message)
        return transcript

    @classmethod
    async def after(
        cls, loader: MessageLoader, state: RunState, id: str, until: Container[str]
    ) -> "TranscriptRange | None":
        """Return the range that follows the message `id`, or None if that message is gone.

        The range ends before the first message whose role is in `until`.
        """
        transcript = cls(loader)
        async for message in backwards(loader.run, state):
            if message.id == id:
                return transcript
            if message.role in until and not message.to_run_id:
                transcript._clear()
                transcript.is_closed = True
            else:
                transcript.prepend(message)
        return None

    def _clear(self) -> None:
        self._kept: dict[str, Message] = {}
        self._batches = [_Batch("", [])]
        self._batch_bytes = 0
        self.first_id: str | None = None

    def prepend(self, message: Message) -> None:
        """Add an older message at the start of the range. Of most messages only the id is kept."""
        if self._batch_bytes > BATCH_BYTES:
            self._batches.append(_Batch(self._batches[-1].ids[-1], []))
            self._batch_bytes = 0
        self._batches[-1].ids.append(message.id)
        self._batch_bytes += self._loader.sizes.of(message)
        if len(self._batches) == 1 or message.status == "streaming":
            self._kept[message.id] = message
        if not message.to_run_id:
            self.first_id = message.id

    async def __aiter__(self) -> AsyncIterator[Message]:
        loader = self._loader
        for before, ids in reversed(self._batches):
            page = (
                await loader.read(partial(loader.run.history, before=before, limit=len(ids)))
                if before
                else []
            )
            found = {message.id: message for message in page}
            for id in reversed(ids):
                message = self._kept.get(id) or found.get(id)
                if not message:
                    raise loader.changed_error()
                if not message.to_run_id:
                    yield message


def early_results(state: RunState) -> dict[str, Message]:
    """Return the tool results that are pending until the rest of their round is in, by their calls' ids.

    Each is an empty message that is marked as cut, so that `load_whole` fetches the result. Its files
    come only once it is in the transcript.
    """
    return {
        entry.call_id: Message(entry.id, "tool", dropped_chars=1 + len(entry.text) + entry.dropped_chars)
        for entry in state.pending
        if entry.kind == "tool_result" and entry.call_id
    }
