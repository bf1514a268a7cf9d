"""What a worker and the broker say to each other.

A *job* is a turn or a tool call. The broker offers it, the worker claims it, and then the worker sends
numbered batches of operations until one of them ends it.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from runwire_protocol.commands import Command, Query, Request, ToRun
from runwire_protocol.content.parts import Data, File, Reasoning, Source, Text, ToolCall
from runwire_protocol.errors import Ending, Failure
from runwire_protocol.ids import AnyId, Id, Label, Title
from runwire_protocol.limits import Count, Seconds
from runwire_protocol.state import Message, RunInfo, Value

Tokens = Annotated[int, Meta(ge=0, le=2**40)]
Kind = Literal["agent", "tool"]

ERROR_CHARS = 1000
BATCH_OPERATIONS = 64


class ToolSpec(Value, frozen=True):
    """A tool as a model is told of it. `parameters` is a JSON Schema."""

    name: Id
    description: str
    parameters: dict[str, Any]


class AgentOffer(Value, frozen=True):
    name: Id
    slots: Count
    has_resource: bool = False


class Traits(Value, frozen=True):
    """How the worker that claims a job wants it treated."""

    timeout_s: Seconds | None = None
    resumable: bool = False
    tools: tuple[Id, ...] = ()


class Origin(Value, frozen=True):
    """Who work is done for. Children inherit it."""

    author: str | None = None
    claims: Any = None


# Pushes: what the broker sends unasked. One that is lost is repeated in the next heartbeat's reply.


class BasePush(Struct, frozen=True, omit_defaults=True, tag="push"):
    pass


class Offered(BasePush, frozen=True, tag="offered"):
    space: str
    run: str
    job: str
    attempt: int
    kind: Kind
    name: str


class Cancelled(BasePush, frozen=True, tag="cancelled"):
    job: str
    attempt: int
    failed: bool = False


class Settled(BasePush, frozen=True, tag="settled"):
    """The job has `count` outcomes to collect."""

    job: str
    count: int


class WarmUp(BasePush, frozen=True, tag="warm_up"):
    run: RunInfo
    agent: str


class CoolDown(BasePush, frozen=True, tag="cool_down"):
    run: RunInfo


class ResultReady(BasePush, frozen=True, tag="result_ready"):
    space: str
    run: str
    id: str


Push = Offered | Cancelled | Settled | WarmUp | CoolDown | ResultReady


class Hold(Struct, frozen=True, array_like=True):
    job: str
    attempt: int
    collected: int
    space: str


class Owed(Value, frozen=True):
    lease_s: float
    pushes: tuple[Push, ...] = ()


class Heartbeat(Request[Owed], frozen=True, tag="heartbeat"):
    worker: Id
    number: int
    """Rises with each heartbeat, so that a late one cannot undo a newer one."""
    slots: Count
    agents: tuple[AgentOffer, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    holds: tuple[Hold, ...] = ()
    warm: tuple[tuple[str, str, str], ...] = ()
    """The space, run and agent of each resource that is open."""
    draining: bool = False
    full: tuple[Id, ...] = ()
    """The agents that have no free slot. A node counts only the slots that its own jobs take."""
    spare_slots: Annotated[int, Meta(ge=0, le=2**30)] = 0
    """Beyond `slots`, one each for spaces that have no turn running on this worker."""
    blocked: bool = False
    """Its event loop is blocked, so this comes on another connection, and it can start nothing."""


class Offers(Value, frozen=True):
    agents: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    partial: bool = False
    """Whether the broker has only just started, so that some workers may not have found it."""


class ListOffers(Request[Offers], Query, frozen=True, tag="list_offers"):
    pass


class Assignment(Value, frozen=True):
    run: RunInfo
    generation: int
    origin: Origin
    message: Message
    """For a turn, the message to answer. For a call, its message with that call as the only part."""
    metadata: Any = None
    silent: bool = False
    checkpoint: Any = None
    approved: bool = False
    settled: int = 0
    steering: tuple[str, ...] = ()
    """The messages that earlier attempts took as steering."""
    allowed_tools: tuple[str, ...] = ()


class Claim(ToRun[Assignment], frozen=True, tag="claim"):
    job: AnyId
    attempt: int
    worker: Id
    traits: Traits


# Operations


class BaseOperation(Struct, frozen=True, omit_defaults=True, tag="operation"):
    pass


class Write(BaseOperation, frozen=True, tag="write"):
    text: Annotated[str, Meta(min_length=1)]
    kind: Literal["text", "reasoning"] = "text"


class AddPart(BaseOperation, frozen=True, tag="add_part"):
    part: Text | Reasoning | File | Source | Data


class Retract(BaseOperation, frozen=True, tag="retract"):
    pass


class SetState(BaseOperation, frozen=True, tag="set_state"):
    state: Literal["running", "waiting"]


class AwaitResource(BaseOperation, frozen=True, tag="await_resource"):
    pass


class SealRound(BaseOperation, frozen=True, tag="seal_round"):
    calls: Annotated[tuple[ToolCall, ...], Meta(min_length=1)]
    key: Label | None = None


class ReportCall(BaseOperation, frozen=True, tag="report_call"):
    call: ToolCall


class FinishCall(BaseOperation, frozen=True, tag="finish_call"):
    call_id: AnyId
    output: Any
    is_error: bool = False


class ShowProgress(BaseOperation, frozen=True, tag="show_progress"):
    call_id: AnyId
    text: str


class RequestApproval(BaseOperation, frozen=True, tag="request_approval"):
    parameters: dict[str, Any] = {}
    """The tool's JSON Schema, against which arguments that a person changes are checked."""
    rememberable: bool = False


