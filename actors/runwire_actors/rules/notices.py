"""What actors tell each other.

A notice is stored in its sender's commit and erased in its receiver's, so it takes effect exactly once,
and notices from one actor to another keep their order. Signals need no storing: whoever wakes repeats them.
"""

from typing import Any

from msgspec import Struct

from runwire_protocol.errors import Ending
from runwire_protocol.events import QuestionClosed, snake_case
from runwire_protocol.state import ChildState, Question, Usage
from runwire_protocol.work import Kind, Origin


class BaseNotice(Struct, frozen=True, omit_defaults=True, tag=snake_case):
    pass


# From a parent to a child


class Spawned(BaseNotice, frozen=True):
    child: ChildState
    text: str
    origin: Origin
    metadata: Any


class Halted(BaseNotice, frozen=True):
    pass


class ParentDeleted(BaseNotice, frozen=True):
    pass


# From a child to its parent


class Reported(BaseNotice, frozen=True):
    child: ChildState
    live: bool
    """Whether the child, or anything below it, still has work that a stop must reach."""


class Answered(BaseNotice, frozen=True):
    run: str
    ending: Ending
    text: str = ""


class Spent(BaseNotice, frozen=True):
    usage: Usage


class Asked(BaseNotice, frozen=True):
    question: Question


class Withdrawn(BaseNotice, frozen=True):
    closed: QuestionClosed


# Between a workspace and a run


class Followed(BaseNotice, frozen=True):
    workspace: str
    agents: tuple[str, ...] = ()
    """If any are given, the run is to be created with them."""


class Unfollowed(BaseNotice, frozen=True):
    workspace: str


class Replied(BaseNotice, frozen=True):
    run: str
    message: str | None


class Deleted(BaseNotice, frozen=True):
    """To a run's parent, and to the workspaces that follow it."""

    run: str


Notice = (
    Spawned
    | Halted
    | ParentDeleted
    | Reported
    | Answered
    | Spent
    | Asked
    | Withdrawn
    | Followed
    | Unfollowed
    | Replied
    | Deleted
)


# Signals between a run and the dispatcher


class JobChanged(Struct, frozen=True):
    space: str
    run: str
    id: str
    kind: Kind
    name: str
    attempt: int
    holder: str | None
    wanted: bool
    """Whether it needs a worker now."""
    has_slot: bool
    settled: int
    near: str | None = None
    """The worker that has a call's turn."""


class JobEnded(Struct, frozen=True):
    id: str


class JobExpired(Struct, frozen=True):
    id: str
    attempt: int
    reason: str


class Aged(Struct, frozen=True):
    """A run that has been idle since `before` is to be deleted."""

    before: float


class Tick(Struct, frozen=True):
    """One of an actor's own deadlines may have passed."""
