"""The requests that a client sends to the broker.

Those that only a worker sends are in `worker_commands`, and those about a stored conversation as a whole,
such as a fork or a search, are in `conversation_commands`.

A request is a frozen struct. Its type parameter is the type of its reply, and its `tag` is its name on the
wire. The tag also enters stored digests, so it must never change. A struct defined here is accepted by the
broker with no further listing: see `wire.REQUESTS`.
"""

from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from runwire_protocol.callers import Workload
from runwire_protocol.content.labels import Annotations, LabelChanges, Labels
from runwire_protocol.content.parts import Data, File
from runwire_protocol.errors import Ending
from runwire_protocol.ids import PATTERN_END, AnyId, Id, Label, Space, Title
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.partitions import Map
from runwire_protocol.nodes.status import Status
from runwire_protocol.state import Message, Position, Resolution, RunSummary, ToolSpec, Value, Wait
from runwire_protocol.topics import FEED, Topic, run_topic, workspace_topic

R = TypeVar("R")

MAX_FILES = 100
MAX_DATA_PARTS = 100
MAX_SENT_TOOLS = 128
MAX_EARLIER = 100
MAX_HEADS = 10_000
MAX_TREES = 1000

Mode = Literal["supersede", "interrupt", "queue", "steer", "reject"]
Order = Literal["parallel", "sequential"]
Agents = Annotated[tuple[Id, ...], Meta(min_length=1, max_length=64)]
AutoTurns = Annotated[int, Meta(ge=0, le=100)]
PageSize = Annotated[int, Meta(ge=1, le=100_000)]
Cursor = Annotated[str, Meta(pattern=r"^[!-~]{1,440}" + PATTERN_END)]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}" + PATTERN_END)]
Files = Annotated[tuple[File, ...], Meta(max_length=MAX_FILES)]
DataParts = Annotated[tuple[Data, ...], Meta(max_length=MAX_DATA_PARTS)]
SentTools = Annotated[tuple[ToolSpec, ...], Meta(max_length=MAX_SENT_TOOLS)]
Trees = Annotated[tuple[AnyId, ...], Meta(max_length=MAX_TREES)]
"""Some runs, each of which stands for itself and all the runs below it."""


class Request(Struct, Generic[R], frozen=True, omit_defaults=True, tag="request"):
    """The base of every request. `R` is the type of the reply."""

    @property
    def address(self) -> str:
        """The topic whose actor answers this request. Empty if the request is not for one topic."""
        return ""


class Query:
    """Marks a request that changes nothing in the store."""

    __slots__ = ()


class Command:
    """Marks a request that changes something.

    It is sent with a command id. Sent again with the same id, it gets its first reply and is not redone.
    """

    __slots__ = ()


class ToRun(Request[R], frozen=True):
    """The base of the requests that one run's actor answers."""

    run: AnyId

    @property
    def address(self) -> str:
        return run_topic(self.run)


class ToWorkspace(Request[R], frozen=True):
    """The base of the requests that one workspace's actor answers."""

    workspace: Id

    @property
    def address(self) -> str:
        return workspace_topic(self.workspace)


# Following topics


class Heads(Value, frozen=True):
    """The reply to `GetHeads`. It also gives the broker's clock, and the port of its broadcasts."""

    now: float
    events_port: int
    positions: tuple[Position | None, ...]
    """The latest position of each topic that was asked for, or None for a topic that is not in memory."""


class GetHeads(Request[Heads], Query, frozen=True, tag="get_heads"):
    """Ask for the latest position of some topics: the head check.

    A view asks regularly, to learn whether it has missed the last step. Asking keeps a topic in memory.
    """

    topics: Annotated[tuple[tuple[Space, Topic], ...], Meta(max_length=MAX_HEADS)] = ()


class GetLimits(Request[Limits], Query, frozen=True, tag="get_limits"):
    """Ask for the broker's limits and deadlines."""


