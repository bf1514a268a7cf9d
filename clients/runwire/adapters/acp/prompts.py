"""What an ACP session remembers of a transcript, and the prompt that tells it the rest."""

from typing import Any

import msgspec
from acp import schema

from runwire.adapters.formats.content import (
    IMAGES,
    Json,
    file_as_text,
    in_base64,
    kind_of,
    prompt_text,
    public_link,
)
from runwire_protocol.content.parts import File, ToolCall, ToolResult
from runwire_protocol.state import Message

RECAP = (
    "This conversation began in another session. Its messages so far follow, one JSON object each, with "
    "yours in the role assistant. Their tool calls have been made already. Answer what comes after them."
)


class Memory:
    """The messages that a session was told, and what it answered last."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._told: set[str] = set()
        self._answer: tuple[str, list[str]] = ("", [])

    def learn(self, history: list[Message], text: str, calls: list[str]) -> None:
        self._told, self._answer = {message.id for message in history}, (_ink(text), calls)

    def matches(self, history: list[Message]) -> bool:
        """Is all that it remembers still there, with something new to answer, and no answer that it lacks?"""
        answers = [m for m in history if m.role == "assistant" and m.id not in self._told]
        calls = [part.id for message in answers for part in message.parts if isinstance(part, ToolCall)]
        return (
            self._told <= {message.id for message in history}
            and (_ink("".join(message.text for message in answers)), calls) == self._answer
            and any(self.divide(history))
        )

    def divide(self, history: list[Message]) -> tuple[list[Message], list[Message]]:
        """The messages that it must be told as the past, and those that it is to answer."""
        if not self._told:
            start = _start_of_question(history)
            return history[:start], history[start:]
        return [], [message for message in history if _is_prompt(message) and message.id not in self._told]


def _start_of_question(history: list[Message]) -> int:
    """Where the last user message that has no answer is. Context may follow it, or stand in its place."""
    start = len(history)
    while start and _is_prompt(history[start - 1]):
        start -= 1
        if history[start].role == "user":
            break
    return start


def _is_prompt(message: Message) -> bool:
    return message.role not in ("assistant", "tool")


def _ink(text: str) -> str:
    """`history()` leaves out text that is blank."""
    return "".join(text.split())


def to_prompt(past: list[Message], new: list[Message], accepts: schema.PromptCapabilities) -> list[Any]:
    blocks: list[Any] = [_text(RECAP)] if past else []
    texts = [*map(_recap, past), *map(prompt_text, new)]
    for message, text in zip([*past, *new], texts, strict=True):
        blocks += [_text(text)] if text else []
        blocks += [_file(part, accepts) for part in message.parts if isinstance(part, File)]
    return blocks


def _recap(message: Message) -> str:
    entry: Json = {"role": message.role, "text": prompt_text(message)}
    for part in message.parts:
        if isinstance(part, ToolCall):
            entry.setdefault("calls", []).append({"name": part.name, "arguments": part.arguments})
        elif isinstance(part, ToolResult):
            entry = {"role": "tool", "name": part.name, "error" if part.is_error else "output": part.output}
    return msgspec.json.encode(entry).decode()


def _file(file: File, accepts: schema.PromptCapabilities) -> Any:
    kind = kind_of(file)
    if file.data is None and (link := public_link(file)):
        return schema.ResourceContentBlock(
            type="resource_link", name=file.name or link, uri=link, mime_type=kind
        )
    if file.data and kind in IMAGES and accepts.image:
        return schema.ImageContentBlock(type="image", data=in_base64(file.data), mime_type=kind)
    if file.data and kind.startswith("audio/") and accepts.audio:
        return schema.AudioContentBlock(type="audio", data=in_base64(file.data), mime_type=kind)
    return _text(file_as_text(file)[0]["text"])


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)
