"""Converts a transcript to the SDK's input.

A response goes back as it came, with its ids and its encrypted reasoning, if the history still has all of it.
Otherwise, as after a stop or an import, only its text and calls go: a provider refuses a part of a response.
For that, parts have these fields in their `provider_data`:

- `items`: all the items of a response.
- `continues`: this part's message goes on with the response of the message before. Each call ends a message.
- `blocks`: the blocks of a function's result, with a gap for each of its files.
- `is_inner`: this call was made by an agent that runs as a tool, so this agent's model never saw it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agents.models.fake_id import FAKE_RESPONSES_ID
from msgspec.structs import replace

from runwire.adapters.formats.content import (
    NO_TEXT,
    Json,
    call_id,
    calls_of,
    function_call,
    prompt_text,
    results_of,
)
from runwire.adapters.formats.files import file_placeholder, to_base64
from runwire.adapters.formats.openai import providers_call_ids
from runwire.adapters.formats.role_order import with_answers_after_results, with_user_first, with_user_last
from runwire.adapters.openai_agents.items import (
    calls_to_run,
    id_of,
    kept_fields,
    text_of,
    to_content,
    to_output,
)
from runwire_protocol.messages.history import files_of, whole_rounds
from runwire_protocol.state import Message


class _Response(NamedTuple):
    """The messages of one response, and those of its calls' results by their `call_id`."""

    messages: list[Message]
    results: dict[str, Message]


def to_input(history: list[Message]) -> list[Any]:
    """Convert `await turn.history()` to the input of `Runner.run`."""
    history = whole_rounds([_without_inner_calls(message) for message in history])
    history = with_answers_after_results(with_user_last(with_user_first(history)))
    ids = providers_call_ids(history)
    items: list[Json] = []
    for entry in _with_responses_joined(history):
        if isinstance(entry, _Response):
            items += _as_it_came(entry) or _rebuilt(entry, ids)
        else:
            content = to_content(prompt_text(entry), files_of(entry))
            items.append({"role": "user", "content": content or NO_TEXT})
    return items


def _without_inner_calls(message: Message) -> Message:
    return replace(
        message, parts=tuple(part for part in message.parts if "is_inner" not in kept_fields(part))
    )


def _with_responses_joined(history: list[Message]) -> list[Message | _Response]:
    entries: list[Message | _Response] = []
    for message in history:
        response = entries[-1] if entries and isinstance(entries[-1], _Response) else None
        if message.role == "tool":
            assert response
            response.results[call_id(results_of(message)[0])] = message
        elif message.role != "assistant":
            entries.append(message)
        elif response and any("continues" in kept_fields(part) for part in message.parts):
            response.messages.append(message)
        else:
            entries.append(_Response([message], {}))
    return entries


def _as_it_came(response: _Response) -> list[Json] | None:
    """Return a response's own items and its results, or None if something of it is missing or shortened."""
    parts = [part for message in response.messages for part in message.parts]
    items = [item for part in parts for item in kept_fields(part).get("items", ())]
    text = "".join(message.text for message in response.messages)
    if any(part.dropped_chars for part in parts) or "".join(text.split()) != "".join(text_of(items).split()):
        return None
    if any(item["type"] == "mcp_approval_request" for item in items):  # sent again, it might run again
        return None
    results = {results_of(message)[0].provider_id: message for message in response.results.values()}
    outputs = [_own_output(call, results.get(id_of(call))) for call in calls_to_run(items)]
    return None if None in outputs else [*_with_images(items, response), *filter(None, outputs)]


def _own_output(call: Json, message: Message | None) -> Json | None:
    """Return the item with a call's result, or None if the history has no result in that call's form."""
    if message is None:
        return None
    if call["type"] == "function_call":
        caller = {"caller": call["caller"]} if call.get("caller") else {}
        return _function_output(call["call_id"], message) | caller
    (result,) = results_of(message)
    return result.output if isinstance(result.output, dict) and not result.dropped_chars else None


def _with_images(items: list[Json], response: _Response) -> Iterator[Json]:
    """Put back the images that a model made, which are stored once, as the answer's files."""
    images = (file.data for message in response.messages for file in files_of(message))
    for item in items:
        image = next(images, None) if item["type"] == "image_generation_call" else None
        yield {**item, "result": to_base64(image)} if image else dict(item)


def _rebuilt(response: _Response, ids: dict[str, str]) -> Iterator[Json]:
    """Give a response's text, and each of its calls as that of a function."""
    for message in response.messages:
        if text := "\n\n".join(filter(None, (message.text, *map(file_placeholder, files_of(message))))):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            answer = {"type": "message", "role": "assistant", "status": "completed", "content": content}
            yield {"id": FAKE_RESPONSES_ID, **answer}
        calls = {ids.get(call_id(call), call_id(call)): call for call in calls_of(message)}
        for id, call in calls.items():
            yield {"type": "function_call", "call_id": id, **function_call(call)["function"]}
        for id, call in calls.items():
            yield _function_output(id, response.results[call_id(call)])


def _function_output(id: str, message: Message) -> Json:
    return {"type": "function_call_output", "call_id": id, "output": to_output(message)}
