"""The calls that a run of the SDK has shown in a turn, and that have no result yet."""

from uuid import uuid4

from runwire.adapters.formats.content import Json
from runwire.adapters.openai_agents.items import id_of, to_result
from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall


class OpenCalls(ReportedCalls):
    """Reports each call with an effect key of its own, by which a later attempt can find it."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._keyed: dict[str, tuple[str, ToolCall]] = {}

    async def add(self, call: ToolCall, key: str | None = None) -> None:
        """Show a new call, or find the one that an earlier attempt gave `key`."""
        key = key or uuid4().hex  # a model's own ids may come again
        await self.report(call, key=key)
        self._keyed[str(call.provider_id)] = key, call

    def has(self, call: ToolCall) -> bool:
        """Whether an open call has this one's id, name and arguments."""
        if call.provider_id not in self.open:
            return False
        _, shown = self._keyed[call.provider_id]
        return (shown.name, shown.arguments) == (call.name, call.arguments)

    def by_key(self) -> dict[str, ToolCall]:
        return dict(self._keyed[id] for id in self.open)

    async def finish_with(self, output: Json, *, is_error: bool) -> None:
        """Give a call the result that is in one of the SDK's items."""
        if id_of(output) in self.open:
            shown, files, data = to_result(output)
            is_error |= output.get("status") == "failed"
            await self.finish(id_of(output), shown, is_error=is_error, files=files, provider_data=data)

    async def finish_all(self, output: str, *, is_error: bool) -> None:
        for id in list(self.open):
            await self.finish(id, output, is_error=is_error)
