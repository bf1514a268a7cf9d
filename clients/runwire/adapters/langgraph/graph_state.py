"""Keeps a graph's state, apart from `messages`, as the agent's checkpoint, so that an edit rolls it back.

A turn saves the state just before it ends. A new send can supersede the turn in between, which removes the
answer but not the checkpoint. So the checkpoint holds both the new `state` and the `earlier` one. To identify
the answer, it also holds `ending`, the answer's last characters, and `after`, the id of the message before
it. The next turn uses the new state only if it finds that answer in the history.
"""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from runwire.adapters.formats.files import to_base64
from runwire.agents.turn import Turn
from runwire_protocol.content.surrogates import mend
from runwire_protocol.state import Message

_ENDING_CHARS = 200


class GraphStateKeeper:
    """Gives a graph its own checkpointer for one turn, loaded from and saved to the agent's checkpoint."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], turn: Turn, history: Sequence[Message]) -> None:
        self._graph = graph
        self._turn = turn
        self._saver = InMemorySaver(serde=getattr(graph.checkpointer, "serde", None))
        self._last_message_id = history[-1].id if history else None
        self._first_state = _state_that_stands(turn.checkpoint, history)
        self.config: RunnableConfig = {"configurable": {"thread_id": turn.run_info.key}}

    async def restore(self) -> Pregel[Any, Any, Any, Any]:
        """Return a copy of the graph whose checkpointer holds the state that this turn starts from.

        The state goes straight into the checkpointer. As input, it would go through the reducers again.
        """
        if self._first_state:
            encoding, data = self._first_state
            values = self._saver.serde.loads_typed((encoding, base64.b64decode(data)))
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = values
            checkpoint["channel_versions"] = dict.fromkeys(values, self._saver.get_next_version(None, None))
            config: RunnableConfig = {"configurable": {**self.config["configurable"], "checkpoint_ns": ""}}
            await self._saver.aput(config, checkpoint, {"step": -1}, checkpoint["channel_versions"])
        return self._graph.copy({"checkpointer": self._saver})

    async def save(self, values: Mapping[str, Any], streaming_text: str) -> None:
        """Save the graph's state `values`, apart from `messages`, as the agent's checkpoint.

        `streaming_text` is the text of the turn's streaming message. If a send removes that message, the next
        turn ignores this state.
        """
        state = {name: value for name, value in values.items() if name != "messages"}
        if not state:
            return
        encoding, data = self._saver.serde.dumps_typed(state)
        await self._turn.save_checkpoint(
            {
                "state": [encoding, to_base64(data)],
                "earlier": self._first_state,
                "after": self._last_message_id,
                "ending": mend(streaming_text).rstrip()[-_ENDING_CHARS:],
            }
        )


def _state_that_stands(saved: Any, history: Sequence[Message]) -> Any:
    """Return a checkpoint's `state` if the answer that went with it is in `history`, else `earlier`."""
    if not (isinstance(saved, dict) and "earlier" in saved):
        return None
    ending = saved["ending"]
    for message in reversed(history):
        if not ending or (message.role == "assistant" and message.text.rstrip().endswith(ending)):
            return saved["state"]
        if message.id == saved["after"]:
            break
    return saved["earlier"]
