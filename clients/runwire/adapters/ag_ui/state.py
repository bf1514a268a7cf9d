"""Keeps AG-UI's shared state, which a server changes by its events and is sent back with each request."""

from copy import deepcopy
from typing import Any

import jsonpatch

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.langgraph_server import without_request
from runwire.adapters.ag_ui.memory import AgUiMemory
from runwire.adapters.formats.content import Json
from runwire_protocol.content.parts import Data


def patched(value: Any, patch: list[Json]) -> Any:
    """Apply a JSON Patch to a copy of `value`. Return `value` itself if the patch does not fit.

    AG-UI's own client also skips a bad patch, and waits for the next snapshot.
    """
    try:
        return jsonpatch.apply_patch(value, deepcopy(patch))
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
        return value


class SharedState:
    """The state of one turn, which sub-agents share. It starts as `sent`, or else as it was last saved."""

    def __init__(self, memory: AgUiMemory, answer: ShownAnswer, sent: Any) -> None:
        self._memory = memory
        self._answer = answer
        self._is_shown = False
        self.value = without_request(memory.state if sent is None else sent)
        self._before_response = self.value

    @property
    def has_changed(self) -> bool:
        """Whether the current response has changed the state."""
        return bool(self.value != self._before_response)

    async def replace(self, value: Any) -> None:
        """Take a snapshot, and show it unless it tells a reader nothing."""
        value = without_request(value)
        if value != self.value or (value and not self._is_shown):
            await self._show(value)

    async def _show(self, value: Any) -> None:
        self.value = value
        self._is_shown = True
        await self._answer.add(Data("ag-ui.state", value))

    async def patch(self, patch: list[Json]) -> None:
        """Apply a JSON Patch, and show the change in the turn."""
        earlier, self.value = self.value, patched(self.value, patch)
        if self.value is earlier:
            return
        if self._is_shown:
            await self._answer.add(Data("ag-ui.state-delta", patch))
        else:  # a reader may not have the state that the patch applies to
            await self._show(self.value)

    async def save(self) -> None:
        """Keep what the current response did to the state, as the agent's checkpoint."""
        self._before_response = self.value
        await self._memory.save_state(self.value)

    def roll_back(self) -> None:
        """Undo what a response that is taken back did to the state."""
        self.value = self._before_response
        self._is_shown = False
