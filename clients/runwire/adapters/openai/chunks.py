"""The chunks of a streamed chat completion, as OpenAI and the servers that imitate it write them.

Servers differ, so every field is optional.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from runwire.adapters.formats.content import Json
from runwire.adapters.formats.files import decode_data_url, is_data_url
from runwire_protocol.content.parts import File, Reasoning, Text


class FunctionDelta(Struct):
    """The name of a tool that a model calls, or the next characters of the call's arguments."""

    name: str | None = None
    arguments: Any = None


class ToolCallDelta(Struct):
    """What one chunk adds to a tool call."""

    index: int | str | None = None
    id: str | int | None = None
    function: FunctionDelta | None = None
    extra_content: Any = None


class ImageUrl(Struct):
    """Where an image is, which is mostly a `data:` URL."""

    url: str


class Block(Struct):
    """An item of a `content` that is a list. A block of a kind that holds none of these is passed over."""

    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[Block] | None" = None
    summary: "list[Block] | None" = None
    image_url: ImageUrl | None = None
    type: str | None = None


class ChoiceDelta(Struct):
    """What one chunk adds to the response: text, reasoning, images or tool calls."""

    content: str | Block | list[str | Block] | None = None
    refusal: str | None = None
    images: list[Block] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[ToolCallDelta] | None = None
    function_call: FunctionDelta | None = None


class CompletionUsage(Struct):
    """How many tokens the model has read and written for the response."""

    prompt_tokens: float | None = None
    completion_tokens: float | None = None


class Choice(Struct):
    """One item of a chunk's `choices`. A server that does not stream gives a `message` and no `delta`."""

    delta: ChoiceDelta | None = None
    message: ChoiceDelta | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    """The model's own reason, which a router may have passed on as `stop`."""
    usage: CompletionUsage | None = None
    error: Any = None


class CompletionChunk(Struct):
    """The data of one server-sent event."""

    choices: list[Choice] | None = None
    usage: CompletionUsage | None = None
    error: Any = None


_ERROR_FIELDS = ("message", "msg", "detail", "errors", "error_message", "errorMessage", "error_msg")


def error_in(chunk: CompletionChunk, fields: Json) -> Any:
    """Return the error that a chunk reports, if any. `fields` is the chunk as it came."""
    choice = chunk.choices[0] if chunk.choices else Choice()
    match fields:
        case {"type": "error"} | {"object": "error"}:
            has_failed = True
        case {"base_resp": {"status_code": code}}:
            has_failed = bool(code)
        case _ if chunk.choices or chunk.usage:
            has_failed = choice.finish_reason == "error"
        case _:
            has_failed = any(map(fields.get, _ERROR_FIELDS))
    return chunk.error or choice.error or (fields if has_failed else None)  # its words may be in any field


def parts_in(content: str | Block | list[Any] | None) -> Iterator[Text | Reasoning | File]:
    """Yield what a `content` holds, whether that is a string or typed blocks."""
    match content:
        case str(text) | Block(refusal=str(text)):
            yield Text(text)
        case list(blocks):
            for block in blocks:
                yield from parts_in(block)
        case Block(image_url=ImageUrl(url)):
            media_type, data = decode_data_url(url) if is_data_url(url) else ("", None)
            yield File(media_type or "image/png", data, None if data else url)
        case Block(type="thinking" | "reasoning"):
            inner = parts_in(content.thinking or content.summary or content.text)
            yield from (Reasoning(part.text) for part in inner if not isinstance(part, File))
        case Block(text=str(text)):
            yield Text(text)
