"""Shows the work of an AG-UI server's sub-agents as `Data` parts, which people see and no model is sent.

Each sub-agent, and each of its messages and calls, is a part of its own, which is replaced as it changes. So
showing a step costs the same however much the sub-agent has done.
"""

from collections.abc import Callable
from typing import Any

from ag_ui import core

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.messages import OWNER_FIELD
from runwire.adapters.formats.content import Json
from runwire_protocol.content.parts import Data

SubagentEvent = core.SubagentStartedEvent | core.SubagentFinishedEvent | core.SubagentErrorEvent

_SUBAGENT = "ag-ui.subagent"


class ShownSubagents:
    """The parts that a turn shows for its server's sub-agents. `log_error` takes the words of a failure."""

    def __init__(self, answer: ShownAnswer, log_error: Callable[[Json], object]) -> None:
        self._answer = answer
        self._log_error = log_error
        self._parts: dict[tuple[str, str], Data] = {}
        """The parts by their names, and the ids of what they show."""

    async def show_event(self, event: SubagentEvent) -> None:
        """Show that a sub-agent has started, finished, been suspended or failed."""
        match event:
            case core.SubagentStartedEvent():
                fields: Json = {
                    "name": event.name,
                    "status": "running",
                    "description": event.description,
                    "parent": event.parent_subagent_run_id,
                }
            case core.SubagentFinishedEvent(outcome=core.SubagentFinishedSuspendedOutcome()):
                fields = {"status": "suspended"}
            case core.SubagentFinishedEvent():
                fields = {"status": "finished", "result": event.result}
            case core.SubagentErrorEvent():
                self._log_error({"message": event.message, "code": event.code})
                fields = {"status": "failed"}
        await self._show(_SUBAGENT, event.subagent_run_id, event.subagent_run_id, fields)

    async def show_message(self, message: Json) -> None:
        """Show a message if it is a sub-agent's text or reasoning."""
        kind = {"assistant": "text", "reasoning": "reasoning"}.get(message["role"])
        if kind and OWNER_FIELD in message and message.get("content"):
            fields = {kind: message["content"]}
            await self._show(f"{_SUBAGENT}.{kind}", message["id"], message[OWNER_FIELD], fields)

    async def show_call(self, id: str, owner: str, **fields: Any) -> None:
        await self._show(f"{_SUBAGENT}.call", id, owner, fields)

    async def _show(self, part_name: str, id: str, owner: str, fields: Json) -> None:
        """Add a part, or add `fields` to its value. Each value also says whose it is."""
        subagent = self._parts.get((_SUBAGENT, owner))
        earlier = self._parts.get((part_name, id))
        name = subagent.value.get("name") if subagent else None
        value = {"name": name, **(earlier.value if earlier else {}), **fields, OWNER_FIELD: owner}
        part_id = earlier.id if earlier else f"{_SUBAGENT} {len(self._parts)}"
        part = Data(part_name, {key: each for key, each in value.items() if each is not None}, part_id)
        if part != earlier:
            self._parts[part_name, id] = part
            await self._answer.add(part)
