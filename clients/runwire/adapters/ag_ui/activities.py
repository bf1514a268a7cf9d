"""Shows AG-UI's *activities*, which are objects for a page to draw, as `Data` parts that change in place."""

from typing import Any

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.state import patched
from runwire.adapters.formats.content import Json
from runwire.agents.turn import NAME_CHARS
from runwire_protocol.content.parts import Data


class ShownActivities:
    """The activities of one thread's responses. Each `id` is that of an activity's message."""

    def __init__(self, answer: ShownAnswer) -> None:
        self._answer = answer
        self._parts: dict[str, Data] = {}

    async def put(self, id: str, activity_type: str, content: Any, *, may_replace: bool = True) -> None:
        part = Data(activity_type[:NAME_CHARS] or "activity", content, id[:NAME_CHARS] or "activity")
        earlier = self._parts.get(id)
        if part != earlier and (may_replace or earlier is None):
            self._parts[id] = part
            await self._answer.add(part)
            self._answer.is_given = True

    async def patch(self, id: str, activity_type: str, patch: list[Json]) -> None:
        if part := self._parts.get(id):
            await self.put(id, activity_type, patched(part.value, patch))