class AskApproval(BaseOperation, frozen=True, tag="ask_approval"):
    """For a call that the turn reported. `RequestApproval` is for a call that is a job."""

    call_id: AnyId
    data: Any = None


class Ask(BaseOperation, frozen=True, tag="ask"):
    prompt: str
    choices: Annotated[tuple[Any, ...], Meta(min_length=1)] | None = None
    data: Any = None
    key: Label | None = None


class Spawn(BaseOperation, frozen=True, tag="spawn"):
    agent: Id
    text: str
    name: Id | None = None
    background: bool = False
    metadata: Any = None
    key: Label | None = None
    call_id: AnyId | None = None
    """The call that spawns it, if one does."""


class StopChild(BaseOperation, frozen=True, tag="stop_child"):
    run_id: AnyId


class TakeSteering(BaseOperation, frozen=True, tag="take_steering"):
    pass


class SaveCheckpoint(BaseOperation, frozen=True, tag="save_checkpoint"):
    value: Any


class SetTitle(BaseOperation, frozen=True, tag="set_title"):
    title: Title


class FinishTurn(BaseOperation, frozen=True, tag="finish_turn"):
    reason: Literal["agent_error", "agent_failed"] | None = None
    error: Annotated[str, Meta(max_length=ERROR_CHARS)] | None = None


class HandBack(BaseOperation, frozen=True, tag="hand_back"):
    """Give up a job without waiting for its lease to run out. It costs a turn no attempt."""

    not_started: bool = False
    """For a call: its tool has not begun, so it may be offered again."""


Operation = (
    Write
    | AddPart
    | Retract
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
    | SetTitle
    | FinishTurn
    | HandBack
)

Done = tuple[str, ...] | Failure
"""The ids of what an operation made, and a child's name after its id, or why it was refused."""


class Operate(ToRun[tuple[Done, ...]], frozen=True, tag="operate"):
    """One batch. The reply has an item for each operation that is not a `Write`."""

    job: str
    generation: int
    attempt: int
    number: int
    operations: Annotated[tuple[Operation, ...], Meta(min_length=1, max_length=BATCH_OPERATIONS)]


class Outcome(Value, frozen=True):
    """What came of a round (`messages`), a question (`value`) or a child (`ending`, and `value`)."""

    id: str
    messages: tuple[Message, ...] = ()
    value: Any = None
    ending: Ending | None = None
    remembered: bool = False
    """For an approval: whether the person has just had it remembered."""


class Collect(ToRun[tuple[Outcome, ...]], Query, frozen=True, tag="collect"):
    job: AnyId
    after: Annotated[int, Meta(ge=0)]


class AddUsage(ToRun[None], Command, frozen=True, tag="add_usage"):
    """Not an operation, because it is not fenced: a replaced turn's tokens were paid for too."""

    run_key: Id
    """So that a deleted run's turn is not counted to another run that has its id."""
    turn: AnyId
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    model: Label | None = None
