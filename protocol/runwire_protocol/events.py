"""Events: the changes that can happen to a run, a workspace or the status feed.

An event is a frozen struct, named in the past tense. Its `tag` is its name on the wire. A new event goes into
the union of its topic at the end of this module, and `replicas/apply.py` says what it does.
"""

from typing import Any

from msgspec import Struct

from runwire_protocol.content.parts import Data, Part
from runwire_protocol.errors import Ending
from runwire_protocol.state import (
    CallDraft,
    CallState,
    ChildState,
    ClosedQuestion,
    Message,
    Pending,
    Question,
    RunSummary,
    TabState,
    TurnState,
    Usage,
)


class Event(Struct, frozen=True, omit_defaults=True, tag="event"):
    """The base of every event that a view yields. Skip kinds that you don't know: later versions add more."""

    @property
    def type(self) -> str:
        """The event's name on the wire, such as `text_appended`."""
        return str(self.__struct_config__.tag)


class Resynced(Event, frozen=True, tag="resynced"):
    """The view took a snapshot, so draw `state` afresh. This is also the first event of every view."""

    state: Any


class RunConfigured(Event, frozen=True, tag="run_configured"):
    """The run's title, metadata, labels or agents changed."""

    title: str | None
    metadata: Any
    agents: tuple[str, ...]
    muted: tuple[str, ...]
    buffer_chars: int
    labels: dict[str, str] = {}


class ExchangeStarted(Event, frozen=True, tag="exchange_started"):
    """A new exchange began, or another version was selected. The earlier turns left the state."""

    generation: int


class RunStopped(Event, frozen=True, tag="run_stopped"):
    """A stop took effect, and raised the run's generation to `generation`."""

    generation: int


class QueueHeld(Event, frozen=True, tag="queue_held"):
    """The queue of pending messages was held, so that none starts by itself, or was released."""

    held: bool


class UsageChanged(Event, frozen=True, tag="usage_changed"):
    """The tokens used by the run and by all the runs below it rose to `usage`."""

    usage: Usage


class ToolsAllowed(Event, frozen=True, tag="tools_allowed"):
    """A tool's approval was remembered or forgotten. `allowed_tools` is the whole new list."""

    allowed_tools: tuple[str, ...]


class RunDeleted(Event, frozen=True, tag="run_deleted"):
    """The run was deleted. This is a view's last event."""


class TurnChanged(Event, frozen=True, tag="turn_changed"):
    """A turn began, changed or ended."""

    turn: TurnState


class MessageAdded(Event, frozen=True, tag="message_added"):
    """A message took its place at the end of the transcript."""

    message: Message


class TextAppended(Event, frozen=True, tag="text_appended"):
    """A streaming message grew by one or more deltas. `kind` is `text` or `reasoning`."""

    message_id: str
    text: str
    kind: str = "text"


class PartsAdded(Event, frozen=True, tag="parts_added"):
    """A streaming message gained whole parts, such as files, sources or tool calls."""

    message_id: str
    parts: tuple[Part, ...]


class DataReplaced(Event, frozen=True, tag="data_replaced"):
    """A message's `Data` part was replaced, in place, by `part`, which has the same `id`."""

    message_id: str
    part: Data


class MessageEnded(Event, frozen=True, tag="message_ended"):
    """A streaming message became `complete` or `partial`."""

    message_id: str
    status: str


class MessageRemoved(Event, frozen=True, tag="message_removed"):
    """A message was taken out of the transcript.

    A streaming message is removed when its turn is superseded, loses its worker or retracts it. A message
    that was sent to a child is removed when it is edited, recalled or cut in the child. Any message
    is removed when it is deleted, and a view skips the event if it does not hold that message.
    """

    message_id: str


class MessageEvent(Event, frozen=True, tag="message_event"):
    """The base of the events whose other fields replace those of the same names in one message.

    A view skips such an event if it does not hold the message.
    """

    message_id: str


class MessageAnnotated(MessageEvent, frozen=True, tag="message_annotated"):
    """A message's annotations changed. `annotations` is the whole new object."""

    annotations: dict[str, Any]


class MessageAnswered(MessageEvent, frozen=True, tag="message_answered"):
    """The exchange that answered a message ended. `ending` is None if the message is to be answered again."""

    ending: Ending | None


class QuestionsKept(MessageEvent, frozen=True, tag="questions_kept"):
    """The closed questions that follow a message changed. `questions` is the whole new list."""

    questions: tuple[ClosedQuestion, ...]


class VersionsCounted(MessageEvent, frozen=True, tag="versions_counted"):
    """A message's number among its versions, or their count, changed."""

    version: int
    version_count: int


