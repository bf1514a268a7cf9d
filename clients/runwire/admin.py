"""`Admin`, which has what spans all spaces: the change log, and the list of spaces."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import partial
from typing import Annotated, get_args

from msgspec import Meta
from msgspec.structs import astuple

from runwire.arguments import as_tuple, checked
from runwire.runs import Handle
from runwire.sync.change_reader import ChangeReader
from runwire_protocol import admin_commands as a
from runwire_protocol.changes import ChangeKind, LogEntry
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import Id

SPACES_MEASURED_AT_ONCE = 4

_Kinds = Annotated[tuple[ChangeKind, ...], Meta(min_length=1)]


class Change(LogEntry, frozen=True, dict=True):
    """One entry of the change log. It holds ids, names, states and counts, and never text.

    `id` is the same when the change comes again, and no other change ever has it. `at` is in Unix seconds.
    `author` is the person who caused it, where that is known. Which other fields are set depends on `kind`.
    """

    async def ack(self) -> None:
        """Move the consumer's cursor past this change, and so past the earlier ones of its space.

        While further changes are waiting, it returns before the cursor is stored. Closing the client waits.
        """
        acknowledge: Callable[[], Awaitable[None]] = vars(self)["_acknowledge"]
        await acknowledge()


class Admin(Handle):
    """What spans all spaces. Get it as `client.admin`. The gateway has none of it."""

    def changes(
        self, consumer: str, kinds: Iterable[ChangeKind] | None = None
    ) -> AsyncGenerator[Change, None]:
        """Follow the change log from a consumer's stored cursor. A new name starts at the oldest entry.

        Each change comes at least once, and in order within its space. Of several processes with one name,
        one at a time gets a given space. With `kinds`, only those come, and any `gap`. It waits for a broker
        that is away, for as long as it takes.
        """
        return self._changes(consumer, kinds)

    def _changes(
        self, consumer: str, kinds: Iterable[ChangeKind] | None, *, paced: bool = False
    ) -> AsyncGenerator[Change, None]:
        name = checked("consumer", consumer, Id)
        return self._read(ChangeReader(self._subscriptions.connection, name, _kinds(kinds), paced=paced))

    async def _read(self, reader: ChangeReader) -> AsyncGenerator[Change, None]:
        self._subscriptions.change_readers.add(reader)
        try:
            async with aclosing(reader.entries()) as entries:
                async for consumer, entry in entries:
                    change = Change(*astuple(entry))
                    vars(change)["_acknowledge"] = partial(reader.ack, consumer, entry.space, entry.position)
                    yield change
        finally:
            await reader.close()
            self._subscriptions.change_readers.discard(reader)

    async def forget_consumer(self, consumer: str) -> bool:
        """Remove a consumer with its cursors, and return whether there was one. Stop its processes first."""
        forgetting = a.ForgetConsumer(checked("consumer", consumer, Id))
        return await self._subscriptions.connection.request(a.CONSUMERS_SPACE, forgetting)

    async def spaces(self, *, cursor: str | None = None, limit: int = 100) -> list[a.SpaceSummary]:
        """List the spaces that have a run or a tab, by name. For more, pass the last one's `cursor`."""
        permits = asyncio.Semaphore(SPACES_MEASURED_AT_ONCE)

        async def measure(space: str) -> a.SpaceSummary:
            async with permits:
                return await self._subscriptions.connection.request(space, a.MeasureSpace())

        return await asyncio.gather(*map(measure, await self._ask(a.ListSpaces(cursor, limit))))


def _kinds(kinds: Iterable[ChangeKind] | None) -> tuple[ChangeKind, ...] | None:
    if kinds is None:
        return None
    try:  # with an empty list, the cursors would pass over the whole log
        wanted: tuple[ChangeKind, ...] = checked("kinds", as_tuple(kinds), _Kinds)
    except RunwireError:
        raise RunwireError(
            "invalid", f"`kinds` is a list of one or more of: {', '.join(get_args(ChangeKind))}."
        ) from None
    return wanted
