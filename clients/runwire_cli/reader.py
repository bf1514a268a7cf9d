"""Reading a run in a terminal, which can only add to what it has printed.

It compares states and ignores events, so that a resync, a restart and a slow reader are all the usual case.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from runwire import Message, Part, Reasoning, Run, RunState, RunwireError, Text, View
from runwire_cli.terminal import say

T = TypeVar("T")


class Piece(NamedTuple):
    """What is new in a message. `status` is the message's own, or `removed`."""

    message: Message
    parts: tuple[Part, ...]
    status: str


@dataclass
class _Progress:
    message: Message
    prose_chars: int = 0
    other_parts: int = 0

    def take(self, parts: Sequence[Part], chars: int) -> tuple[Part, ...]:
        """Those of `parts` that are new, given that their prose starts `chars` into the message."""
        new: list[Part] = []
        others = 0
        for part in parts:
            if isinstance(part, Text | Reasoning):
                if text := part.text[max(0, self.prose_chars - chars) :]:
                    new.append(type(part)(text))
                chars += len(part.text)
            elif (others := others + 1) > self.other_parts:
                new.append(part)
        self.prose_chars, self.other_parts = max(self.prose_chars, chars), max(self.other_parts, others)
        return tuple(new)


class Reader:
    """Gives each character of each message once, and fetches what a view no longer holds."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[str, _Progress] = {}

    async def read(self, messages: Sequence[Message]) -> list[Piece]:
        places = {message.id: place for place, message in enumerate(messages)}
        removed: list[Piece] = []
        paged: list[Message] = []
        newest = None  # of the known messages that still exist
        for id, progress in reversed(self._known.items()):
            if id not in places and (not newest or progress.message.status == "streaming"):
                if not (whole := await self._whole(id)):
                    removed.insert(0, Piece(progress.message, (), "removed"))
                    continue
                paged.insert(0, whole)
            newest = newest or id
        if newest and newest not in places and messages:
            paged += await self._between(newest, messages[0].id)
        for older in messages[: places.get(newest or "", 0)]:  # an edit brings these back into the view
            self._known.setdefault(older.id, _Progress(older))
        pieces = [piece for message in (*paged, *messages) if (piece := await self._news(message))]
        self._known = {id: self._known[id] for id in places}
        return removed + pieces

    async def _news(self, message: Message) -> Piece | None:
        progress = self._known.get(message.id)
        if progress and progress.message.status != "streaming":
            return None
        progress = self._known[message.id] = progress or _Progress(message)
        progress.message, parts = message, message.parts
        cut = sum(part.dropped_chars for part in parts if not isinstance(part, Text | Reasoning))
        lacking, streaming = message.dropped_chars - cut, message.status == "streaming"
        if lacking > (progress.prose_chars if streaming else 0):
            if not (whole := await self._whole(message.id)):
                return None
            parts, lacking = whole.parts, 0
        new = progress.take(parts, lacking)
        return Piece(message, new, message.status) if new or not streaming else None

    async def _whole(self, id: str) -> Message | None:
        return await fetch(partial(self._run.message, id))

    async def _between(self, first: str, last: str) -> list[Message]:
        missed: list[Message] = []
        while page := await fetch(partial(self._run.history, before=last)):
            ids = [message.id for message in page]
            if first in ids:
                return page[ids.index(first) + 1 :] + missed
            missed, last = page + missed, ids[0]
        return []


async def fetch(ask: Callable[[], Awaitable[T]]) -> T | None:
    """Ask for as long as the broker is away. None means that the thing is gone."""
    while True:
        try:
            return await ask()
        except RunwireError as error:
            if error.code == "not_found":
                return None
            if error.code != "unreachable":
                raise


async def next_state(view: View[RunState], after: RunState | None) -> RunState:
    return await view.until(lambda state: state is not after)


@asynccontextmanager
async def watching(run: Run) -> AsyncIterator[View[RunState]]:
    """A view that says when it is cut off, and when it is back."""

    async def report() -> None:
        with suppress(RunwireError):  # the run was deleted, which the view's reader will say
            while True:
                await view.until(lambda _: not view.live)
                say("Cut off from the broker. Waiting for it.")
                await view.until(lambda _: view.live)
                say("The broker is back.")

    async with run.watch() as view:
        reporting = asyncio.create_task(report())
        try:
            yield view
        finally:
            reporting.cancel()
