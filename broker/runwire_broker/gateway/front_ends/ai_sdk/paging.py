"""Finding the part of a transcript that makes one page of `UIMessage`s.

A prompt is one `UIMessage`, and all that follows it up to the next prompt is another. So a page is cut only
just before or just after a prompt.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from runwire import Message, Run, RunState, RunwireError
from runwire.internal import request
from runwire_broker.gateway.front_ends.ai_sdk.messages import ANSWER_SUFFIX
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import TranscriptRange, backwards, front_end_id, is_prompt
from runwire_protocol.commands import GetHistory


class TranscriptPage(NamedTuple):
    """The messages of some whole `UIMessage`s."""

    messages: TranscriptRange
    prompt_id: str = ""
    """The front end's id for the prompt before the page. It names the answer with which a page may start."""


async def read_page(loader: MessageLoader, state: RunState, before: str | None, limit: int) -> TranscriptPage:
    """Return the last `limit` `UIMessage`s of all, or of those before the one with the id `before`."""
    messages = TranscriptRange(loader)
    count = 0
    is_in_answer = False
    async for message in _backwards_before(loader.run, state, before):
        if is_prompt(message) or (message.role == "assistant" and not is_in_answer):
            if count == limit:
                return TranscriptPage(messages, front_end_id(message.id))
            count += 1
            is_in_answer = not is_prompt(message)
        messages.prepend(message)
    return TranscriptPage(messages)


async def _backwards_before(run: Run, state: RunState, before: str | None) -> AsyncIterator[Message]:
    """Yield the messages before the `UIMessage` with the id `before`, or else all, newest first.

    The ids of answers and of edited prompts are not runwire's, so those are searched for from the end.
    """
    if before == ANSWER_SUFFIX:  # the answer to no prompt, with which an imported chat may start
        return
    is_found = not before or await _has_message(run, before)
    async for message in backwards(run, state, before if is_found else None):
        prompt_id = front_end_id(message.id) if is_prompt(message) else ""
        is_found = is_found or before == prompt_id + ANSWER_SUFFIX
        if is_found:
            yield message
        is_found = is_found or before == prompt_id
    if not is_found:
        raise RunwireError("not_found", f"Run {run.id!r} has no message {before!r}. Load its messages again.")


async def _has_message(run: Run, id: str) -> bool:
    try:
        await request(run, GetHistory(run.id, id, 1))
    except RunwireError as error:
        if error.code not in ("not_found", "invalid"):
            raise
        return False
    return True
