"""Keeps a turn's streaming message as a list of model responses, so that it can be corrected afterwards."""

from collections.abc import Set
from itertools import chain
from typing import Any

from msgspec.structs import replace

from runwire.adapters.langgraph.parts import ResponseParts, join_neighbours
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning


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
        self._call_ids: set[str] = set()
        """The calls whose arguments are shown."""
        self.all_retracted = False
        """Whether the streaming message was retracted, and nothing has been written since."""

    @property
    def text(self) -> str:
        """The text of the streaming message so far, without its reasoning."""
        return "".join(self._written)

    @property
    def has_answer(self) -> bool:
        """Whether the streaming message has a file, or text that is not blank."""
        return bool(self.text.strip()) or any(isinstance(part, File) for part in chain(*self.responses))

    async def write(self, parts: ResponseParts) -> None:
        """Add parts to the current response, and write them to the turn."""
        self.responses[-1] += parts
        await self._show(parts)

    async def _show(self, parts: ResponseParts) -> None:
        for part in parts:
            self.all_retracted = False
            if isinstance(part, File):
                await self._turn.add_part(part)
            elif isinstance(part, Reasoning):
                await self._turn.write(part.text, kind="reasoning")
            else:
                self._written.append(self._separator + part.text)
                self._separator = ""
                await self._turn.write(self._written[-1])

    async def write_arguments(self, call_id: str, name: str, text: str) -> None:
        self._call_ids.add(call_id)
        await self._turn.write_arguments(call_id, name, text)

    def end_response(self) -> None:
        """End the current response, so that the next text starts after a blank line."""
        self.responses.append([])
        self._separator = "\n\n" if self._written else ""

    async def remove(self, unwanted: ResponseParts) -> None:
        """Take back one of `responses`. The others stay as they are, also an unfinished one."""
        kept = [response for response in self.responses if response is not unwanted]
        await self._rewrite([*kept, []] if self.responses[-1] is unwanted else kept)

    async def attach(self, provider_data: Any) -> None:
        """Store data with the last part. Streamed text can be given that afterwards, but a file cannot."""
        response = next(filter(None, reversed(self.responses)))
        last = response[-1]
        if isinstance(last, File):
            response[-1] = replace(last, provider_data=provider_data)
            await self._rewrite(self.responses)
        else:
            await self._turn.add_part(type(last)("", provider_data=provider_data))

    async def _rewrite(self, responses: list[ResponseParts]) -> None:
        await self._retract()
        for response in responses:
            self.end_response()
            await self._show(response)
        self.responses = responses

    async def correct_to(self, wanted: list[ResponseParts], call_ids: Set[str | None] = frozenset()) -> None:
        """Make the streaming message show exactly the `wanted` responses, and no calls but `call_ids`.

        Responses that are missing at its end are added. If it shows anything else, it is retracted and
        written again.
        """
        wanted = [join_neighbours(response) for response in wanted if response]
        shown = [join_neighbours(response) for response in self.responses if response]
        if shown != wanted[: len(shown)] or self._call_ids - call_ids:
            await self._retract()
            shown = []
        for response in wanted[len(shown) :]:
            self.end_response()
            await self.write(response)
        self.end_response()

    async def _retract(self) -> None:
        await self._turn.retract()
        self.reset()
        self.all_retracted = True
