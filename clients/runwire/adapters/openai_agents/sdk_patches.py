"""Wraps two functions of the SDK, to learn what its public API does not tell.

- For a chat-completions model it drops the finish reason. So an answer that a token limit, a filter or a
  closed stream has cut passes for a whole one, and a call that was cut is run.
- It gives the text that stands for a tool's exception as it gives any other result.

Outside a turn, both functions do what they did.
"""

from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import agents
from agents.models.chatcmpl_stream_handler import ChatCmplStreamHandler
from openai.types.responses import Response, ResponseIncompleteEvent
from openai.types.responses.response import IncompleteDetails

from runwire.adapters.finish_reasons import shortfall_of

NO_FINISH_REASON = "no_finish_reason"

_is_in_turn = ContextVar("is_in_turn", default=False)
_failed_calls: WeakSet[Any] = WeakSet()
_handle_stream = ChatCmplStreamHandler.handle_stream
_word_failure = agents.tool.maybe_invoke_function_tool_failure_error_function


def apply_to_this_task() -> None:
    """Apply the changes to the current task, and to the tasks that it starts."""
    _is_in_turn.set(True)


def has_failed(call: agents.RunContextWrapper[Any]) -> bool:
    """Whether the tool raised an exception, in the call that has this context."""
    return call in _failed_calls


async def _word_noted_failure(*, context: Any, **arguments: Any) -> str | None:
    if _is_in_turn.get():
        _failed_calls.add(context)
    return await _word_failure(context=context, **arguments)


def _handle_any_stream(*arguments: Any, **options: Any) -> AsyncIterator[Any]:
    return (_handle_checked_stream if _is_in_turn.get() else _handle_stream)(*arguments, **options)


async def _handle_checked_stream(
    response: Response, stream: Any, *arguments: Any, **options: Any
) -> AsyncIterator[Any]:
    """Convert chunks to events as the SDK does, but end an incomplete answer as the Responses API would."""
    reason = NO_FINISH_REASON

    async def chunks() -> AsyncIterator[Any]:
        nonlocal reason
        async for chunk in stream:
            for choice in chunk.choices or ():
                if choice.finish_reason and not shortfall_of(reason):
                    reason = choice.finish_reason
            yield chunk

    options |= {"raise_on_length_truncation": False, "require_finish_reason": False}
    watched: Any = chunks()
    async for event in _handle_stream(response, watched, *arguments, **options):
        if event.type == "response.completed" and (reason == NO_FINISH_REASON or shortfall_of(reason)):
            event.response.incomplete_details = IncompleteDetails.model_construct(reason=reason)
            event = ResponseIncompleteEvent(
                type="response.incomplete", response=event.response, sequence_number=event.sequence_number
            )
        yield event


ChatCmplStreamHandler.handle_stream = staticmethod(_handle_any_stream)  # type: ignore[method-assign]
agents.tool.maybe_invoke_function_tool_failure_error_function = _word_noted_failure