class GetMap(Request[Map], Query, frozen=True, tag="get_map"):
    """Ask which node of the cluster serves each partition."""


class GetStatus(Request[Status], Query, frozen=True, tag="get_status"):
    """Ask one node for its metrics. A node answers this even when it has lost its lease."""


class CheckReady(Request[bool], Query, frozen=True, tag="check_ready"):
    """Ask one node whether it can serve commands. The reply is True, or the failure a command would get."""


class Synced(Value, frozen=True):
    """The reply to `Sync`: the encoded steps that the view missed, or a snapshot if those are gone."""

    steps: tuple[Raw, ...] = ()
    snapshot: Raw = Raw()


class Sync(Request[Synced], Query, frozen=True, tag="sync"):
    """Ask for the steps of `topic` after the position `since`. Without `since`, ask for a snapshot."""

    topic: Topic
    since: Position | None = None
    gap: bool = False
    """True if the view asks because it has missed steps. The broker uses this only for its metrics."""

    @property
    def address(self) -> str:
        return self.topic


class ListRuns(Request[tuple[RunSummary, ...]], Query, frozen=True, tag="list_runs"):
    """Ask for a page of the space's runs, newest first, starting after `cursor`."""

    cursor: Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100
    labels: Labels = {}
    """Only runs that have all of these."""
    without_labels: LabelChanges = {}
    """Only runs that have none of these. None stands for any value of its key."""
    roots_only: bool = False
    within: Trees | None = None

    @property
    def address(self) -> str:
        return FEED


class ListWorkspaces(Request[tuple[str, ...]], Query, frozen=True, tag="list_workspaces"):
    """Ask for the names of the space's workspaces that have tabs, up to `limit` of them."""

    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100

    @property
    def address(self) -> str:
        return FEED


# Runs


class CreateRun(ToRun[None], Command, frozen=True, tag="create_run"):
    """Create a run with these agents and settings."""

    run: Id
    agents: Agents
    title: Title | None = None
    mode: Mode = "supersede"
    order: Order = "parallel"
    auto_turns: AutoTurns = 0
    mentions: bool = False
    metadata: Any = None
    labels: Labels = {}


class Accepted(Value, frozen=True):
    """The reply to a send or a regenerate: the run that took it, and the id to ask `GetResult` for."""

    run: str
    """The id of the run that took the message, which is a child if the message was addressed to one."""
    id: str
    generation: int | None = None
    """The run's generation, if the message is being answered at once. None if it is pending."""


class Earlier(Value, frozen=True):
    """A message that the sender wrote before the one being sent, and that the broker may never have got."""

    id: Id
    text: str
    files: Files = ()
    data: DataParts = ()
    annotations: Annotations = {}


class SendMessage(ToRun[Accepted], Command, frozen=True, tag="send_message"):
    """Send a user's message to a run. `mode` says what happens if the run is busy.

    `to` names the one agent or child that is to answer. With `replaces`, the send is an edit of that message.
    """

    id: Id
    text: str
    mode: Mode | None = None
    to: Id | None = None
    files: Files = ()
    replaces: AnyId | None = None
    silent: bool = False
    author: Label | None = None
    claims: Any = None
    metadata: Any = None
    earlier: Annotated[tuple[Earlier, ...], Meta(max_length=MAX_EARLIER)] = ()
    """Earlier sends that may have been lost. Those the run lacks are added before this one, in its step."""
    annotations: Annotations = {}
    data: DataParts = ()
    tools: SentTools = ()
    """Tools that the sender's screen runs, for the exchange that answers the message."""


class Regenerate(ToRun[Accepted], Command, frozen=True, tag="regenerate"):
    """Set aside the answers to the last user message, and have the agents answer that message again."""

    author: Label | None = None
    claims: Any = None
    metadata: Any = None


class Stop(ToRun[bool], Command, frozen=True, tag="stop"):
    """Stop the run's work and its children. With `generation`, only if the run is still in that generation.

    The reply is False if the generation differs, or if there was nothing to stop.
    """

    generation: int | None = None


