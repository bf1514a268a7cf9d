"""The stream of one AG-UI run: a snapshot, then the answer until it ends or needs something of the page."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from runwire import CallState, Message, ToolCall, ToolResult
from runwire_broker.gateway.auth.identity import has_expired
from runwire_broker.gateway.front_ends import transcript
from runwire_broker.gateway.front_ends.ag_ui.events import AgUiClient, AgUiEventWriter, Messages
from runwire_broker.gateway.front_ends.ag_ui.messages import state_events
from runwire_broker.gateway.front_ends.chunks import Chunks
from runwire_broker.gateway.front_ends.following import SUPERSEDED, AnswerUpdate, call_id, follow
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.screen_calls import claim_for_stream
from runwire_broker.gateway.front_ends.transcript import TranscriptRange
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.messages.front_end_ids import front_end_id

HEAD_START_S = 1.0
"""How long a page that only watches waits before it claims a call, so that the page that asked runs it."""


async def answer_events(
    context: RequestContext, loader: MessageLoader, prompt_id: str | None, writer: AgUiEventWriter
) -> Chunks:
    """Yield the events for the answer to a prompt."""
    yield writer.start()
    if not prompt_id:
        yield writer.end(AnswerUpdate([]))
        return
    starts_over = True  # the next update with a state is given as a snapshot, and not as events
    client_ids = set(writer.client.message_ids)
    open_id = None  # of the streaming message that the client has a part of
    async with aclosing(follow(context, loader, prompt_id)) as updates:
        async for update in updates:
            starts_over |= update.retracted
            continued_id = open_id = None if starts_over else open_id
            if update.messages:
                open_id = (
                    update.messages[-1].message.id if update.messages[-1].status == "streaming" else None
                )
            writer.is_stale |= writer.calls.observe(update.messages, update.state)
            if not starts_over:
                yield writer.write(update)
            if not update.state:
                continue
            won = await _claim(context, loader.run.id, update.calls, writer.client)
            writer.calls.win(won)
            is_last = bool(won or writer.calls.claimed or update.ending or _needs_person(update))
            writer.check(update, won, is_last=is_last)
            # No snapshot goes to an expired token whose answer was replaced: it would show the new one.
            may_see = not (update.ending is SUPERSEDED and has_expired(context.identity))
            # A snapshot of a message that is half given might have more of it than later deltas expect.
            is_between_messages = is_last or not open_id or open_id != continued_id
            while may_see and (starts_over or (writer.is_stale and is_between_messages)):
                shown = await _shown(loader, update, continued_id)
                async for chunks in writer.snapshots(shown, loader.load_whole):
                    yield chunks
                if starts_over:
                    async for chunks in _shared_state(loader, shown, client_ids):
                        yield chunks
                starts_over = False
                client_ids = set()
                del shown  # or a large value would stay until the next snapshot
            if is_last:
                yield writer.end(update, won)
                return
            yield writer.write_drafts(update.state)


async def _claim(
    context: RequestContext, run_id: str, open_calls: Sequence[CallState], client: AgUiClient
) -> list[str]:
    """Claim calls for the client, and return the ids of those that it has won.

    The first chance goes to the page that asked, if it names the tool, and the second to any other that does.
    The last goes to the page that asked after all, since it need not name a tool that a worker declares.
    """
    waiting = [call for call in open_calls if call.client and not call.claimed]
    calls = [call for call in waiting if call.name in client.tools]
    if calls and not client.has_posted:
        await asyncio.sleep(HEAD_START_S)
    elif waiting and not calls and client.has_posted:
        await asyncio.sleep(2 * HEAD_START_S)
        calls = waiting
    return [call.id for call in await claim_for_stream(context, run_id, calls)]


def _needs_person(update: AnswerUpdate) -> bool:
    """Return whether the answer waits for a question or an approval.

    An approval does not wait for the screens' calls of its round. A page gives their results only with it.
    """
    asked = set(map(call_id, update.approvals))
    others_are_screens = all(call.client or call.id in asked for call in update.calls)
    return bool(update.blocked or update.questions or (asked and others_are_screens))


async def _shown(loader: MessageLoader, update: AnswerUpdate, continued_id: str | None) -> Messages:
    """Return the transcript up to the end of `update`, in which the message `continued_id` is not whole."""
    assert update.state
    earlier = await loader.read(partial(TranscriptRange.through, loader, update.state, update.after))
    latest = [
        message if message.id == continued_id else replace(message, parts=parts, dropped_chars=0)
        for message, parts, _ in update.messages
    ]
    early_results = transcript.early_results(update.state)

    def with_results(message: Message) -> list[Message]:
        calls = [part for part in message.parts if isinstance(part, ToolCall) and part.id in early_results]
        results = (
            replace(early_results[str(call.id)], parts=(ToolResult(call.name, None, "", call_id=call.id),))
            for call in calls
        )
        return [message, *results]

    async def shown() -> AsyncIterator[Message]:
        async for message in earlier:
            for each in with_results(message):
                yield each
        for message in latest:
            for each in with_results(message):
                yield each

    return shown


async def _shared_state(loader: MessageLoader, shown: Messages, client_ids: set[str]) -> Chunks:
    """Yield the events that bring the shared state of a client that had `client_ids` up to date."""
    if changes := await _state_changes(shown(), client_ids):
        async for message in shown():
            if message.id in changes:
                yield state_events(await loader.load_whole(message))


async def _state_changes(messages: AsyncIterator[Message], client_ids: set[str]) -> set[str]:
    """Return the ids of the messages whose changes to the shared state a client must be sent.

    The client's state already holds the changes of the messages that it has, and perhaps changes of its own.
    """
    ids: set[str] = set()
    async for message in messages:
        if front_end_id(message.id) in client_ids:
            ids.clear()
        elif events := state_events(message):
            if "snapshot" in events[0]:
                ids.clear()
            ids.add(message.id)
    return ids
