"""Reading a transcript beyond what a view holds."""

import re
from collections.abc import AsyncIterator, Container
from functools import partial
from itertools import accumulate, dropwhile, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from runwire import Message, Run, RunState, RunwireError
from runwire_broker.gateway.front_ends.loading import Loader
from runwire_protocol.commands import GetHistory
from runwire_protocol.limits import KIB
from runwire_protocol.wire import pack

BATCH_BYTES = 256 * KIB
"""About how much of a transcript a request holds at a time, or one message if that is more."""
PAGE_MESSAGES = 100

VERSION = ":v:"
"""Front ends keep a message's id through an edit. Ours is then theirs, this, and 16 hex digits."""
_VERSION = re.compile(VERSION + "[0-9a-f]{16}$")


def their_id(id: str) -> str:
    return _VERSION.sub("", id)


async def brief_state(run: Run) -> RunState:
    """A snapshot with only its newest batch and what streams, since each request holds its own copy."""
    state = await run.state()
    sizes = accumulate(len(pack(message)) for message in reversed(state.messages))
    first = len(state.messages) - max(1, sum(1 for _ in takewhile(lambda size: size <= BATCH_BYTES, sizes)))
    streaming = [message for message in state.messages[:first] if message.status == "streaming"]
    return replace(state, messages=(*streaming, *state.messages[first:]))


async def state_of(run: Run) -> RunState | None:
    """A front end opens a chat before its first message, so a missing run is no error."""
    try:
        return await brief_state(run)
    except RunwireError as error:
        if error.code != "not_found":
            raise
        return None


async def backwards(run: Run, state: RunState) -> AsyncIterator[Message]:
    """Every message, the newest first, as views get them. Those that stream are as `state` has them."""
    streaming = {message.id: message for message in state.messages if message.status == "streaming"}
    # A view keeps a streaming message even when it has paged out later ones.
    page = [*dropwhile(lambda message: message.id in streaming, state.messages[:-1]), *state.messages[-1:]]
    while page:
        message = page.pop()  # so that no page is held while the next waits its turn
        yield streaming.get(message.id, message)
        if not page:
            page = list((await run._ask(GetHistory(run.id, message.id, PAGE_MESSAGES))).messages)


def is_prompt(message: Message) -> bool:
    """Whether it is a user's message to this run. Front ends have no place for one to a child."""
    return message.role == "user" and not message.to_run_id


async def find_prompt(run: Run, state: RunState, id: str | None = None) -> str | None:
    """Our id for the user's message that a front end calls `id`, or for the last one."""
    async for message in backwards(run, state):
        if is_prompt(message) and id in (None, their_id(message.id)):
            return message.id
    return None


class _Batch(NamedTuple):
    before: str
    ids: list[str]


class Transcript:
    """A stretch of a run's messages, as views get them, to be read oldest first and as often as needed.

    History is paged backwards. So it is first walked to its start, keeping the messages of the newest batch
    and only the ids of the others. Those are fetched again when a reader gets to them.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.is_closed = False
        """Whether it ends at a message of one of the roles that `after` was given."""
        self._clear()

    @classmethod
    async def through(cls, loader: Loader, state: RunState, last: str | None = None) -> "Transcript":
        """From the first message to `last`, or to the newest if `last` does not exist."""
        transcript = cls(loader)
        async for message in backwards(loader.run, state):
            if message.id == last:
                transcript._clear()
            transcript._prepend(message)
        return transcript

    @classmethod
    async def after(
        cls, loader: Loader, state: RunState, id: str, until: Container[str]
    ) -> "Transcript | None":
        """What follows a message, up to the first whose role is in `until`. None if that message is gone."""
        transcript = cls(loader)
        async for message in backwards(loader.run, state):
            if message.id == id:
                return transcript
            if message.role in until and not message.to_run_id:
                transcript._clear()
                transcript.is_closed = True
            else:
                transcript._prepend(message)
        return None

    def _clear(self) -> None:
        self._kept: dict[str, Message] = {}
        self._batches = [_Batch("", [])]
        self._batch_bytes = 0
        self.first_id: str | None = None

    def _prepend(self, message: Message) -> None:
        if self._batch_bytes > BATCH_BYTES:
            self._batches.append(_Batch(self._batches[-1].ids[-1], []))
            self._batch_bytes = 0
        self._batches[-1].ids.append(message.id)
        self._batch_bytes += len(pack(message))
        if len(self._batches) == 1 or message.status == "streaming":
            self._kept[message.id] = message
        if not message.to_run_id:
            self.first_id = message.id

    async def __aiter__(self) -> AsyncIterator[Message]:
        loader = self._loader
        for before, ids in reversed(self._batches):
            page = (
                await loader.ask(partial(loader.run.history, before=before, limit=len(ids))) if before else []
            )
            found = {message.id: message for message in page}
            for id in reversed(ids):
                if not (message := self._kept.get(id) or found.get(id)):
                    raise loader.changed()
                if not message.to_run_id:
                    yield message


def early_results(state: RunState) -> dict[str, Message]:
    """The results that wait for the rest of their round, by call. They are empty until they are loaded."""
    return {
        entry.call_id: Message(entry.id, "tool", dropped_chars=1 + len(entry.text) + entry.dropped_chars)
        for entry in state.pending
        if entry.kind == "tool_result" and entry.call_id
    }
