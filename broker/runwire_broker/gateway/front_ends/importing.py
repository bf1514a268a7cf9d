"""Importing the chat that a front end had before its first request, so that the agent sees what it shows."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from runwire import Message, RunwireError
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.screen_calls import PostedResult
from runwire_broker.gateway.front_ends.transcript import brief_state_or_none
from runwire_broker.gateway.request_context import RequestContext

NO_RESULT = PostedResult("This call had no result when its chat was imported.", is_error=True)


def id_within(id: str, name: object) -> str:
    """Return an id for one more of the messages that a front end's message with this `id` becomes."""
    return f"{id}{'' if '~' in id else '~'}{name}"


async def import_chat(
    context: RequestContext, loader: MessageLoader, history: Callable[[], Sequence[Message]]
) -> bool:
    """Append all that `history` returns, or none of it, if the run is missing or has no messages.

    Return whether it did. The caller must have been authorized to send, and to create a run that is missing.
    """
    run = loader.run
    state = await brief_state_or_none(run, loader.sizes)
    messages = () if state and state.messages else history()
    if not messages:
        return False
    await context.authorize(context.action("append", run.id))
    agent = context.path["agent"]
    if not state:
        await context.client.create_run(run.id, agents=[agent])
    signed = map(partial(_signed, context.identity.subject, agent, context.client.now()), messages)
    try:
        await run.append(context.screening(idempotent=False).appended(run.id, signed))
    except RunwireError as error:
        # A copy of this request may have been first.
        if error.code not in ("id_conflict", "run_busy") or not await run.history(limit=1):
            raise RunwireError(error.code, f"The chat was not imported. {error.message}") from None
    return True


def _signed(author: str | None, agent: str, now: float, message: Message) -> Message:
    """Put a user's message in the caller's name, and an answer or a result in the agent's."""
    if message.role in ("assistant", "tool"):
        return replace(message, agent=agent, created_at=now)
    return replace(message, author=author, created_at=now)
