"""Reading a run in a terminal, which can only add to what it has printed.

It compares states and ignores events, so that a resync, a restart and a slow reader are all the usual case.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from runwire import Message, Run, RunState, RunwireError, View
from runwire.sync.message_diff import Piece, Progress, fetch, lacking_prose
from runwire_cli.output.terminal import say


class Reader:
    """Gives each character of each message once, and fetches what a view no longer holds."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[str, Progress] = {}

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
            self._known.setdefault(older.id, Progress(older))
        pieces = [piece for message in (*paged, *messages) if (piece := await self._news(message))]
        self._known = {id: self._known[id] for id in places}
        return removed + pieces

    async def _news(self, message: Message) -> Piece | None:
        progress = self._known.get(message.id)
        if progress and progress.message.status != "streaming":
            return None
        progress = self._known[message.id] = progress or Progress(message)
        progress.message, parts = message, message.parts
        lacking, streaming = lacking_prose(message), message.status == "streaming"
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
