"""A turn's streaming message as a list of models' responses, which can be set right afterwards."""

import base64
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage

from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text

Response = list[Text | Reasoning | File]


def response_of(message: AIMessage) -> Response:
    return _joined(list(_parts(message.content_blocks)))


def _parts(blocks: Sequence[Any]) -> Iterator[Text | Reasoning | File]:
    for block in blocks:
        if block["type"] == "reasoning" and block.get("reasoning"):
            yield Reasoning(block["reasoning"])
        elif block["type"] == "text" and block.get("text"):
            yield Text(block["text"])
        elif block["type"] in ("image", "audio", "video", "file") and block.keys() & {"base64", "url"}:
            data = base64.b64decode(block["base64"]) if block.get("base64") else None
            yield File(block.get("mime_type") or "application/octet-stream", data, block.get("url"))


def _joined(parts: Sequence[Any]) -> Response:
    joined: Response = []
    for kind, group in groupby(parts, type):
        alike = list(group)
        joined += alike if kind is File else [kind("".join(part.text for part in alike))]
    return joined


class Draft:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.forget()

    def forget(self) -> None:
        """Start another message, since a call or a question has sealed this one."""
        self.responses: list[Response] = [[]]
        """The last is the one that is being written."""
        self._written: list[str] = []
        self._gap = ""
        self.all_retracted = False

    @property
    def text(self) -> str:
        return "".join(self._written)

    async def write(self, parts: Response) -> None:
        for part in parts:
            self.responses[-1].append(part)
            self.all_retracted = False
            if isinstance(part, File):
                await self._turn.add_part(part)
            elif isinstance(part, Reasoning):
                await self._turn.write(part.text, kind="reasoning")
            else:
                self._written.append(self._gap + part.text)
                self._gap = ""
                await self._turn.write(self._written[-1])

    def end_response(self) -> None:
        self.responses.append([])
        self._gap = "\n\n" if self._written else ""

    async def become(self, wanted: list[Response]) -> None:
        """Add what is missing. If anything is there that should not be, take it all back and start again."""
        wanted = [_joined(response) for response in wanted if response]
        shown = [_joined(response) for response in self.responses if response]
        if shown != wanted[: len(shown)]:
            await self._turn.retract()
            self.forget()
            self.all_retracted, shown = True, []
        for response in wanted[len(shown) :]:
            self.end_response()
            await self.write(response)
        self.end_response()
