"""The operations: all that a job can do to its run, apart from streaming text.

A worker sends them in numbered batches, each an `Operate` of `worker_commands.py`.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from runwire_protocol.content.labels import Annotations
from runwire_protocol.content.parts import AddablePart, File, ToolCall
from runwire_protocol.errors import Failure
from runwire_protocol.ids import AnyId, Id, Label, Title
from runwire_protocol.limits import Seconds

ERROR_CHARS = 1000
BATCH_ITEMS = 64
"""The most deltas, or operations, in one batch."""

Trace = Annotated[str, Meta(max_length=1024)]


class BaseOperation(Struct, frozen=True, omit_defaults=True, tag="operation"):
    """The base of every operation: one thing that a job does to its run. Operations travel in `Operate`."""


class AddPart(BaseOperation, frozen=True, tag="add_part"):
    """Append a whole part, such as a file or a source, to the turn's streaming message."""

    part: AddablePart
    history_digest: Label | None = None
    """With signed reasoning: what becomes the message's `history_digest`."""


class Retract(BaseOperation, frozen=True, tag="retract"):
    """Remove the turn's streaming message. The next write opens a new one."""


class CutShort(BaseOperation, frozen=True, tag="cut_short"):
    """Say that the model's token limit has cut the streaming message, which is kept as `partial`."""


class AnnotateAnswer(BaseOperation, frozen=True, tag="annotate_answer"):
    """Change the annotations of the turn's streaming message, and of those that it writes later."""

    annotations: Annotations


class WriteArguments(BaseOperation, frozen=True, tag="write_arguments"):
    """Append to the arguments of a call that the model is still writing, for views to show."""

    provider_id: Label
    name: Label
    text: str


class SetState(BaseOperation, frozen=True, tag="set_state"):
    """Say that the turn is running, or that it is waiting and so holds no worker slot."""

    state: Literal["running", "waiting"]


class AwaitResource(BaseOperation, frozen=True, tag="await_resource"):
    """Say that the turn cannot start until its agent's `resource=` is open and free."""


class SealRound(BaseOperation, frozen=True, tag="seal_round"):
    """Hand over all the tool calls of one model response, for the broker to have them run as jobs.

    `key` is an effect key: a later attempt that gives the same one gets the same round, not a second one.
    """

    calls: Annotated[tuple[ToolCall, ...], Meta(min_length=1)]
    key: Label | None = None
    trace: Trace = ""
    """The span under which the calls belong, if the worker is traced."""
    on_screen: tuple[tuple[int, Seconds | None], ...] = ()
    """The calls that a screen is to run, each as its index and its tool's own timeout, if it has one."""


class ReportCall(BaseOperation, frozen=True, tag="report_call"):
    """Record a tool call that the agent runs by itself, so that views show it.

    With the same effect key, `key`, and the same name and arguments, a later attempt finds the same call.
    """

    call: ToolCall
    key: Label | None = None


class HoldCall(BaseOperation, frozen=True, tag="hold_call"):
    """Say that nothing of a reported call is running, or will run before `StartCall`."""

    call_id: AnyId


class StartCall(BaseOperation, frozen=True, tag="start_call"):
    """Say that a reported call which is approved or held is about to run.

    The reply has the call's id if it may, and is empty if the call has started before or has its result.
    """

    call_id: AnyId


class HandToScreen(BaseOperation, frozen=True, tag="hand_to_screen"):
    """Have a screen run a call that has not started: one that is this job, or one that the turn reported.

    The reply has the id of the call's round, or is empty if the call has its result.
    """

    call_id: AnyId


class FinishCall(BaseOperation, frozen=True, tag="finish_call"):
    """Give a tool call its result. `files` follow the result in its message."""

    call_id: AnyId
    output: Any
    is_error: bool = False
    files: tuple[File, ...] = ()
    provider_data: Any = None


class ShowProgress(BaseOperation, frozen=True, tag="show_progress"):
    """Set the line of progress that views show for a tool call that is running."""

    call_id: AnyId
    text: str


