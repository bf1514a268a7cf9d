"""Converts a transcript's messages to the content blocks of an ACP prompt."""

from typing import Any

import msgspec
from acp import schema

from runwire.adapters.formats.content import Json, prompt_text
from runwire.adapters.formats.files import IMAGE_TYPES, for_model, to_base64
from runwire.adapters.formats.links import public_url
from runwire_protocol.content.parts import File, Text, ToolCall, ToolResult
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

_RECAP_INTRODUCTION = (
    "This conversation began in another session. Its messages so far follow, one JSON object each, with "
    "yours in the role assistant. Their tool calls have been made already. Answer what comes after them."
)
_AUDIO_TYPES = {f"audio/{subtype}" for subtype in ("aac", "flac", "mp4", "mpeg", "ogg", "wav", "webm")}


def is_prompt(message: Message) -> bool:
    """Whether a message is addressed to the agent, and so is neither its answer nor a tool's result."""
    return message.role not in ("assistant", "tool")


def split_unanswered(history: list[Message]) -> tuple[list[Message], list[Message]]:
    """Split a history into the messages to recap for a new session, and those that it has to answer.

    The latter start at the last user message, if only `context` messages follow it. Otherwise they start
    after the last answer or tool result.
    """
    start = len(history)
    while start and is_prompt(history[start - 1]):
        start -= 1
        if history[start].role == "user":
            break
    return history[:start], history[start:]


def to_prompt(past: list[Message], new: list[Message], capabilities: schema.PromptCapabilities) -> list[Any]:
    """Build a prompt that recaps the `past` messages as JSON, and then gives the `new` ones to be answered.

    An ACP prompt has no roles, so a recap is the only way to give a new session a history.
    """
    blocks: list[Any] = [_text_block(_RECAP_INTRODUCTION)] if past else []
    texts = [*map(_recap, past), *map(prompt_text, new)]
    for message, text in zip([*past, *new], texts, strict=True):
        if text:
            blocks.append(_text_block(text))
        blocks += [_file_block(file, capabilities) for file in files_of(message)]
    return blocks


def _recap(message: Message) -> str:
    """Describe a past message in JSON: its role, its text, and its tool calls or result."""
    entry: Json = {"role": message.role, "text": prompt_text(message)}
    for part in message.parts:
        if isinstance(part, ToolCall):
            entry.setdefault("calls", []).append({"name": part.name, "arguments": part.arguments})
        elif isinstance(part, ToolResult):
            entry = {"role": "tool", "name": part.name, "error" if part.is_error else "output": part.output}
        elif isinstance(part, Text) and message.role == "tool":  # it stands in for a file that is left out
            entry["text"] = entry.get("text", "") + part.text
    return msgspec.json.encode(entry).decode()


def _file_block(file: File, capabilities: schema.PromptCapabilities) -> Any:
    """Convert a file to a link, or to an image or audio if the program accepts that, or else to text."""
    if file.data is None and (url := public_url(file)):
        return schema.ResourceContentBlock(
            type="resource_link", name=file.name or url, uri=url, mime_type=file.media_type
        )
    images = IMAGE_TYPES if capabilities.image else ()
    taken = for_model(file, {*images, *(_AUDIO_TYPES if capabilities.audio else ())})
    if isinstance(taken, str):
        return _text_block(taken)
    data = to_base64(taken.data or b"")
    if taken.media_type in images:
        return schema.ImageContentBlock(type="image", data=data, mime_type=taken.media_type)
    return schema.AudioContentBlock(type="audio", data=data, mime_type=taken.media_type)


def _text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)
