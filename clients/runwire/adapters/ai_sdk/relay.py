"""Applies each of a route's chunks twice: to the answer that it may be sent next, and to the turn."""

import hashlib

from runwire.adapters.ai_sdk import parts
from runwire.adapters.ai_sdk.answer import STEP_START, UiAnswer
from runwire.adapters.ai_sdk.calls import RouteCalls
from runwire.adapters.ai_sdk.chunks import picked
from runwire.adapters.ai_sdk.prose import ProseBlocks
from runwire.adapters.formats.content import Json
from runwire.adapters.formats.ui_parts import TRANSIENT_PREFIX
from runwire.agents.turn import NAME_CHARS, Turn
from runwire_protocol.content.parts import PROSE
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

_TAKEN_BACK = "The route took this call back. It may or may not have taken effect."


class ChunkRelay:
    """Takes the chunks of all the responses that build `answer`."""

    def __init__(self, turn: Turn, answer: UiAnswer) -> None:
        self.answer = answer
        self.calls = RouteCalls(turn, answer)
        self._turn = turn
        self._prose = {
            "reasoning": ProseBlocks(turn, answer, "reasoning"),
            "text": ProseBlocks(turn, answer, "text"),
        }

    async def handle(self, chunk: Json) -> None:
        match chunk["type"].split("-", 1):
            case [("text" | "reasoning") as kind, "start" | "delta" | "end"]:
                await self._prose[kind].handle(chunk)
            case ["tool", stage]:
                if stage in ("input-available", "input-error"):
                    await self._prose["reasoning"].sign()
                await self.calls.handle(chunk)
            case ["data", _]:
                await self._add_data(chunk)
            case ["start"] | ["finish"] | ["message", "metadata"]:
                self.answer.id = chunk.get("messageId", self.answer.id)
                await self._annotate(chunk.get("messageMetadata"))
            case ["start", "step"]:
                self.answer.add({"type": STEP_START})
            case ["finish", "step"]:
                self._finish_step(chunk)
            case ["reset", "step"]:
                await self._reset_step()
            case _:
                await self._show(self.answer.add(chunk))

    async def end_response(self) -> None:
        for blocks in self._prose.values():
            await blocks.end_all()

    async def show_unsealed(self) -> None:
        """Write the turn's streaming message again, after it was taken back."""
        for part in self.answer.parts[self.answer.sealed :]:
            await self._show(part)

    async def _show(self, part: Json) -> None:
        kind = part["type"]
        if kind in PROSE:
            await self._turn.write(part["text"], kind=kind)
            if signature := parts.signature_of(part):
                await self._turn.add_part(signature)
        elif kind.startswith("data-"):
            await self._turn.add_part(parts.data_from_ui(part, self._data_id(part)))
        elif kind != STEP_START and "toolCallId" not in part:
            await self._turn.add_part(parts.from_ui(part))

    async def _add_data(self, chunk: Json) -> None:
        part = {"data": None} | picked(chunk, "type", "id", "data")
        if chunk.get("transient"):
            id = TRANSIENT_PREFIX + chunk["type"].removeprefix("data-")
            await self._turn.add_part(parts.data_from_ui(part, id[:NAME_CHARS]))
        elif earlier := "id" in part and self.answer.last(type=part["type"], id=part["id"]):
            earlier |= part
            await self._show(earlier)
        else:
            await self._show(self.answer.add(part))

    def _data_id(self, part: Json) -> str | None:
        """Return a data part's id in the run, where two parts of different names cannot share one."""
        id: str | None = part.get("id")
        if id is None:
            return None
        holders = (each for each in self.answer.parts if each.get("id") == id and "data" in each)
        if next(holders) is part and len(id) <= NAME_CHARS and not id.startswith(TRANSIENT_PREFIX):
            return id
        return hashlib.sha256(repr((part["type"], id)).encode()).hexdigest()

    async def _annotate(self, changes: object) -> None:
        """Make metadata the answer's annotations. What cannot be one is not worth the loss of the answer."""
        if not isinstance(changes, dict):
            return
        self.answer.merge_metadata(changes)
        for name in changes:
            try:
                await self._turn.annotate({name: self.answer.metadata[name]})
            except RunwireError as error:
                if error.code not in ("invalid", "too_large"):
                    raise
                log.warning(
                    "metadata_not_kept", run=self._turn.run_id, agent=self._turn.agent, code=error.code
                )

    def _finish_step(self, chunk: Json) -> None:
        """Keep what the SDK notes of tools that run on beside later steps, each in the step of its call."""
        self.answer.count_value(chunk)
        for result in chunk.get("runningToolResults", ()):
            call = self.calls.part_of(result.get("toolCallId"))
            if call["toolCallId"] in self.calls.reported.open:
                call["preliminary"] = True
            self._note_in_step(self.answer.parts.index(call), "runningToolResults", [result])
        if late := chunk.get("lateToolCallIds"):
            self._note_in_step(len(self.answer.parts), "lateToolCallIds", late)

    def _note_in_step(self, end: int, name: str, values: list[object]) -> None:
        if start := self.answer.step_index(end):
            self.answer.parts[start - 1].setdefault(name, []).extend(values)

    async def _reset_step(self) -> None:
        """Take back the last step. What a call has finished stays in the run, as the call may have run."""
        answer = self.answer
        await self.end_response()
        start = answer.step_index()
        for part in answer.parts[start:]:
            await self.calls.reported.finish(part.get("toolCallId", ""), _TAKEN_BACK, is_error=True)
        del answer.parts[start:]
        answer.sealed = min(answer.sealed, start)
        self.calls.drafts.clear()
        await self._turn.retract()
        await self.show_unsealed()
