"""The requests that a worker sends to the broker, and the pushes that the broker sends unasked.

A *job* is a turn or a tool call. The broker offers a job, the worker claims it, and then the worker sends
numbered batches, each of *deltas* or of *operations*, until an operation ends the job. What the job waits for
(a round's results, an answer, a child's end) comes back as *outcomes*, which the worker collects.
"""

from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from msgspec import Meta, Struct

from runwire_protocol.commands import Command, Query, Request, ToRun
from runwire_protocol.content.labels import Annotations
from runwire_protocol.content.parts import AddablePart, ToolCall
from runwire_protocol.errors import Ending, Failure
from runwire_protocol.ids import AnyId, Id, Label, Title
from runwire_protocol.limits import Count, Seconds
from runwire_protocol.state import Message, RunInfo, Value

R = TypeVar("R")

Tokens = Annotated[int, Meta(ge=0, le=2**40)]
Kind = Literal["agent", "tool"]

ERROR_CHARS = 1000
BATCH_ITEMS = 64
"""The most deltas, or operations, in one batch."""
MAX_WRITES = 1024


class ToolSpec(Value, frozen=True):
    """The description of a tool that a model is given. `parameters` is a JSON Schema."""

    name: Id
    description: str
    parameters: dict[str, Any]


class AgentOffer(Value, frozen=True):
    """An agent that a worker can run, how many of its turns at once, and whether it has a `resource=`."""

    name: Id
    slots: Count
    has_resource: bool = False


class Traits(Value, frozen=True):
    """The settings of a job's agent or tool, which a worker states when it claims the job."""

    timeout_s: Seconds | None = None
    resumable: bool = False
    tools: tuple[Id, ...] = ()


class Origin(Value, frozen=True):
    """The person whose act caused some work, with the claims that were verified. Children inherit both."""

    author: str | None = None
    claims: Any = None


# Pushes


class BasePush(Struct, frozen=True, omit_defaults=True, tag="push"):
    """The base of every push: a message that the broker sends unasked.

    A lost `Offered`, `Cancelled` or `Settled` is repeated in the reply to the worker's next heartbeat. The
    other pushes are sent only once.
    """


class Offered(BasePush, frozen=True, tag="offered"):
    """Tells a worker that it may claim a job. `name` is the job's agent or tool."""

    space: str
    run: str
    job: str
    attempt: int
    kind: Kind
    name: str


class Cancelled(BasePush, frozen=True, tag="cancelled"):
    """Tells a worker to stop working on this attempt at a job."""

    job: str
    attempt: int
    failed: bool = False


class Settled(BasePush, frozen=True, tag="settled"):
    """Tells a worker that a job has had `count` outcomes so far, so that it collects the ones it lacks."""

    job: str
    count: int


class WarmUp(BasePush, frozen=True, tag="warm_up"):
    """Tells a worker to open an agent's resource for a run, ahead of the run's next turn."""

    run: RunInfo
    agent: str


class CoolDown(BasePush, frozen=True, tag="cool_down"):
    """Tells a worker to close the resources that it has open for a run that was deleted."""

    run: RunInfo


class ResultReady(BasePush, frozen=True, tag="result_ready"):
    """Tells a client that the send `id`, whose result it asked for, has finished. It should ask again."""

    space: str
    run: str
    id: str


Push = Offered | Cancelled | Settled | WarmUp | CoolDown | ResultReady


class Hold(Struct, frozen=True, array_like=True):
    """A job that a worker says it is working on, with how many of the job's outcomes it has collected."""

    job: str
    attempt: int
    collected: int
    space: str


class Owed(Value, frozen=True):
    """The reply to a heartbeat: the length of the lease, and the pushes that the worker may have missed.

    Those are its unclaimed offers, the jobs that it must stop, and the outcomes that it has yet to collect.
    """

    lease_s: float
    pushes: tuple[Push, ...] = ()


