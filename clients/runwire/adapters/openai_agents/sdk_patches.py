"""Wraps three functions of the SDK, to learn what its public API does not tell.

- For a chat-completions model it drops the finish reason. So an answer that a token limit, a filter or a
  closed stream has cut passes for a whole one, and a call that was cut is run. It also fails a run whose
  server gives two calls the same id, as local servers do. And it counts no tokens of a stream that
  does not end.
- It gives the text that stands for a tool's exception as it gives any other result.
- It asks for a stream's tokens only on OpenAI's own server, so any other's answers would be billed as free.

Outside a turn, the functions do what they did.
"""

from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain, count
from typing import Any
from weakref import WeakSet

import agents
from agents.models.chatcmpl_helpers import ChatCmplHelpers
from agents.models.chatcmpl_stream_handler import ChatCmplStreamHandler
from openai.types.responses import Response, ResponseIncompleteEvent
from openai.types.responses.response import IncompleteDetails

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.token_counts import TokenCounts

NO_FINISH_REASON = "no_finish_reason"

_is_in_turn = ContextVar("is_in_turn", default=False)
_call_ids: ContextVar[set[str]] = ContextVar("call_ids")
"""The ids that the turn's calls, and those in its history, have taken."""
_unfinished_usage: ContextVar[dict[object, tuple[str, TokenCounts]]] = ContextVar("unfinished_usage")
"""For each of the turn's streams that has not ended: its model, and the last counts in its chunks."""
_failed_calls: WeakSet[Any] = WeakSet()
_handle_stream = ChatCmplStreamHandler.handle_stream
_stream_options = ChatCmplHelpers.get_stream_options_param
_word_failure = agents.tool.maybe_invoke_function_tool_failure_error_function


def apply_to_this_task() -> None:
    """Apply the changes to the current task, and to the tasks that it starts."""
    _is_in_turn.set(True)
    _call_ids.set(set())
    _unfinished_usage.set({})


def take_unfinished_usage() -> list[tuple[str, TokenCounts]]:
    """Give the tokens of the streams that were cancelled or broke off. Call it when the run is over."""
    unfinished = _unfinished_usage.get()
    return [unfinished.pop(stream) for stream in list(unfinished)]


def note_call_ids(items: list[Any]) -> None:
    """Keep later calls from having the ids that are in a model's input."""
    _call_ids.get().update(item["call_id"] for item in items if "call_id" in item)


def _take_call_id(id: str) -> str:
    """Return `id`, with a number added if it is taken."""
    taken = _call_ids.get()
    numbered = (f"{id}{number:04}" for number in count(2))
    free = next(each for each in chain([id], numbered) if each not in taken)
    taken.add(free)
    return free


def has_failed(call: agents.RunContextWrapper[Any]) -> bool:
    """Whether the tool raised an exception, in the call that has this context."""
    return call in _failed_calls


async def _word_noted_failure(*, context: Any, **arguments: Any) -> str | None:
    if _is_in_turn.get():
        _failed_calls.add(context)
    return await _word_failure(context=context, **arguments)


def _stream_options_with_usage(client: Any, model_settings: agents.ModelSettings, stream: bool) -> Any:
    if _is_in_turn.get() and model_settings.include_usage is None:
        model_settings = replace(model_settings, include_usage=True)
    return _stream_options(client, model_settings, stream)


def _handle_any_stream(*arguments: Any, **options: Any) -> AsyncIterator[Any]:
    return (_handle_checked_stream if _is_in_turn.get() else _handle_stream)(*arguments, **options)


async def _handle_checked_stream(
    response: Response, stream: Any, *arguments: Any, **options: Any
) -> AsyncIterator[Any]:
    """Convert chunks to events as the SDK does, but end an incomplete answer as the Responses API would."""
    reason = NO_FINISH_REASON
    ids: dict[tuple[int, str], str] = {}
    unfinished, this_stream = _unfinished_usage.get(), object()

    async def chunks() -> AsyncIterator[Any]:
        nonlocal reason
        async for chunk in stream:
            if usage := getattr(chunk, "usage", None):
                counts = TokenCounts(usage.prompt_tokens or 0, usage.completion_tokens or 0)
                unfinished[this_stream] = response.model, counts
            for choice in chunk.choices or ():
                if choice.finish_reason and not shortfall_of(reason):
                    reason = choice.finish_reason
                for call in (choice.delta and choice.delta.tool_calls) or ():
                    if call.id:  # some servers repeat it in each chunk
                        place = call.index, call.id
                        call.id = ids[place] = ids.get(place) or _take_call_id(call.id)
            yield chunk

    options |= {"raise_on_length_truncation": False, "require_finish_reason": False}
    watched: Any = chunks()
    async for event in _handle_stream(response, watched, *arguments, **options):
        if event.type == "response.completed":
            unfinished.pop(this_stream, None)
        if event.type == "response.completed" and (reason == NO_FINISH_REASON or shortfall_of(reason)):
            event.response.incomplete_details = IncompleteDetails.model_construct(reason=reason)
            event = ResponseIncompleteEvent(
                type="response.incomplete", response=event.response, sequence_number=event.sequence_number
            )
        yield event


ChatCmplHelpers.get_stream_options_param = staticmethod(_stream_options_with_usage)  # type: ignore[method-assign]
ChatCmplStreamHandler.handle_stream = staticmethod(_handle_any_stream)  # type: ignore[method-assign]
agents.tool.maybe_invoke_function_tool_failure_error_function = _word_noted_failure
