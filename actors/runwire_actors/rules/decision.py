"""What a rule is told about the world (`Now`), and what it asks its actor to do (`Decision`)."""

import math
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from runwire_actors.records.notices import Notice
from runwire_actors.records.signals import SignalFromRun
from runwire_actors.records.store import Change
from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.changes import LogEntry
from runwire_protocol.commands import Request
from runwire_protocol.events import AnyEvent, RunListed, RunUnlisted

LogLevel = Literal["debug", "info", "warning"]
WorkLeft = Literal["records", "index", "nothing"]
"""A run's long work: erasing or copying records, which some commands wait for; or only indexing."""


class Now(Struct, frozen=True, gc=False):
    """The time of a decision, and the few things outside its run that a rule may depend on."""

    wall: float
    """Unix seconds. No value comes twice, so this also orders the list of runs."""
    up: float
    """The seconds for which the broker has been running and not paused. Deadlines use this clock."""
    live_children: int = 0
    """How many sub-agents are working in the run's tree."""
    free_bytes: float = math.inf
    """How much more the store has room for."""
    caller: Caller = NOBODY
    """On whose behalf the message was sent."""
    restored: bool = False
    """Whether the message was caused by the recovery of a restored backup, so that the run must halt."""


class LogLine(NamedTuple):
    """Something that a rule wants logged once its changes are on disk."""

    level: LogLevel
    event: str
    fields: dict[str, Any]


class Decision(Struct):
    """All that one message causes. The actor stores `changes`, and does the rest once they are on disk."""

    events: list[AnyEvent] = field(default_factory=list)
    """What views are told, as one step."""
    logged: list[LogEntry] = field(default_factory=list)
    """What consumers of the change log are told. It is stored in the same commit as `changes`."""
    changes: list[Change] = field(default_factory=list)
    notices: list[tuple[str, Notice]] = field(default_factory=list)
    """The notices for other actors, as pairs of the receiver's topic and the notice."""
    signals: list[SignalFromRun] = field(default_factory=list)
    row: RunListed | RunUnlisted | None = None
    """The change to the run's row in the status feed, if there is one."""
    work_left: WorkLeft | None = None
    """The run's long work. None if that has not changed."""
    is_use: bool = False
    """Whether the run moves to the top of the list of runs even if its row is otherwise the same."""
    indexed_chars: int = 0
    """How much text the step has indexed for search."""
    endings: tuple[str, ...] = ()
    """For the metrics: the last state of each turn that ended."""
    first_deltas: tuple[float, ...] = ()
    """For the metrics: the start time of each turn that gave its first output."""
    logs: tuple[LogLine, ...] = ()

    def log(self, level: LogLevel, event: str, **fields: Any) -> None:
        """Have the actor log a line after the commit, so that the log never tells of a change that failed."""
        self.logs += (LogLine(level, event, fields),)


class Forward(Struct, frozen=True):
    """A rule's reply that hands the command on: the actor that `request` is addressed to answers it.

    A rule that has only prepared the way for its command hands that same command on, and so gets it again.
    """

    request: Request[Any]
