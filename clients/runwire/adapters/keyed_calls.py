"""Reported calls that a later attempt at their turn can find again."""

from uuid import uuid4

from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall


class KeyedCalls(ReportedCalls):
    """Reports each call with an effect key of its own, and tells the keys of those that are open."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._keyed: dict[str, tuple[str, ToolCall]] = {}

    async def add(self, call: ToolCall, key: str | None = None) -> None:
        """Show a new call, or find the one that an earlier attempt gave `key`."""
        id = str(call.provider_id)
        key = key or uuid4().hex  # a model's own ids may come again
        shown = self.open.get(id)
        await self.report(call, key=key)
        if self.open[id] is not shown:
            self._keyed[id] = key, call

    def has(self, call: ToolCall) -> bool:
        """Whether an open call has this one's id, name and arguments."""
        if call.provider_id not in self.open:
            return False
        _, shown = self._keyed[call.provider_id]
        return (shown.name, shown.arguments) == (call.name, call.arguments)

    def by_key(self) -> dict[str, ToolCall]:
        return dict(self._keyed[id] for id in self.open)
