"""What a request may say about its sender. It travels beside the request, and so is in no digest."""

from typing import Annotated

from msgspec import Meta

from runwire_protocol.ids import Id, Label
from runwire_protocol.state import Value


class Workload(Value, frozen=True):
    """The agents that a command gives work to, and the most turns that it can start, without sub-agents'."""

    agents: tuple[Id, ...]
    turns: int

    def covers(self, other: "Workload") -> bool:
        return other.turns <= self.turns and (not other.turns or set(other.agents) <= set(self.agents))


class Caller(Value, frozen=True):
    """On whose behalf a request is sent. A repeat of a command may have another, and is still a repeat."""

    author: Label | None = None
    """The person whom the change log names, for a command that names nobody itself."""
    agents: tuple[Id, ...] | None = None
    """The only agents that the caller may give work to, or None for all."""
    trace: Annotated[str, Meta(max_length=1024)] = ""
    """The trace that the request is part of, if the sender is traced."""
    workload: Workload | None = None
    """The most that the command may start. If it could start more, it is refused with `run_busy`."""
    only_repeat: bool = False
    """Whether a command to a run is refused with `forbidden` unless it repeats one that was accepted."""


NOBODY = Caller()