class MessagesPaged(Event, frozen=True, tag="messages_paged"):
    """Old messages left the state, to keep snapshots small. They are still in `Run.history()`.

    A streaming message stays until it ends, also if later ones leave. It then leaves in that same step.
    """

    message_ids: tuple[str, ...]


class TranscriptCut(Event, frozen=True, tag="transcript_cut"):
    """`message_id` and all later messages left the transcript. `messages` are the recent ones that remain.

    An edit or a regenerate does that. So does selecting a version, whose messages the same step adds.
    """

    message_id: str
    messages: tuple[Message, ...]


class PendingAdded(Event, frozen=True, tag="pending_added"):
    """A pending entry was accepted: it is visible, but has no place in the transcript yet."""

    entry: Pending


class PendingEdited(Event, frozen=True, tag="pending_edited"):
    """The text of a queued message changed, and perhaps its author."""

    entry: Pending


class PendingRemoved(Event, frozen=True, tag="pending_removed"):
    """A pending entry was removed. If `promoted`, the same step adds its message. `entry` lacks its text."""

    entry: Pending
    promoted: bool


class CallDrafted(Event, frozen=True, tag="call_drafted"):
    """A model began to write a tool call."""

    draft: CallDraft


class ArgumentsAppended(Event, frozen=True, tag="arguments_appended"):
    """A draft's `text` grew by `text`, and its `dropped_chars` by `dropped_chars`."""

    draft_id: str
    text: str
    dropped_chars: int = 0


class DraftEnded(Event, frozen=True, tag="draft_ended"):
    """A draft left the state: its call was made in this step, or never will be."""

    draft_id: str


class CallChanged(Event, frozen=True, tag="call_changed"):
    """A tool call was made, or reported progress."""

    call: CallState


class CallEnded(Event, frozen=True, tag="call_ended"):
    """A tool call got its result."""

    call_id: str


class QuestionOpened(Event, frozen=True, tag="question_opened"):
    """The run, or a run below it, asked a question that a person must answer."""

    question: Question


class QuestionClosed(Event, frozen=True, tag="question_closed"):
    """A question was answered with `value` by `author`, or its turn ended before anyone answered."""

    question_id: str
    answered: bool = False
    value: Any = None
    note: str | None = None
    author: str | None = None


class ChildChanged(Event, frozen=True, tag="child_changed"):
    """A sub-agent was spawned, or its state changed."""

    child: ChildState


class ChildRemoved(Event, frozen=True, tag="child_removed"):
    """A sub-agent was deleted, or finished so long ago that it left the state."""

    run_id: str


class TabChanged(Event, frozen=True, tag="tab_changed"):
    """A tab was opened or changed."""

    tab: TabState


class TabClosed(Event, frozen=True, tag="tab_closed"):
    """A tab was closed."""

    tab_id: str


class TabsOrdered(Event, frozen=True, tag="tabs_ordered"):
    """A saved layout put the tabs in a new order."""

    tab_ids: tuple[str, ...]


class RunListed(Event, frozen=True, tag="run_listed"):
    """A row of the status feed appeared or changed."""

    run: RunSummary


class RunUnlisted(Event, frozen=True, tag="run_unlisted"):
    """A row left the status feed."""

    run_id: str


RunEvent = (
    RunConfigured
    | ExchangeStarted
    | RunStopped
    | QueueHeld
    | UsageChanged
    | ToolsAllowed
    | RunDeleted
    | TurnChanged
    | MessageAdded
    | TextAppended
    | PartsAdded
    | DataReplaced
    | MessageEnded
    | MessageRemoved
    | MessageAnnotated
    | MessageAnswered
    | QuestionsKept
    | VersionsCounted
    | MessagesPaged
    | TranscriptCut
    | PendingAdded
    | PendingEdited
    | PendingRemoved
    | CallDrafted
    | ArgumentsAppended
    | DraftEnded
    | CallChanged
    | CallEnded
    | QuestionOpened
    | QuestionClosed
    | ChildChanged
    | ChildRemoved
)
"""The events of a run. Each needs a case in `RunReplica.apply`, or the type check fails."""

WorkspaceEvent = TabChanged | TabClosed | TabsOrdered
FeedEvent = RunListed | RunUnlisted
AnyEvent = RunEvent | WorkspaceEvent | FeedEvent | Resynced


class Step(Struct, frozen=True, array_like=True):
    """All the events that one command, notice or timer caused, and the position of the topic after them."""

    epoch: str
    seq: int
    events: tuple[AnyEvent, ...]
