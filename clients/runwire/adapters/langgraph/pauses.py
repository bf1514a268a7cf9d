"""Stores a graph that waits for a person, so that the next worker can go on with the answers.

Nothing of a paused graph is running. Just as long as that is so, the agent's checkpoint has a `GraphPause`,
with all that the adapter knows of the turn. At any other time a node may be at work, and nobody knows what
running it again would repeat. So a turn that then loses its worker after a call or a question fails.
"""

from typing import Any

import msgspec
from msgspec import Struct

from runwire.adapters.langgraph.graph_relay import RelayProgress
from runwire.adapters.langgraph.graph_state import PausedState
from runwire.adapters.langgraph.interrupts import InterruptRequest
from runwire.adapters.langgraph.tool_callbacks import ToolsProgress
from runwire.agents import halting
from runwire.agents.turn import Turn
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

_FIELD = "pause"


class GraphPause(Struct, frozen=True):
    """What a paused graph asks, and how far its turn has come."""

    requests: list[InterruptRequest]
    next_nodes: tuple[str, ...]
    graph: PausedState
    relay: RelayProgress
    tools: ToolsProgress


async def save_pause(turn: Turn, checkpoint: dict[str, Any], pause: GraphPause) -> None:
    """Store a pause beside the rest of the checkpoint. One that is too large lasts only with this worker."""
    try:
        await halting.pause(turn, checkpoint | {_FIELD: msgspec.to_builtins(pause), "turn": _key_of(turn)})
    except RunwireError as error:
        if error.code not in ("invalid", "too_large"):
            raise
        log.warning("state_not_kept", run=turn.run_id, agent=turn.agent, code=error.code)


def adopt_pause(turn: Turn) -> GraphPause | None:
    """Return the pause in which an earlier attempt at this turn has lost its worker, if there is one."""
    saved = turn.checkpoint
    if not (isinstance(saved, dict) and saved.get("turn") == _key_of(turn)):
        return None
    halting.adopt_pause(turn)
    return msgspec.convert(saved[_FIELD], GraphPause)


def _key_of(turn: Turn) -> str:
    """Tells a turn from all others, also from those of a run that its own was forked from."""
    return f"{turn.run_info.key} {turn.id}"
