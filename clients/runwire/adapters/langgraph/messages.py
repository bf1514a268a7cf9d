"""Converts a transcript to LangChain's messages."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.adapters.formats.content import (
    Json,
    call_id,
    calls_of,
    prompt_text,
    results_of,
    text_blocks,
    tool_name,
)
from runwire.adapters.formats.files import IMAGES_AND_PDF, PDF_TYPE, file_placeholder, for_model, to_base64
from runwire_protocol.content.parts import File
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    """Convert `await turn.history()` to LangChain's messages.

    Each message keeps its id, so that a graph's state can refer to it in a later turn.
    """
    converters = {"assistant": _ai_message, "tool": _tool_message}
    return [converters.get(message.role, _human_message)(message) for message in messages]


def _human_message(message: Message) -> BaseMessage:
    text = prompt_text(message)
    files = [block for file in files_of(message) for block in _file_blocks(file)]
    blocks: list[Any] = text_blocks(text) + files
    return HumanMessage(blocks if files else text, id=message.id)


def _file_blocks(file: File) -> list[Json]:
    """Convert a user's file. No URL is passed on, as LangChain may fetch it from the worker's network."""
    taken = for_model(file, IMAGES_AND_PDF)
    if isinstance(taken, str):
        return text_blocks(taken)
    block = {"type": "image", "base64": to_base64(taken.data or b""), "mime_type": taken.media_type}
    if taken.media_type == PDF_TYPE:
        block |= {"type": "file", "filename": file.name or "file.pdf"}
    return [block]


def _ai_message(message: Message) -> BaseMessage:
    paragraphs = filter(None, [message.text, *map(file_placeholder, files_of(message))])
    calls = [
        {"name": tool_name(call.name), "args": call.arguments, "id": call_id(call)}
        for call in calls_of(message)
    ]
    return AIMessage("\n\n".join(paragraphs), tool_calls=calls, id=message.id)


def _tool_message(message: Message) -> BaseMessage:
    (result,) = results_of(message)
    return ToolMessage(
        as_text(result.output),
        tool_call_id=call_id(result),
        name=result.name,
        status="error" if result.is_error else "success",
        id=message.id,
    )
