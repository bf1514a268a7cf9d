"""Streaming the answer to a prompt to `useChat`, until it ends or cannot go on without the page.

A page posts approvals and the results of its own tools only while it reads no stream, so the stream must
end for them. Its next request goes on from there.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from runwire import CallState, Run, RunState
from runwire.internal import read_patiently
from runwire_broker.gateway.front_ends.ai_sdk.parts import RETRACTED
from runwire_broker.gateway.front_ends.ai_sdk.shown import HeldAnswer
from runwire_broker.gateway.front_ends.ai_sdk.versions import version_of
from runwire_broker.gateway.front_ends.ai_sdk.writer import UiChunkWriter, error
from runwire_broker.gateway.front_ends.chunks import Chunk, Chunks
from runwire_broker.gateway.front_ends.following import AnswerUpdate, follow
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.responses import ChunkStream, StreamFormat
from runwire_broker.gateway.front_ends.screen_calls import claim_for_stream
from runwire_broker.gateway.front_ends.transcript import early_results
from runwire_broker.gateway.request_context import RequestContext

FORMAT = StreamFormat(error, {"x-vercel-ai-ui-message-stream": "v1"}, b"data: [DONE]\n\n")
OTHER_CALLS_S = 3.0
"""How long an approval waits for news of the other calls that its agent has reported.

An agent that runs its own tools may not start those until it has the approval.
"""
Notices = Callable[[RunState], Awaitable[list[Chunk]]]
"""Gives chunks to send once the run's state is first known, so that the send does not wait for them."""


class AnswerStream:
    """The stream of one answer to one page, which has `shown` of it already. None is for a new answer."""

    def __init__(
        self, context: RequestContext, loader: MessageLoader, shown: HeldAnswer | None = None
    ) -> None:
        self._context = context
        self._loader = loader
        self._version = version_of(context.request.headers)
        self._writer = UiChunkWriter(self._version, shown or HeldAnswer(), is_replay=shown is not None)

    def response(self, prompt_id: str, notices: Notices | None = None) -> ChunkStream:
        return ChunkStream(self._context, FORMAT, self._chunks(prompt_id, notices))

    async def _chunks(self, prompt_id: str, notices: Notices | None) -> Chunks:
        writer = self._writer
        yield writer.start(prompt_id)
        in_the_way: set[str] = set()
        has_caught_up = False
        async with aclosing(follow(self._context, self._loader, prompt_id)) as updates:
            while True:
                next_update = anext(updates)
                try:
                    update = await (
                        asyncio.wait_for(next_update, OTHER_CALLS_S) if in_the_way else next_update
                    )
                except TimeoutError:
                    yield writer.pause(in_the_way)
                    return
                if has_caught_up and self._would_repeat_answer(update):
                    yield self._last_words(update)
                    return
                yield writer.write(update)
                if not update.state:
                    continue
                if notices and not has_caught_up:
                    yield await read_patiently(partial(notices, update.state)) or []
                has_caught_up = True
                async for chunks in self._waits(update):
                    yield chunks
                is_blocked = update.blocked and self._version.has_approvals
                in_the_way = writer.unasked(update.approvals) if is_blocked else set()
                if update.ending or writer.running_calls or (is_blocked and not in_the_way):
                    yield writer.end(update.ending) if update.ending else writer.pause()
                    return

    async def _waits(self, update: AnswerUpdate) -> Chunks:
        """Yield the chunks for the results that wait for their round, and for what waits for the page."""
        assert update.state
        writer = self._writer
        for id, result in early_results(update.state).items():
            if id in writer.open_calls:
                whole = await read_patiently(partial(self._loader.load_whole, result))
                yield writer.results((whole or result).parts)
        yield writer.ask(update.approvals, update.questions)
        for call in await claim_for_stream(self._context, self._loader.run.id, update.calls):
            yield writer.hand_over(call, await _arguments_of(self._loader.run, call))

    def _would_repeat_answer(self, update: AnswerUpdate) -> bool:
        """Return whether a new prompt may be this page's own, after which any change would repeat the answer.

        An old version adds the message that a stream changes to the chat, unless that message is the last.
        """
        is_replaced = update.ending and update.ending.state == "superseded"
        return bool(is_replaced) and not (self._version.can_reset or self._version.is_runwires)

    def _last_words(self, update: AnswerUpdate) -> list[Chunk]:
        """End a replaced answer with no change to its message. Only `onData` is told what was taken back."""
        marks = [
            {**chunk, "transient": True} for chunk in self._writer.write(update) if chunk["type"] == RETRACTED
        ]
        return [*marks, {"type": "abort"}]


async def _arguments_of(run: Run, call: CallState) -> Any:
    if call.arguments is not None:
        return call.arguments
    whole: Any = (await run.message(call.id)).parts[0]
    return whole.arguments
