"""What actors tell each other.

A notice is stored in its sender's commit and erased in its receiver's, so it takes effect exactly once,
and notices from one actor to another keep their order. Signals need no storing: whoever wakes repeats them.
"""

from typing import Any

from msgspec import Struct

from runwire_protocol.errors import Ending
from runwire_protocol.events import QuestionClosed
from runwire_protocol.state import ChildState, Message, Question, Usage
from runwire_protocol.worker_commands import Kind, Origin


class BaseNotice(Struct, frozen=True, omit_defaults=True):
    pass


# From a parent to a child


class Spawned(BaseNotice, frozen=True, tag="spawned"):
    child: ChildState
    text: str
    origin: Origin
    metadata: Any


class Halted(BaseNotice, frozen=True, tag="halted"):
    only_task: bool = False
    """Whether to spare what people have sent to the child."""


class Unsent(BaseNotice, frozen=True, tag="unsent"):
    """An edit in the parent has cut the message `id`, which a person had sent to this child."""

    id: str


class ParentDeleted(BaseNotice, frozen=True, tag="parent_deleted"):
    """The parent tells its first children, and each of those a later one."""

    spawned: int = 0
    """How many children the parent had."""


# From a child to its parent


class Reported(BaseNotice, frozen=True, tag="reported"):
    child: ChildState
    live: bool
    """Whether the child, or anything below it, still has work that a stop must reach."""


class Answered(BaseNotice, frozen=True, tag="answered"):
    """The first ends the child's task. A later one is what it made of a report from below."""

    run: str
    ending: Ending
    text: str = ""


class Addressed(BaseNotice, frozen=True, tag="addressed"):
    """A person has sent the child this message."""

    message: Message


class Retracted(BaseNotice, frozen=True, tag="retracted"):
    """A person's message has left the child: it was recalled, edited or cut."""

    run: str
    id: str


class Spent(BaseNotice, frozen=True, tag="spent"):
    usage: Usage


class Asked(BaseNotice, frozen=True, tag="asked"):
    question: Question


class Withdrawn(BaseNotice, frozen=True, tag="withdrawn"):
    closed: QuestionClosed


class Remembered(BaseNotice, frozen=True, tag="remembered"):
    """To the run at which an approval was answered, from the one below it that asked."""

    tool: str
    author: str | None


# Between a workspace and a run


class Followed(BaseNotice, frozen=True, tag="followed"):
    workspace: str
    agents: tuple[str, ...] = ()
    """If any are given, the run is to be created with them."""


class Unfollowed(BaseNotice, frozen=True, tag="unfollowed"):
    workspace: str


class Replied(BaseNotice, frozen=True, tag="replied"):
    run: str
    message: str | None


class Deleted(BaseNotice, frozen=True, tag="deleted"):
    """To a run's parent, and to the workspaces that follow it."""

    run: str


Notice = (
    Spawned
    | Halted
    | Unsent
    | ParentDeleted
    | Reported
    | Answered
    | Addressed
    | Retracted
    | Spent
    | Asked
    | Withdrawn
    | Remembered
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
    failed: bool = False


class JobExpired(Struct, frozen=True):
    id: str
    attempt: int
    reason: str
    handed_back: bool = False
    """Whether its worker is known to have left in good order."""


class Aged(Struct, frozen=True):
    """A run that has been idle since `before` is to be deleted."""

    before: float


class EraseChunk(Struct, frozen=True):
    """Erase some more of what has been deleted or cut."""


class Tick(Struct, frozen=True):
    """One of an actor's own deadlines may have passed."""
