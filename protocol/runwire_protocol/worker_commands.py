"""The requests that a worker sends to the broker, and the pushes that the broker sends unasked.

A *job* is a turn or a tool call. The broker offers a job, the worker claims it, and then the worker sends
numbered batches, each of *deltas* or of *operations*, until an operation ends the job. What the job waits for
(a round's results, an answer, a child's end) comes back as *outcomes*, which the worker collects.
"""

from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from msgspec import Meta, Struct

from runwire_protocol.commands import Command, Query, Request, ToRun
from runwire_protocol.errors import Ending
from runwire_protocol.ids import AnyId, Id, Label
from runwire_protocol.limits import Count, Seconds
from runwire_protocol.operations import BATCH_ITEMS, Done, Operation
from runwire_protocol.state import Message, RunInfo, ToolName, ToolSpec, Value

R = TypeVar("R")

Tokens = Annotated[int, Meta(ge=0, le=2**40)]
Kind = Literal["agent", "tool"]

MAX_WRITES = 1024


class AgentOffer(Value, frozen=True):
    """An agent that a worker can run, how many of its turns at once, and whether it has a `resource=`."""

    name: Id
    slots: Count
    has_resource: bool = False


class Traits(Value, frozen=True):
    """The settings of a job's agent or tool, which a worker states when it claims the job."""

    timeout_s: Seconds | None = None
    resumable: bool = False
    tools: tuple[ToolName, ...] = ()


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
    trace: str = ""
    """The span under which the job belongs, if whoever caused it was traced."""
    tools: tuple[ToolSpec, ...] = ()
    """For a turn: the tools that came with its send, which a screen runs."""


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


# Operations and their outcomes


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
    denial: str | None = None
    """For an approval that a person denied: the call's result, with that person's note."""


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
    agent: Id | None = None
    author: Label | None = None
    """The turn's agent and author, for the change log. The run may have forgotten the turn by now."""
