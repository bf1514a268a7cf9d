"""A transcript as LangChain's messages."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.adapters.formats.content import (
    IMAGES,
    PDF,
    Json,
    call_id,
    call_name,
    file_as_text,
    in_base64,
    kind_of,
    note,
    prompt_text,
    text_blocks,
)
from runwire_protocol.content.parts import File, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    """Each message keeps its id, so that a graph's state can refer to it in a later turn."""
    return [_CONVERT.get(message.role, _prompt)(message) for message in messages]


def _prompt(message: Message) -> BaseMessage:
    text = prompt_text(message)
    files = [block for part in message.parts if isinstance(part, File) for block in _file(part)]
    blocks: list[Any] = text_blocks(text) + files
    return HumanMessage(blocks if files else text, id=message.id)


def _file(file: File) -> list[Json]:
    """A link is never passed on, because an integration may fetch it from the worker's own network."""
    kind = kind_of(file)
    if file.data is None or not (kind in IMAGES or kind == PDF):
        return file_as_text(file)
    block = {"type": "image", "base64": in_base64(file.data), "mime_type": kind}
    return [{**block, "type": "file", "filename": file.name or "file.pdf"} if kind == PDF else block]


def _answer(message: Message) -> BaseMessage:
    notes = [block["text"] for part in message.parts if isinstance(part, File) for block in note(part)]
    calls = [
        {"name": call_name(part), "args": part.arguments, "id": call_id(part)}
        for part in message.parts
        if isinstance(part, ToolCall)
    ]
    return AIMessage("\n\n".join(filter(None, [message.text, *notes])), tool_calls=calls, id=message.id)


def _result(message: Message) -> BaseMessage:
    (result,) = message.parts
    assert isinstance(result, ToolResult)
    return ToolMessage(
        as_text(result.output),
        tool_call_id=call_id(result),
        name=result.name,
        status="error" if result.is_error else "success",
        id=message.id,
    )


_CONVERT = {"assistant": _answer, "tool": _result}
