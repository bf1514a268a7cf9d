"""What a UI asks of the broker. Each request's type parameter is the type of its reply."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from runwire_protocol.content.parts import File
from runwire_protocol.errors import Ending
from runwire_protocol.ids import AnyId, Id, Label, Space, Title
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.partitions import Map
from runwire_protocol.nodes.status import Status
from runwire_protocol.state import Message, Position, Resolution, RunSummary, Value, Wait
from runwire_protocol.topics import FEED, Topic, run_topic, workspace_topic

R = TypeVar("R")

MAX_FILES = 100
MAX_EARLIER = 100
MAX_HEADS = 10_000

Mode = Literal["supersede", "interrupt", "queue", "steer", "reject"]
Order = Literal["parallel", "sequential"]
Agents = Annotated[tuple[Id, ...], Meta(min_length=1, max_length=64)]
AutoTurns = Annotated[int, Meta(ge=0, le=100)]
PageSize = Annotated[int, Meta(ge=1, le=100_000)]
Cursor = Annotated[str, Meta(pattern=r"^[0-9]{11}\.[0-9]{6}/[!-~]{1,400}$(?!\n)")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")]
Files = Annotated[tuple[File, ...], Meta(max_length=MAX_FILES)]


class Request(Struct, Generic[R], frozen=True, omit_defaults=True, tag="request"):
    @property
    def address(self) -> str:
        """The topic whose actor answers this, or nothing where the broker as a whole does."""
        return ""


class Query:
    """Marks a request that changes nothing."""

    __slots__ = ()


class Command:
    """Marks a request that changes something. It travels with an id, and a repeat gets the first reply."""

    __slots__ = ()


class ToRun(Request[R], frozen=True):
    run: AnyId

    @property
    def address(self) -> str:
        return run_topic(self.run)


class ToWorkspace(Request[R], frozen=True):
    workspace: Id

    @property
    def address(self) -> str:
        return workspace_topic(self.workspace)


# Following topics


class Heads(Value, frozen=True):
    now: float
    events_port: int
    positions: tuple[Position | None, ...]
    """One for each topic that was asked for. None where the broker does not have it in memory."""


class GetHeads(Request[Heads], Query, frozen=True, tag="get_heads"):
    topics: Annotated[tuple[tuple[Space, Topic], ...], Meta(max_length=MAX_HEADS)] = ()


class GetLimits(Request[Limits], Query, frozen=True, tag="get_limits"):
    pass


class GetMap(Request[Map], Query, frozen=True, tag="get_map"):
    pass


class GetStatus(Request[Status], Query, frozen=True, tag="get_status"):
    """The figures of the one node that is asked. It answers even when it has lost its lease."""


class CheckReady(Request[bool], Query, frozen=True, tag="check_ready"):
    """True, or the refusal that a command would get from the one node that is asked."""


class Synced(Value, frozen=True):
    """The steps after a position, or a snapshot where those are gone."""

    steps: tuple[Raw, ...] = ()
    snapshot: Raw = Raw()


class Sync(Request[Synced], Query, frozen=True, tag="sync"):
    topic: Topic
    since: Position | None = None
    gap: bool = False
    """Whether the view asks because it has missed steps. The broker only counts it."""

    @property
    def address(self) -> str:
        return self.topic


class ListRuns(Request[tuple[RunSummary, ...]], Query, frozen=True, tag="list_runs"):
    cursor: Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100

    @property
    def address(self) -> str:
        return FEED


class ListWorkspaces(Request[tuple[str, ...]], Query, frozen=True, tag="list_workspaces"):
    """The names of the first workspaces that have tabs."""

    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100

    @property
    def address(self) -> str:
        return FEED


# Runs


class CreateRun(ToRun[None], Command, frozen=True, tag="create_run"):
    run: Id
    agents: Agents
    title: Title | None = None
    mode: Mode = "supersede"
    order: Order = "parallel"
    auto_turns: AutoTurns = 0
    mentions: bool = False
    metadata: Any = None


class Accepted(Value, frozen=True):
    run: str
    """The run that took the message: a child, if it was sent to one."""
    id: str
    generation: int | None = None


class Earlier(Value, frozen=True):
    """A message that its sender wrote before the one that is sent, and that may never have arrived."""

    id: Id
    text: str
    files: Files = ()


class SendMessage(ToRun[Accepted], Command, frozen=True, tag="send_message"):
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
    """Those that the run has never had go before this one, in the same step."""


class Regenerate(ToRun[Accepted], Command, frozen=True, tag="regenerate"):
    author: Label | None = None
    claims: Any = None
    metadata: Any = None


class Stop(ToRun[bool], Command, frozen=True, tag="stop"):
    generation: int | None = None


class AddContext(ToRun[str], Command, frozen=True, tag="add_context"):
    text: str
    author: Label | None = None


class EditPending(ToRun[None], Command, frozen=True, tag="edit_pending"):
    id: AnyId
    text: str
    author: Label | None = None
    claims: Any = None


class Recall(ToRun[None], Command, frozen=True, tag="recall"):
    id: AnyId


class Answer(ToRun[None], Command, frozen=True, tag="answer"):
    question_id: AnyId
    value: Any
    note: Title | None = None
    author: Label | None = None
    arguments: dict[str, Any] | None = None
    remember: bool = False


class ForgetApproval(ToRun[None], Command, frozen=True, tag="forget_approval"):
    tool: Label


class UpdateRun(ToRun[None], Command, frozen=True, tag="update_run"):
    title: Title | UnsetType = UNSET
    metadata: Any = UNSET


class SetAgents(ToRun[None], Command, frozen=True, tag="set_agents"):
    agents: Agents


class Mute(ToRun[None], Command, frozen=True, tag="mute"):
    agent: Id
    muted: bool


class Warm(ToRun[None], Query, frozen=True, tag="warm"):
    pass


class DeleteRun(ToRun[None], Command, frozen=True, tag="delete_run"):
    pass


class Page(Value, frozen=True):
    """Messages, oldest first. One page is at most `snapshot_bytes`, or a single message."""

    messages: tuple[Message, ...]
    more: bool


class GetHistory(ToRun[Page], Query, frozen=True, tag="get_history"):
    before: AnyId | None = None
    limit: PageSize = 100
    for_agent: bool = False
    """Give the messages whole, and with their `provider_data`."""


class GetMessage(ToRun[Message], Query, frozen=True, tag="get_message"):
    id: AnyId
    for_agent: bool = False


class Outline(Value, frozen=True):
    """A message with nothing cut but the bytes of its files."""

    message: Message
    digests: tuple[str, ...] = ()
    """For each file that has lost its bytes, in order, their SHA-256."""


class GetOutline(ToRun[Outline], Query, frozen=True, tag="get_outline"):
    id: AnyId


class GetFile(ToRun[bytes], Query, frozen=True, tag="get_file"):
    digest: Digest


class GetLinkSecret(ToRun[str], Query, frozen=True, tag="get_link_secret"):
    """What gateways sign the links to this run's files with. Empty until one of them has set it."""


