"""Reading a transcript beyond what a view holds."""

import re
from collections.abc import AsyncIterator, Container
from contextlib import suppress

from runwire import Message, Run, RunState, RunwireError

VERSION = ":v:"
"""Front ends keep a message's id through an edit. Ours is then theirs, this, and 16 hex digits."""
_VERSION = re.compile(VERSION + "[0-9a-f]{16}$")


def their_id(id: str) -> str:
    return _VERSION.sub("", id)


async def state_of(run: Run) -> RunState | None:
    """A front end opens a chat before its first message, so a missing run is no error."""
    try:
        return await run.state()
    except RunwireError as error:
        if error.code != "not_found":
            raise
        return None


async def backwards(run: Run, state: RunState) -> AsyncIterator[Message]:
    """Every message, the newest first, as views get them. Front ends have no place for one to a child."""
    page = list(state.messages)
    while page:
        for message in reversed(page):
            if not message.to_run_id:
                yield message
        page = await run.history(before=page[0].id)


async def find_prompt(run: Run, state: RunState, id: str | None = None) -> str | None:
    """Our id for the user's message that a front end calls `id`, or for the last one."""
    async for message in backwards(run, state):
        if message.role == "user" and id in (None, their_id(message.id)):
            return message.id
    return None


async def whole_transcript(run: Run, state: RunState, *, through: str | None = None) -> list[Message]:
    """The messages with nothing cut, as far as `through` if that still exists."""
    messages = [message async for message in backwards(run, state)][::-1]
    with suppress(ValueError):
        del messages[[message.id for message in messages].index(through or "") + 1 :]
    return [await run.message(message.id) if message.dropped_chars else message for message in messages]


async def early_results(
    run: Run, state: RunState, calls: Container[str | None] | None = None
) -> list[Message]:
    """The results that wait for the rest of their round, or only those of `calls`."""
    waiting = [e for e in state.pending if e.kind == "tool_result" and (calls is None or e.call_id in calls)]
    return [await run.message(entry.id) for entry in waiting]