class AddContext(ToRun[str], Command, frozen=True, tag="add_context"):
    """Add a note for the agents to read, without starting a turn. The reply is the note's id."""

    text: str
    author: Label | None = None


class EditPending(ToRun[None], Command, frozen=True, tag="edit_pending"):
    """Change the text of a message that is still queued."""

    id: AnyId
    text: str
    author: Label | None = None
    claims: Any = None


class Recall(ToRun[None], Command, frozen=True, tag="recall"):
    """Take back a message that is still queued."""

    id: AnyId


class Answer(ToRun[None], Command, frozen=True, tag="answer"):
    """Answer an open question.

    With an approval, `arguments` replaces the call's arguments, and `remember` approves the tool's later
    calls too.
    """

    question_id: AnyId
    value: Any
    note: Title | None = None
    author: Label | None = None
    arguments: dict[str, Any] | None = None
    remember: bool = False


class ClaimCall(ToRun[bool], Command, frozen=True, tag="claim_call"):
    """Take on a call that a screen is to run. The reply is True once, whoever asks again."""

    call_id: AnyId
    claimant: Id


class GiveResult(ToRun[None], Command, frozen=True, tag="give_result"):
    """Give a screen's call its result. Only its `claimant` may."""

    call_id: AnyId
    claimant: Id
    output: Any
    is_error: bool = False
    files: Files = ()
    author: Label | None = None


class ForgetApproval(ToRun[None], Command, frozen=True, tag="forget_approval"):
    """Drop the remembered approval of a tool, so that its next call needs approving again."""

    tool: Label


class UpdateRun(ToRun[None], Command, frozen=True, tag="update_run"):
    """Change a run's title, metadata or labels. A field that is left unset keeps its value."""

    title: Title | UnsetType = UNSET
    metadata: Any = UNSET
    labels: LabelChanges = {}
    """Each replaces the label with its key, and None deletes that label."""


class SetAgents(ToRun[None], Command, frozen=True, tag="set_agents"):
    """Replace a run's agents. This is refused while the run is busy."""

    agents: Agents
    inherit: bool = False
    """Whether the new agents see the answers of those that leave as their own."""


class Mute(ToRun[None], Command, frozen=True, tag="mute"):
    """Mute or unmute one of a run's agents. A muted agent answers only messages addressed to it."""

    agent: Id
    muted: bool


class Warm(ToRun[None], Query, frozen=True, tag="warm"):
    """Have workers open the resources of a run's agents now, so that the first turn need not wait."""


class DeleteRun(ToRun[None], Command, frozen=True, tag="delete_run"):
    """Stop a run and delete it, with all the runs below it."""


class Page(Value, frozen=True):
    """Some messages, oldest first, and whether there are more in the direction of reading.

    A page is at most `snapshot_bytes`, or else a single message.
    """

    messages: tuple[Message, ...]
    more: bool
    generation: int = 0
    has_steering: bool = False
    """Whether any `steer` message is waiting, which an agent should take before it reads."""


class GetHistory(ToRun[Page], Query, frozen=True, tag="get_history"):
    """Ask for the page of the transcript that ends just before the message `before`, or for the last page."""

    before: AnyId | None = None
    limit: PageSize = 100
    agent: Id | None = None
    """The agent that reads, if one does.

    Finished messages then come whole and with their `provider_data`, the answers that the agent has inherited
    bear its name, and its summary stands in place of all that it covers.
    """


class GetMessage(ToRun[Message], Query, frozen=True, tag="get_message"):
    """Ask for one message, with nothing shortened. With `for_agent`, its parts keep their `provider_data`."""

    id: AnyId
    for_agent: bool = False


