"""Finding the part of a transcript that makes one page of `UIMessage`s.

A prompt is one `UIMessage`, and all that follows it up to the next prompt is another. So a page is cut only
just before or just after a prompt.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from runwire import Message, Run, RunState, RunwireError
from runwire.internal import request
from runwire_broker.gateway.front_ends.ai_sdk.parts import ending_parts
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import TranscriptRange, backwards, is_prompt
from runwire_protocol.commands import GetHistory
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, front_end_id


class TranscriptPage(NamedTuple):
    """The messages of some whole `UIMessage`s."""

    messages: TranscriptRange
    is_last: bool
    """Whether it reaches the end of the transcript."""
    omits_last_answer: bool
    """Whether it ends with a prompt whose answer is on the next page."""
    prompt: Message | None = None
    """If it starts with an answer, the prompt before it."""


async def read_page(loader: MessageLoader, state: RunState, before: str | None, limit: int) -> TranscriptPage:
    """Return the last `limit` `UIMessage`s of all, or of those before the one with the id `before`."""
    page = TranscriptPage(TranscriptRange(loader), not before, (before or "").endswith(ANSWER_SUFFIX))
    count = 0
    is_in_answer = page.omits_last_answer
    async for message in _backwards_before(loader.run, state, before):
        # An answer that failed before it said anything is only its ending, which its prompt has.
        is_answer = message.role == "assistant" or (is_prompt(message) and ending_parts(message.ending))
        if is_answer and not is_in_answer:
            if count == limit:
                return page
            count += 1
            is_in_answer = True
        if is_prompt(message):
            if count == limit:
                return page._replace(prompt=message if is_in_answer else None)
            count += 1
            is_in_answer = False
        page.messages.prepend(message)
    return page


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