class RequestApproval(BaseOperation, frozen=True, tag="request_approval"):
    """Ask a person to approve the tool call that is this job. The worker gives up the job meanwhile."""

    parameters: dict[str, Any] = {}
    """The tool's JSON Schema. If the person changes the arguments, they are checked against it."""
    rememberable: bool = False


class AskApproval(BaseOperation, frozen=True, tag="ask_approval"):
    """Ask a person to approve a call that the turn reported. A call that is a job uses `RequestApproval`."""

    call_id: AnyId
    data: Any = None
    rememberable: bool = True
    """If false, the answer cannot be remembered, and no remembered approval takes its place."""


class Ask(BaseOperation, frozen=True, tag="ask"):
    """Ask a person a question. With the same effect key, `key`, a later attempt finds the same question."""

    prompt: str
    choices: Annotated[tuple[Any, ...], Meta(min_length=1)] | None = None
    data: Any = None
    key: Label | None = None


class Spawn(BaseOperation, frozen=True, tag="spawn"):
    """Start a sub-agent on the task `text`.

    With the same effect key, `key`, a later attempt finds the same child.
    """

    agent: Id
    text: str
    name: Id | None = None
    background: bool = False
    metadata: Any = None
    key: Label | None = None
    call_id: AnyId | None = None
    """The id of the tool call that spawns the child, if a call does."""
    trace: Trace = ""
    """The span under which the child's turns belong, and those that its reports wake."""


class StopChild(BaseOperation, frozen=True, tag="stop_child"):
    """Stop one of the run's children."""

    run_id: AnyId


class TakeSteering(BaseOperation, frozen=True, tag="take_steering"):
    """Move the pending `steer` messages into the transcript for this turn. The reply has their ids."""


class SaveCheckpoint(BaseOperation, frozen=True, tag="save_checkpoint"):
    """Store a JSON value for this agent's later turns and attempts in the run."""

    value: Any
    is_pause: bool = False
    """Whether a later attempt can go on from it. The turn is then resumable until its next checkpoint."""
    overwrites: bool = False
    """Whether it is stored over the agent's last checkpoint, which no edit can then bring back."""


class Compact(BaseOperation, frozen=True, tag="compact"):
    """Have this agent's history begin with `summary`, in place of everything through one message."""

    summary: str
    through: AnyId
    unread: Annotated[tuple[AnyId, ...], Meta(max_length=BATCH_ITEMS)] = ()
    """The messages that were still streaming when the agent read its history, and so are not summed up."""


class SetTitle(BaseOperation, frozen=True, tag="set_title"):
    """Set the run's title, unless a person has given it one."""

    title: Title


class FinishTurn(BaseOperation, frozen=True, tag="finish_turn"):
    """End the turn: as failed if there is a `reason`, and otherwise as completed."""

    reason: Literal["agent_error", "agent_failed"] | None = None
    error: Annotated[str, Meta(max_length=ERROR_CHARS)] | None = None


class HandBack(BaseOperation, frozen=True, tag="hand_back"):
    """Give up a job without waiting for its lease to run out. This uses up none of a turn's attempts."""

    not_started: bool = False
    """For a tool call: true if the tool has not begun, so that the call may be offered again."""


Operation = (
    AddPart
    | Retract
    | CutShort
    | AnnotateAnswer
    | WriteArguments
    | SetState
    | AwaitResource
    | SealRound
    | ReportCall
    | HoldCall
    | StartCall
    | HandToScreen
    | FinishCall
    | ShowProgress
    | RequestApproval
    | AskApproval
    | Ask
    | Spawn
    | StopChild
    | TakeSteering
    | SaveCheckpoint
    | Compact
    | SetTitle
    | FinishTurn
    | HandBack
)

Done = tuple[str, ...] | Failure
"""The result of one operation: the ids of what it made (for `Spawn`, an id and a name), or its refusal."""