class Heartbeat(Request[Owed], frozen=True, tag="heartbeat"):
    """A worker's regular report of what it offers and which jobs it holds. It renews those jobs' leases."""

    worker: Id
    number: int
    """Rises with each heartbeat, so that one that arrives late cannot undo a newer one."""
    slots: Count
    agents: tuple[AgentOffer, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    holds: tuple[Hold, ...] = ()
    warm: tuple[tuple[str, str, str], ...] = ()
    """The space, run and agent of each resource that is open."""
    draining: bool = False
    full: tuple[Id, ...] = ()
    """The agents that have no free slot. A node cannot tell, as it counts only its own jobs' slots."""
    spare_slots: Annotated[int, Meta(ge=0, le=2**30)] = 0
    """Extra slots beyond `slots`. A space may take one only if it has no turn running on this worker."""
    blocked: bool = False
    """True if the worker's event loop is blocked, so it can start nothing.

    A watchdog thread then repeats the last heartbeat on its own connection, so that the leases are kept.
    """


class Offers(Value, frozen=True):
    """The reply to `ListOffers`: the agents and tools that the connected workers offer."""

    agents: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    partial: bool = False
    """True if the broker has only just started, so that some workers may not have connected yet."""


class ListOffers(Request[Offers], Query, frozen=True, tag="list_offers"):
    """Ask which agents and tools the connected workers offer."""


class Assignment(Value, frozen=True):
    """The reply to `Claim`: everything that a worker needs to start a job."""

    run: RunInfo
    generation: int
    origin: Origin
    message: Message
    """For a turn, the message to answer. For a tool call, a message whose only part is that call."""
    metadata: Any = None
    silent: bool = False
    checkpoint: Any = None
    approved: bool = False
    settled: int = 0
    """How many outcomes the job has had already, in earlier attempts."""
    steering: tuple[str, ...] = ()
    """The ids of the messages that earlier attempts took as steering."""
    allowed_tools: tuple[str, ...] = ()
    labels: dict[str, str] = {}


class Claim(ToRun[Assignment], frozen=True, tag="claim"):
    """Take a job that was offered. A worker starts nothing before the reply, so that no call starts twice."""

    job: AnyId
    attempt: int
    worker: Id
    traits: Traits
    running: bool = False
    """For a turn: true if its agent starts as soon as the reply comes, which saves a `SetState`."""


class JobBatch(ToRun[R], frozen=True):
    """The base of all that a job sends to its run. The fence checks `job`, `generation` and `attempt`.

    An attempt numbers its batches 1, 2, 3 and so on, and has one in flight at a time.
    """

    job: str
    generation: int
    attempt: int
    number: int


# Deltas


class Delta(NamedTuple):
    """A piece of an answer's text, or of its reasoning."""

    text: Annotated[str, Meta(min_length=1)]
    kind: Literal["text", "reasoning"] = "text"


class Write(JobBatch[None], frozen=True, tag="write"):
    """Append deltas to a turn's streaming message."""

    deltas: Annotated[tuple[Delta, ...], Meta(min_length=1, max_length=BATCH_ITEMS)]


class WriteMany(Request[tuple[int, ...]], frozen=True, tag="write_many"):
    """Send the `Write` of many turns at once, each with its space.

    This never waits for a run. The reply has the index of each write that was not taken at once, for whatever
    reason. Send those again, each alone.
    """

    writes: Annotated[tuple[tuple[str, Write], ...], Meta(max_length=MAX_WRITES)]


# Operations


class BaseOperation(Struct, frozen=True, omit_defaults=True, tag="operation"):
    """The base of every operation: one thing that a job does to its run. Operations travel in `Operate`."""


class AddPart(BaseOperation, frozen=True, tag="add_part"):
    """Append a whole part, such as a file or a source, to the turn's streaming message."""

    part: AddablePart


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


class ReportCall(BaseOperation, frozen=True, tag="report_call"):
    """Record a tool call that the agent runs by itself, so that views show it."""

    call: ToolCall


class FinishCall(BaseOperation, frozen=True, tag="finish_call"):
    """Give a tool call its result."""

    call_id: AnyId
    output: Any
    is_error: bool = False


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


class StopChild(BaseOperation, frozen=True, tag="stop_child"):
    """Stop one of the run's children."""

    run_id: AnyId


class TakeSteering(BaseOperation, frozen=True, tag="take_steering"):
    """Move the pending `steer` messages into the transcript for this turn. The reply has their ids."""


class SaveCheckpoint(BaseOperation, frozen=True, tag="save_checkpoint"):
    """Store a JSON value for this agent's later turns and attempts in the run."""

    value: Any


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


class Operate(JobBatch[tuple[Done, ...]], frozen=True, tag="operate"):
    """Send one batch of a job's operations. The reply has a `Done` for each."""

    operations: Annotated[tuple[Operation, ...], Meta(min_length=1, max_length=BATCH_ITEMS)]


class Outcome(Value, frozen=True):
    """The end of something that a job waits for, which `id` names.

    For a round, `messages` holds the results. For a question, `value` is the answer. For a child, `ending`
    says how it ended and `value` is its answer.
    """

    id: str
    messages: tuple[Message, ...] = ()
    value: Any = None
    ending: Ending | None = None
    remembered: bool = False
    """For an approval: true if the person asked, with this answer, that the approval be remembered."""


class Collect(ToRun[tuple[Outcome, ...]], Query, frozen=True, tag="collect"):
    """Ask for a job's outcomes, skipping the first `after` of them."""

    job: AnyId
    after: Annotated[int, Meta(ge=0)]


class AddUsage(ToRun[None], Command, frozen=True, tag="add_usage"):
    """Add the tokens that a turn has used to its run's total.

    This is not an operation, because it must not be fenced: a replaced turn's tokens were paid for too.
    """

    run_key: Id
    """The run's `RunInfo.key`. It keeps a deleted run's usage from going to a new run with the same id."""
    turn: AnyId
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    model: Label | None = None
