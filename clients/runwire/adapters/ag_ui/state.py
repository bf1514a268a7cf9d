"""Keeps AG-UI's shared state, which a server changes by its events and is sent back with each request."""

from copy import deepcopy
from typing import Any

import jsonpatch

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import Data


class SharedState:
    """The state of one turn, which sub-agents share. It starts as `sent`, or else as it was last saved."""

    def __init__(self, turn: Turn, answer: ShownAnswer, sent: Any) -> None:
        self._turn = turn
        self._answer = answer
        self._is_shown = False
        self.value = self._saved if sent is None else sent
        self._before_response = self.value

    @property
    def _saved(self) -> Any:
        return {} if self._turn.checkpoint is None else self._turn.checkpoint

    @property
    def has_changed(self) -> bool:
        """Whether the current response has changed the state."""
        return bool(self.value != self._before_response)

    async def replace(self, value: Any) -> None:
        self.value = value
        self._is_shown = True
        await self._answer.add(Data("ag-ui.state", value))

    async def patch(self, patch: list[Json]) -> None:
        """Apply a JSON Patch, and show the change in the turn."""
        try:
            self.value = jsonpatch.apply_patch(self.value, deepcopy(patch))
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            return  # AG-UI's own client also skips a bad patch, and waits for the next snapshot
        if self._is_shown:
            await self._answer.add(Data("ag-ui.state-delta", patch))
        else:  # a reader may not have the state that the patch applies to
            await self.replace(self.value)

    async def save(self) -> None:
        """Keep what the current response did to the state, as the agent's checkpoint."""
        self._before_response = self.value
        if self.value != self._saved:
            await self._turn.save_checkpoint(self.value)

    def roll_back(self) -> None:
        """Undo what a response that is taken back did to the state."""
        self.value = self._before_response
        self._is_shown = False
