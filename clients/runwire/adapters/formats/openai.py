"""Converts a transcript to the messages of a chat-completions request. It needs no `openai` package."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from typing import Any

from runwire.adapters.formats.content import (
    NO_TEXT,
    Json,
    call_id,
    calls_of,
    function_call,
    prompt_text,
    provider_data,
    results_of,
    string_if_only_text,
    text_blocks,
    under_source_line,
)
from runwire.adapters.formats.files import (
    IMAGE_TYPES,
    IMAGES_AND_PDF,
    PDF_TYPE,
    file_placeholder,
    for_model,
    to_base64,
    to_url,
)
from runwire.adapters.formats.role_order import with_answers_after_results, with_user_first, with_user_last
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.limits import MIB
from runwire_protocol.messages.history import files_of, whole_rounds
from runwire_protocol.state import Message

REASONING_FIELDS = ("reasoning_content", "reasoning")
"""The names that different servers give to the field of a message that holds a model's reasoning."""

_AUDIO_FORMATS = {"audio/mpeg": "mp3", "audio/wav": "wav"}
_FILE_TYPES = IMAGES_AND_PDF | _AUDIO_FORMATS.keys()
_MAX_FILE_BYTES = 20 * MIB
_KIMI_ID = re.compile(r"((?:functions\.)?[\w.-]+:)[0-9]+")


def to_openai(messages: Iterable[Message], *, authors: bool = False) -> list[Any]:
    """Turn `await turn.history()`, or any slice of it, into the `messages` of a chat-completions request.

    A call or a result whose other half is not in the slice is left out. With `authors`, each user's message
    starts with a line that says who wrote it.

    `context` messages, and the files that tools gave, go in the role `user`. Neighbours of one role are
    joined, and a short message is added where strict servers want one of the other role. A text file goes as
    text, and a file that the API cannot carry becomes a note.

    A `ToolCall`'s `provider_data` may have `extra_content`, which is sent back with the call. That of any
    part of an answer may have `reasoning_details`, which is sent back with the message, and
    `reasoning_field`, which names the field in which the reasoning is sent back.
    """
    history = with_user_first(whole_rounds(list(messages)))
    if _is_still_answering(history):
        history = with_user_last(history)
    history = with_answers_after_results(_with_tools_files_apart(history))
    ids = providers_call_ids(history)
    request: list[Json] = []
    for role, group in groupby(history, lambda message: message.role.replace("context", "user")):
        if role == "tool":
            request += (_tool_message(message, ids) for message in group)
        elif role == "assistant":
            request.append(_assistant_message(list(group), ids))
        else:
            blocks = [block for message in group for block in _user_blocks(message, authors)]
            request.append({"role": "user", "content": string_if_only_text(blocks)})
    return _with_reasoning_in_every_answer(request)


def _is_still_answering(history: list[Message]) -> bool:
    """Whether a turn wrote the last message in an exchange that has not ended, so a model is asked to go on.

    A finished or imported conversation ends with its answer, for the caller to add to or to store.
    """
    asked = next((message for message in reversed(history) if message.role in ("user", "context")), None)
    return bool(asked and not asked.ending and history[-1].turn_id)


def _with_tools_files_apart(history: list[Message]) -> Iterator[Message]:
    """Follow each round's results with a message of their files, as a tool's message takes only text."""
    for is_results, group in groupby(history, lambda message: message.role == "tool"):
        messages = list(group)
        yield from messages
        for message in messages if is_results else ():
            if files := files_of(message):
                source = Text(f"The files that the tool {results_of(message)[0].name} gave:")
                yield Message(f"{message.id}.files", "context", (source, *files))


def providers_call_ids(history: list[Message]) -> dict[str, str]:
    """The provider's own ids of the calls that must go back with them, by their `call_id`.

    Kimi reads the tool's name from the id, and signed reasoning names the call that it came with.
    """
    ids: dict[str, str] = {}
    used: set[str] = set()
    numbers = count()
    for message in history:
        is_signed = "reasoning_details" in _kept_data([message])
        for call in calls_of(message):
            id = call.provider_id or ""
            kimi = _KIMI_ID.fullmatch(id)
            while kimi and id in used:
                id = f"{kimi[1]}{next(numbers)}"
            if id and (kimi or is_signed) and id not in used:
                ids[call_id(call)] = id
                used.add(id)
    return ids


def _user_blocks(message: Message, authors: bool) -> list[Json]:
    text = message.text if authors else prompt_text(message)
    blocks = text_blocks(text if text.strip() else "") + [_file_block(file) for file in files_of(message)]
    return under_source_line(message, blocks) if authors else blocks


def _file_block(file: File) -> Json:
    types = _FILE_TYPES if len(file.data or b"") <= _MAX_FILE_BYTES else ()
    taken = for_model(file, types, link_types=IMAGE_TYPES)
    if isinstance(taken, str):
        return {"type": "text", "text": taken}
    if taken.media_type == PDF_TYPE:
        return {"type": "file", "file": {"filename": taken.name or "file.pdf", "file_data": to_url(taken)}}
    if audio_format := _AUDIO_FORMATS.get(taken.media_type):
        audio = {"data": to_base64(taken.data or b""), "format": audio_format}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": "image_url", "image_url": {"url": to_url(taken)}}


def _assistant_message(messages: list[Message], ids: dict[str, str]) -> Json:
    """Convert neighbouring answers to one message. Only the last can have calls."""
    texts = (
        text for message in messages for text in (message.text, *map(file_placeholder, files_of(message)))
    )
    entry: Json = {"role": "assistant", "content": "\n\n".join(filter(None, texts))}
    if calls := calls_of(messages[-1]):
        entry["tool_calls"] = [_tool_call(call, ids) for call in calls]
    parts = [part for message in messages for part in message.parts]
    reasoning = "".join(part.text for part in parts if isinstance(part, Reasoning))
    data = _kept_data(messages)
    if "reasoning_details" in data:
        entry["reasoning_details"] = data["reasoning_details"]
    match data.get("reasoning_field"):
        case field if field in REASONING_FIELDS:
            entry[field] = reasoning
        case "<think>" if calls:
            entry["content"] = f"<think>{reasoning}</think>{entry['content']}"
        case "thinking" if calls:
            thinking = {"type": "thinking", "thinking": text_blocks(reasoning)}
            entry["content"] = [thinking, *text_blocks(entry["content"])]
    return entry


def _kept_data(messages: list[Message]) -> Json:
    """The fields of all the `provider_data` in some answers. Of two with one name, the later counts."""
    parts = (part for message in messages for part in message.parts)
    return {name: value for part in parts for name, value in provider_data(part).items()}


def _tool_call(call: ToolCall, ids: dict[str, str]) -> Json:
    converted = function_call(call)
    converted["id"] = ids.get(converted["id"], converted["id"])
    if "extra_content" in provider_data(call):
        converted["extra_content"] = provider_data(call)["extra_content"]
    return converted


def _tool_message(message: Message, ids: dict[str, str]) -> Json:
    (result,) = results_of(message)
    text = ("Error: " if result.is_error else "") + message.text
    id = call_id(result)
    return {"role": "tool", "tool_call_id": ids.get(id, id), "content": text if text.strip() else NO_TEXT}


def _with_reasoning_in_every_answer(request: list[Json]) -> list[Json]:
    """Where one answer has `reasoning_content`, DeepSeek and Kimi want it in all, a stopped one's too."""
    if not any("reasoning_content" in entry for entry in request):
        return request
    return [{"reasoning_content": ""} | entry if entry["role"] == "assistant" else entry for entry in request]
