"""Finds the calls that an earlier attempt left waiting for approvals, so that this one can go on with them.

Nothing is stored for that but the transcript. When a worker is lost, the broker ends each call that may have
started. So a call of this turn that still has no result was held for an approval, and has not run.
"""

from dataclasses import dataclass, replace

from pydantic_ai import messages as m

from runwire.adapters.formats.content import calls_of, results_of
from runwire.adapters.pydantic_ai.parts import call_details
from runwire.agents.halting import latest_messages
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall, ToolResult
from runwire_protocol.messages.history import whole_rounds
from runwire_protocol.state import Message


@dataclass(frozen=True)
class HeldRound:
    """The calls of a turn's last response that have no result, and the transcript from that response on."""

    turn_id: str
    calls: list[ToolCall]
    messages: list[Message]

    def added_to(self, history: list[Message]) -> list[Message]:
        """End a history with the whole response. A history lacks a call that has no result.

        So each held call gets a stand-in, which is the call's own id, until `take_stand_ins`.
        """
        ids = {message.id for message in self.messages}
        own = [message for message in self.messages if message.turn_id == self.turn_id]
        results = [ToolResult(call.name, call.provider_id, call.id, call_id=call.id) for call in self.calls]
        stand_ins = [
            Message(f"{each.call_id}~held", "tool", (each,), turn_id=self.turn_id) for each in results
        ]
        return [message for message in history if message.id not in ids] + whole_rounds(own + stand_ins)

    def take_stand_ins(self, history: list[m.ModelMessage]) -> dict[str, ToolCall]:
        """Remove the stand-ins from a converted history, and give the calls by their ids in it."""
        request = history.pop()
        assert isinstance(request, m.ModelRequest)
        calls, rest = {}, []
        for part in request.parts:
            if isinstance(part, m.ToolReturnPart) and (call := self._call_with_id(part.content)):
                calls[part.tool_call_id] = call
            else:
                rest.append(part)
        if rest:
            history.append(replace(request, parts=rest))
        return calls

    def _call_with_id(self, id: object) -> ToolCall | None:
        return next((call for call in self.calls if call.id == id), None)


async def find_held_round(turn: Turn) -> HeldRound | None:
    if turn.attempt == 1 or turn.silent:
        return None
    messages = await latest_messages(turn)
    ended = {result.call_id for message in messages for result in results_of(message)}
    held: list[ToolCall] = []
    for position, message in reversed(list(enumerate(messages))):
        for call in calls_of(message) if message.turn_id == turn.id else ():
            details = call_details(call)
            if call.id not in ended and "key" in details:
                held.insert(0, call)
            if not details.get("joins"):
                return HeldRound(turn.id, held, messages[position:]) if held else None
    return None
