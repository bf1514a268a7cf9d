"""A graph's state beyond `messages`, kept as the agent's checkpoint so that an edit rolls it back."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from runwire.adapters.formats.content import in_base64
from runwire.agents.turn import Turn
from runwire_protocol.content.values import mend
from runwire_protocol.state import Message

_ENDING_CHARS = 200


class Memory:
    """A checkpointer that lasts for one turn, and starts with what the last whole turn left."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], turn: Turn, history: Sequence[Message]) -> None:
        self._graph, self._turn = graph, turn
        self._saver = InMemorySaver(serde=getattr(graph.checkpointer, "serde", None))
        self._after = history[-1].id if history else None
        self._state = _standing(turn.checkpoint, history)
        self.config: RunnableConfig = {"configurable": {"thread_id": turn.run_info.key}}

    async def restore(self) -> Pregel[Any, Any, Any, Any]:
        """The graph to run. Its state is put in whole: as input, it would go through the reducers again."""
        if self._state:
            kind, data = self._state
            values = self._saver.serde.loads_typed((kind, base64.b64decode(data)))
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = values
            checkpoint["channel_versions"] = dict.fromkeys(values, self._saver.get_next_version(None, None))
            where: RunnableConfig = {"configurable": {**self.config["configurable"], "checkpoint_ns": ""}}
            await self._saver.aput(where, checkpoint, {"step": -1}, checkpoint["channel_versions"])
        return self._graph.copy({"checkpointer": self._saver})

    async def save(self, values: Mapping[str, Any], unsealed: str) -> None:
        """`unsealed` is the text that a re-send would still take back, and with it this state."""
        rest = {key: value for key, value in values.items() if key != "messages"}
        if not rest:
            return
        kind, data = self._saver.serde.dumps_typed(rest)
        await self._turn.save_checkpoint(
            {
                "state": [kind, in_base64(data)],
                "earlier": self._state,
                "after": self._after,
                "ending": mend(unsealed).rstrip()[-_ENDING_CHARS:],
            }
        )


def _standing(saved: Any, history: Sequence[Message]) -> Any:
    """A re-send can land between the save and the turn's end. The answer is then gone; so is its state."""
    if not (isinstance(saved, dict) and "earlier" in saved):
        return None
    for message in reversed(history):
        if not saved["ending"] or (
            message.role == "assistant" and message.text.rstrip().endswith(saved["ending"])
        ):
            return saved["state"]
        if message.id == saved["after"]:
            break
    return saved["earlier"]
