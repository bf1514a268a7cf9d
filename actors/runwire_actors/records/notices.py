"""Notices: what one actor tells another through the outbox.

A notice is stored in its sender's commit and erased in its receiver's, so it takes effect exactly once,
and notices from one actor to another keep their order. Tags and field names are the stored format.
"""

from typing import Any

from msgspec import Struct

from runwire_protocol.errors import Ending
from runwire_protocol.events import QuestionClosed
from runwire_protocol.state import ChildState, Message, Question, Usage
from runwire_protocol.worker_commands import Origin


class BaseNotice(Struct, frozen=True, omit_defaults=True):
    """The base of all notices. Each one needs a tag of its own, and a place in `Notice`."""

    @property
    def is_awaited(self) -> bool:
        """Whether the reply to a stop, a send or another `reaches_tree` command waits for this notice."""
        return False


class AwaitedNotice(BaseNotice, frozen=True):
    """The base of the awaited notices: those that end work or a question, or change what is shown."""

    @property
    def is_awaited(self) -> bool:
        return True


# From a parent to a child


class ChildSpawned(BaseNotice, frozen=True, tag="spawned"):
    """Creates a child run, and gives it its task: to answer `text`."""

    child: ChildState
    text: str
    origin: Origin
    metadata: Any
    trace: str = ""


class ChildHalted(AwaitedNotice, frozen=True, tag="halted"):
    """Tells a child to stop its work, and that of the runs below it."""

    only_task: bool = False
    """If true, only the parent's task stops. Work on what people have sent to the child goes on."""


class AsideCut(AwaitedNotice, frozen=True, tag="unsent"):
    """Tells a child that an edit in its parent has cut the message `id`, which a person sent to the child."""

    id: str


class ParentDeleted(AwaitedNotice, frozen=True, tag="parent_deleted"):
    """Tells a child to delete itself, because its parent is deleted.

    The parent tells only its first few children, and each of those passes the notice on to a later sibling.
    """

    spawned: int = 0
    """How many children the parent had."""


# From a child to its parent


class ChildStatus(BaseNotice, frozen=True, tag="reported"):
    """Tells a parent the new state of one of its children, for the parent's views to show."""

    child: ChildState
    live: bool
    """Whether the child, or any run below it, still has work that a stop must reach."""

    @property
    def is_awaited(self) -> bool:
        return self.live  # a stop reaches only the children that the parent knows to be working


class ChildAnswered(BaseNotice, frozen=True, tag="answered"):
    """Gives a parent a child's answer to its task, or to a report of a child that the task spawned."""

    run: str
    ending: Ending
    text: str = ""


class AsideAccepted(AwaitedNotice, frozen=True, tag="addressed"):
    """Tells a parent that a child has accepted a person's message, for the parent's transcript to show."""

    message: Message


class AsideRemoved(AwaitedNotice, frozen=True, tag="retracted"):
    """Tells a parent that a person's message `id` to the child `run` was recalled, edited or cut there."""

    run: str
    id: str


class UsageSpent(BaseNotice, frozen=True, tag="spent"):
    """Tells a parent of tokens that a run below it has used, to be added to the parent's total."""

    usage: Usage


class QuestionAsked(BaseNotice, frozen=True, tag="asked"):
    """Tells a parent that a run below it has opened a question, which the parent then shows too."""

    question: Question


class QuestionEnded(AwaitedNotice, frozen=True, tag="withdrawn"):
    """Tells a parent that a question of a run below it was answered or withdrawn."""

    closed: QuestionClosed


class ApprovalRemembered(BaseNotice, frozen=True, tag="remembered"):
    """Tells the run at which a person approved a descendant's call to remember that approval."""

    tool: str
    author: str | None


# From a run to itself


class DetailsShifted(AwaitedNotice, frozen=True, tag="details_shifted"):
    """Has a run read its recent messages' details again, as a removal may have moved some of them."""


# Between a workspace and a run


class RunFollowed(BaseNotice, frozen=True, tag="followed"):
    """Tells a run that a workspace has a tab on it, and so wants to hear of its answers and its deletion."""

    workspace: str
    agents: tuple[str, ...] = ()
    """If any agents are given and the run does not exist, it is created with them."""


class RunUnfollowed(BaseNotice, frozen=True, tag="unfollowed"):
    """Tells a run that a workspace has no tab on it any more."""

    workspace: str


class LastAnswerChanged(BaseNotice, frozen=True, tag="replied"):
    """Tells a workspace the id of a run's latest answer, so that the run's tabs can show as unread."""

    run: str
    message: str | None


class RunGone(BaseNotice, frozen=True, tag="deleted"):
    """Tells a run's parent, or a workspace that follows the run, that the run does not exist any more."""

    run: str


Notice = (
    ChildSpawned
    | ChildHalted
    | AsideCut
    | ParentDeleted
    | ChildStatus
    | ChildAnswered
    | AsideAccepted
    | AsideRemoved
    | UsageSpent
    | QuestionAsked
    | QuestionEnded
    | ApprovalRemembered
    | DetailsShifted
    | RunFollowed
    | RunUnfollowed
    | LastAnswerChanged
    | RunGone
)
