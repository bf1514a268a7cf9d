"""What the adapter keeps in a run's checkpoint, which an edit rolls back with the transcript."""

from typing import Any

import agents
import msgspec
from msgspec import Struct

from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall

_FIELD = "openai_agents"


class Pause(Struct, frozen=True):
    """A run of the SDK that waits for approvals."""

    turn: str
    first_agent: str
    """The name of the agent that the run began with."""
    last_read: str
    """The id of the last message of the history that it began with."""
    state: dict[str, Any]
    """Its `RunState`, less what the transcript and `per_turn` can give again."""
    calls: dict[str, ToolCall]
    """Its open calls, by their effect keys."""
    asked: list[tuple[str, bool]]
    """For each of the state's interruptions: its call's id, and whether the approval is rememberable."""


class _Checkpoint(Struct, omit_defaults=True):
    speaker: str | None = None
    blocked: list[str] = []
    first_read: str | None = None
    pause: Pause | None = None


class AgentsMemory:
    """A turn's view of the checkpoint. Change its fields, and then call `save`."""

    def __init__(self, turn: Turn) -> None:
        stored = turn.checkpoint.get(_FIELD, {}) if isinstance(turn.checkpoint, dict) else {}
        checkpoint = msgspec.convert(stored, _Checkpoint)
        self._turn = turn
        self.turn_key = f"{turn.run_info.key} {turn.id}"
        """Tells this turn from all others, also from those of a run that this one was forked from."""
        self.speaker = checkpoint.speaker
        """The name of the agent that the last hand-off went to."""
        self.blocked = checkpoint.blocked
        """The ids of the messages that an input guardrail has blocked."""
        self.first_read = checkpoint.first_read
        """The id of a message before which an input guardrail blocks the history."""
        pause = checkpoint.pause
        self.pause = pause if pause and pause.turn == self.turn_key else None

    async def save(self) -> None:
        checkpoint = _Checkpoint(self.speaker, self.blocked, self.first_read, self.pause)
        await self._turn.save_checkpoint({_FIELD: msgspec.to_builtins(checkpoint)})


def agent_named(name: str | None, first: agents.Agent[Any]) -> agents.Agent[Any]:
    """Find an agent among those that hand-offs lead to from `first`. If none has the name, return `first`."""
    found = [first]
    for agent in found:
        if agent.name == name:
            return agent
        for handoff in agent.handoffs:
            target = _target_of(handoff)
            if target and not any(target is known for known in found):
                found.append(target)
    return first


def _target_of(handoff: Any) -> agents.Agent[Any] | None:
    """The only public way to a `Handoff`'s agent is to invoke it, which would run the user's `on_handoff`."""
    if isinstance(handoff, agents.Agent):
        return handoff
    return handoff._agent_ref() if handoff._agent_ref else None