class SetLinkSecret(ToRun[str], Command, frozen=True, tag="set_link_secret"):
    """Give the run a secret if it has none. The reply is the one that it has then."""

    secret: Digest


class Result(Value, frozen=True):
    ending: Ending
    message_ids: tuple[str, ...] = ()


class GetResult(ToRun[Result | None], Query, frozen=True, tag="get_result"):
    """What came of a send. While that is None, the broker pushes `ResultReady` when it changes."""

    id: AnyId


class Why(ToRun[tuple[Wait, ...]], Query, frozen=True, tag="why"):
    pass


class CheckRunExists(ToRun[None], Query, frozen=True, tag="check_run_exists"):
    """Do nothing if the run exists, and fail with `not_found` if it does not."""


class GetRefusedWrites(ToRun[int], Query, frozen=True, tag="get_refused_writes"):
    """How many writes the run's fence has refused since the run was last woken."""


# Tabs


class OpenTab(ToWorkspace[None], Command, frozen=True, tag="open_tab"):
    tab: Id
    run: AnyId | None = None


class SaveLayout(ToWorkspace[None], Command, frozen=True, tag="save_layout"):
    tabs: tuple[tuple[Id, AnyId | None], ...]


class BindTab(ToWorkspace[None], Command, frozen=True, tag="bind_tab"):
    tab: Id
    run: AnyId | None


class UseTab(ToWorkspace[str], Command, frozen=True, tag="use_tab"):
    """Get the run that a tab's send goes to. With `agents`, an unbound tab gets a new run."""

    tab: Id
    agents: Agents | None = None
    message: SendMessage | None = None
    """The send that is to follow, with any `run`. No run is made that would refuse it."""


class ResolveTab(ToWorkspace[Resolution], frozen=True, tag="resolve_tab"):
    """Neither a query nor a command: it may repair the binding, and repeating that is harmless."""

    tab: Id


class MarkRead(ToWorkspace[None], Command, frozen=True, tag="mark_read"):
    tab: Id


class CloseTab(ToWorkspace[None], Command, frozen=True, tag="close_tab"):
    tab: Id