class Outline(Value, frozen=True):
    """The reply to `GetOutline`: a message with nothing shortened, but without its stored files' bytes.

    Like a view's copy, it has no `provider_data`.
    """

    message: Message
    digests: tuple[str, ...] = ()
    """The SHA-256 of each file whose bytes were left out, in order. `GetFile` fetches the bytes by it."""


class GetOutline(ToRun[Outline], Query, frozen=True, tag="get_outline"):
    """Ask for one message with all its text and values, but without the bytes of its files."""

    id: AnyId


class GetFile(ToRun[bytes], Query, frozen=True, tag="get_file"):
    """Ask for the bytes of a file in one of the run's messages, by their SHA-256."""

    digest: Digest


class GetLinkSecret(ToRun[str], Query, frozen=True, tag="get_link_secret"):
    """Ask for the secret with which gateways sign links to the run's files. Empty if none is set yet."""


class SetLinkSecret(ToRun[str], Command, frozen=True, tag="set_link_secret"):
    """Give the run a secret for signing file links, unless it has one. The reply is the secret now in use."""

    secret: Digest


class Result(Value, frozen=True):
    """How the exchange that answered a send ended, and the ids of its answers."""

    ending: Ending
    message_ids: tuple[str, ...] = ()


class GetResult(ToRun[Result | None], Query, frozen=True, tag="get_result"):
    """Ask for the result of the send `id`.

    The reply is None while the send is unfinished. The broker then pushes `ResultReady` when that changes.
    """

    id: AnyId


class Why(ToRun[tuple[Wait, ...]], Query, frozen=True, tag="why"):
    """Ask what each unfinished thing in the run is waiting for."""


class CheckRunExists(ToRun[None], Query, frozen=True, tag="check_run_exists"):
    """Do nothing if the run exists, and fail with `not_found` if it does not."""


class GetWorkload(ToRun[Workload], Query, frozen=True, tag="get_workload"):
    """Ask for the most work that `command` could start now, without carrying it out.

    Without a command, the reply has the run's agents and no turns.
    """

    command: SendMessage | Regenerate | EditPending | None = None


class GetRefusedWrites(ToRun[int], Query, frozen=True, tag="get_refused_writes"):
    """Ask how many of workers' writes the run's fence has refused since the run was last woken."""


# Tabs


class OpenTab(ToWorkspace[None], Command, frozen=True, tag="open_tab"):
    """Open a tab in a workspace, bound to `run` if one is given."""

    tab: Id
    run: AnyId | None = None


class SaveLayout(ToWorkspace[None], Command, frozen=True, tag="save_layout"):
    """Store a workspace's tabs in order, each as its id and its run's id. Tabs left out are closed."""

    tabs: tuple[tuple[Id, AnyId | None], ...]


class BindTab(ToWorkspace[None], Command, frozen=True, tag="bind_tab"):
    """Bind a tab to a run, or unbind the tab if `run` is None."""

    tab: Id
    run: AnyId | None


class UseTab(ToWorkspace[str], Command, frozen=True, tag="use_tab"):
    """Ask for the id of the run that a tab's send goes to. With `agents`, an unbound tab gets a new run."""

    tab: Id
    agents: Agents | None = None
    message: SendMessage | None = None
    """The send that will follow; its `run` is ignored.

    If a new run would refuse this send, the request fails with that refusal and makes no run.
    """
    new_run: Id | None = None
    """The id for a new run, which no run may have. By default the broker makes one."""


class ResolveTab(ToWorkspace[Resolution], frozen=True, tag="resolve_tab"):
    """Ask for a tab's run and its snapshot, repairing the tab's binding if it was lost.

    It is not a query, because it may write, and not a command, because repeating it is harmless.
    """

    tab: Id


class MarkRead(ToWorkspace[None], Command, frozen=True, tag="mark_read"):
    """Record that the user has read everything that a tab's run has answered so far."""

    tab: Id


class CloseTab(ToWorkspace[None], Command, frozen=True, tag="close_tab"):
    """Close a tab. Its run goes on."""

    tab: Id
