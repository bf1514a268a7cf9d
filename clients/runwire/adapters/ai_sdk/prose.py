"""Writes a route's blocks of text and reasoning into a turn.

A route that merges several streams interleaves their blocks, and a turn has one place to write. So a block
waits until those of its kind that began to write before it have ended.
"""

from dataclasses import dataclass, field
from typing import Literal

from runwire.adapters.ai_sdk.answer import UiAnswer
from runwire.adapters.ai_sdk.chunks import picked
from runwire.adapters.ai_sdk.parts import signature_of
from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MalformedStream
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import Part
from runwire_protocol.content.surrogates import mend


@dataclass(eq=False)
class _ProseBlock:
    """A part that is being streamed. It gets its text at its end."""

    part: Json
    deltas: list[str] = field(default_factory=list)
    written_count: int = 0
    written_signature: Part | None = None


class ProseBlocks:
    """The blocks of one `kind`."""

    def __init__(self, turn: Turn, answer: UiAnswer, kind: Literal["text", "reasoning"]) -> None:
        self._turn = turn
        self._answer = answer
        self._kind = kind
        self._open: dict[str, _ProseBlock] = {}
        self._queue: dict[_ProseBlock, None] = {}
        """The blocks that have something to write, in order. Only the first may."""

    async def handle(self, chunk: Json) -> None:
        """Take the start, a delta or the end of a block."""
        id, stage = chunk["id"], chunk["type"].rpartition("-")[2]
        if stage == "start":
            self._end(id)
            self._open[id] = _ProseBlock(
                self._answer.add({"type": self._kind, "text": "", "state": "streaming"})
            )
        block = self._open.get(id)
        if block is None:
            raise MalformedStream(f"{self._kind} that has started", chunk["type"])
        if fields := picked(chunk, "providerMetadata", "citations"):
            self._answer.count_value(fields)
            block.part |= fields
        if stage == "delta" and chunk["delta"]:
            self._answer.count(len(chunk["delta"]))
            block.deltas.append(chunk["delta"])
            self._queue[block] = None
        elif stage == "end":
            self._end(id)
        await self._write()

    async def end_all(self) -> None:
        for id in list(self._open):
            self._end(id)
        await self._write()

    async def sign(self) -> None:
        """Sign the block that is being written, before a call finishes its message."""
        if self._queue:
            await self._sign(next(iter(self._queue)))

    def _end(self, id: str) -> None:
        if block := self._open.pop(id, None):
            block.part |= {"text": mend("".join(block.deltas)), "state": "done"}
            self._queue[block] = None

    async def _write(self) -> None:
        while self._queue:
            block = next(iter(self._queue))
            if unwritten := "".join(block.deltas[block.written_count :]):
                block.written_count = len(block.deltas)
                await self._turn.write(unwritten, kind=self._kind)
            if block.part["state"] != "done":
                return
            await self._sign(block)
            del self._queue[block]

    async def _sign(self, block: _ProseBlock) -> None:
        signature = signature_of(block.part)
        if signature and signature != block.written_signature:
            block.written_signature = signature
            await self._turn.add_part(signature)
