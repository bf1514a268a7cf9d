"""Keeps a turn's streaming message as a list of model responses, so that it can be corrected afterwards."""

import base64
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage

from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text

ResponseParts = list[Text | Reasoning | File]
"""What one response of a model shows in an answer. Its tool calls are reported separately."""


def response_parts(message: AIMessage) -> ResponseParts:
    """Convert a model's message, or one chunk of it, to runwire's parts."""
    if isinstance(message.content, str) and not message.additional_kwargs:
        # Most tokens are such. For a provider that it does not know, `content_blocks` tries every format.
        return [Text(message.content)] if message.content else []
    return _join_neighbours(list(_parts(message.content_blocks)))


def _parts(blocks: Sequence[Any]) -> Iterator[Text | Reasoning | File]:
    for block in blocks:
        if block["type"] == "reasoning" and block.get("reasoning"):
            yield Reasoning(block["reasoning"])
        elif block["type"] == "text" and block.get("text"):
            yield Text(block["text"])
        elif block["type"] in ("image", "audio", "video", "file") and block.keys() & {"base64", "url"}:
            data = base64.b64decode(block["base64"]) if block.get("base64") else None
            yield File(block.get("mime_type") or "application/octet-stream", data, block.get("url"))


def _join_neighbours(parts: Sequence[Any]) -> ResponseParts:
    """Join neighbouring parts of text, or of reasoning, so that responses can be compared."""
    joined: ResponseParts = []
    for part_type, group in groupby(parts, type):
        alike = list(group)
        joined += alike if part_type is File else [part_type("".join(part.text for part in alike))]
    return joined


class AnswerDraft:
    """Writes model responses to a turn's streaming message, and remembers them so it can rewrite it."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.reset()

    def reset(self) -> None:
        """Forget what has been written, because the streaming message has been completed or retracted."""
        self.responses: list[ResponseParts] = [[]]
        """The responses in the streaming message. The last is still being written."""
        self._written: list[str] = []
        self._separator = ""
        """What to write before the next text: a blank line if that text starts another response."""
        self.all_retracted = False
        """Whether the streaming message was retracted, and nothing has been written since."""

    @property
    def text(self) -> str:
        """The text of the streaming message so far, without its reasoning."""
        return "".join(self._written)

    async def write(self, parts: ResponseParts) -> None:
        """Add parts to the current response, and write them to the turn."""
        for part in parts:
            self.responses[-1].append(part)
            self.all_retracted = False
            if isinstance(part, File):
                await self._turn.add_part(part)
            elif isinstance(part, Reasoning):
                await self._turn.write(part.text, kind="reasoning")
            else:
                self._written.append(self._separator + part.text)
                self._separator = ""
                await self._turn.write(self._written[-1])

    def end_response(self) -> None:
        """End the current response, so that the next text starts after a blank line."""
        self.responses.append([])
        self._separator = "\n\n" if self._written else ""

    async def correct_to(self, wanted: list[ResponseParts]) -> None:
        """Make the streaming message show exactly the `wanted` responses.

        Responses that are missing at its end are added. If it shows anything else, it is retracted and
        written again.
        """
        wanted = [_join_neighbours(response) for response in wanted if response]
        shown = [_join_neighbours(response) for response in self.responses if response]
        if shown != wanted[: len(shown)]:
            await self._turn.retract()
            self.reset()
            self.all_retracted = True
            shown = []
        for response in wanted[len(shown) :]:
            self.end_response()
            await self.write(response)
        self.end_response()
