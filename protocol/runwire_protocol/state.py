"""The state that views show: runs, workspaces, the status feed, and the values inside them.

Every value here is immutable, and a collection is oldest first unless it says otherwise.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

from runwire_protocol.content.parts import Part, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import Ending

TERMINAL_STATES = frozenset({"completed", "failed", "stopped", "superseded"})
"""The states of a turn that has ended."""

ToolName = Annotated[str, Meta(min_length=1, max_length=256)]


class Value(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """The base of the immutable structs that cross the wire. Fields at their default are not sent."""


class Position(Value, frozen=True):
    """The number of a step in one topic. `epoch` is random, and `seq` compares only within one epoch."""

    epoch: str
    seq: int


class Usage(Value, frozen=True):
    """A count of the tokens that models read and wrote."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


class ClosedQuestion(Value, frozen=True):
    """A question that is no longer open: `answered` with `value` by `author`, or else withdrawn.

    `run_id` is the run that asked. For an approval, `call_id` is the id of the call.
    """

    id: str
    run_id: str
    prompt: str
    call_id: str | None = None
    answered: bool = False
    value: Any = None
    note: str | None = None
    author: str | None = None


class Message(Value, frozen=True):
    """An entry of the transcript.

    `role` is `user`, `assistant`, `tool` or `context`. `status` is `streaming`, then `complete`, or `partial`
    if the message was cut short and kept. `to` names the agent or child that a user's message was for. A
    message that went to a child has the child's id as `to_run_id`, and is answered in the child.
    """

    id: str
    role: str
    parts: tuple[Part, ...] = ()
    status: str = "complete"
    agent: str | None = None
    author: str | None = None
    turn_id: str | None = None
    dropped_chars: int = 0
    """How many characters this copy lacks, from the start of long prose and the ends of large values."""
    open_fence: str | None = None
    """If the start was dropped inside a Markdown code block, the line that opened that block."""
    cut_line: str = ""
    """The dropped start of the line in which `text` begins.

    It tells if that line opens or closes a code block.
    """
    to: str | None = None
    to_run_id: str | None = None
    created_at: float | None = None
    """Unix seconds, or None for a message that was stored before messages had a time."""
    annotations: dict[str, Any] = {}
    """A small JSON object that every viewer sees, such as a vote."""
    ending: Ending | None = None
    """How the exchange that answered this message ended, once it has."""
    questions: tuple[ClosedQuestion, ...] = ()
    """The questions that were closed between this message and the next. A view has only the latest."""
    version: int = 1
    version_count: int = 1
    """With `version`: which of how many messages that have stood at this place it is, oldest first."""
    history_digest: str | None = None
    """In an agent's history, on an answer with signed reasoning: a digest of the history that it followed."""

    def __hash__(self) -> int:
        return hash(self.id)  # the hash of all the fields would fail on a dict

    @property
    def text(self) -> str:
        """The message's prose without its reasoning, or a tool's output."""
        return "".join(
            part.text if isinstance(part, Text) else as_text(part.output)
            for part in self.parts
            if isinstance(part, Text | ToolResult)
        )


class TurnState(Value, frozen=True):
    """One agent answering once.

    `state` is `spawning`, `running` or `waiting`, then `completed`, `failed`, `stopped` or `superseded`.
    `started_at` is in Unix seconds by the broker's clock: see `Client.now()`. `awaits_resource` is true
    while it cannot start because its `resource=` is not open yet, or is not free.
    """

    id: str
    agent: str
    state: str
    generation: int
    started_at: float
    attempt: int = 0
    reason: str | None = None
    error: str | None = None
    usage: Usage = Usage()
    model: str | None = None
    awaits_resource: bool = False


class Pending(Value, frozen=True):
    """A pending entry: something accepted that is not in the transcript yet. Its message will have this `id`.

    `kind` is `user`, `tool_result`, `subagent` or `context`. `source` is its author, tool or child.
    """

    id: str
    kind: str
    text: str = ""
    source: str | None = None
    call_id: str | None = None
    round_id: str | None = None
    is_error: bool = False
    dropped_chars: int = 0


class ToolSpec(Value, frozen=True):
    """The description of a tool that a model is given. `parameters` is a JSON Schema."""

    name: ToolName
    description: str
    parameters: dict[str, Any]


class CallState(Value, frozen=True):
    """A tool call that has no result yet.

    `client` is true for a call that a screen is to run, and `claimed` once a screen has taken it on. Only
    such a call has `arguments`. They are None if they are too large for a view: `Run.message(id)` has them.
    """

    id: str
    name: str
    progress: str | None = None
    client: bool = False
    claimed: bool = False
    arguments: Any = None


class CallDraft(Value, frozen=True):
    """A tool call that a model is still writing. `text` is the start of its arguments, as JSON text.

    `provider_id` is the model's id for the call, which its `ToolCall` will have too, as it will `id`.
    """

    id: str
    turn_id: str
    provider_id: str
    name: str
    text: str = ""
    dropped_chars: int = 0


class Question(Value, frozen=True):
    """A question that the run `run_id` needs a person to answer. A question with a `call` is an approval.

    An approval's answer may have `remember` if it is `rememberable`, and `arguments` if it is `editable`.
    """

    id: str
    run_id: str
    prompt: str
    choices: tuple[Any, ...] | None = None
    call: ToolCall | None = None
    data: Any = None
    rememberable: bool = False
    editable: bool = False


class ChildState(Value, frozen=True):
    """A sub-agent, as its parent sees it.

    `held` says whether the child's queue is held. `ending` says how its last exchange ended, as in its
    `RunSummary`.
    """

    run_id: str
    name: str
    agent: str
    activity: str
    started_at: float
    live_below: int = 0
    held: bool = False
    ending: Ending | None = None


class RunState(Value, frozen=True):
    """The state of a run at one position. `activity` is `idle`, `working` or `waiting_for_user`.

    `live_below` counts the runs below this one that are not idle. While it is above 0, draw the run as
    working, and offer Stop. `allowed_tools` are the tools whose approval is remembered in this run.
    """

    id: str
    position: Position
    activity: str
    buffer_chars: int
    title: str | None = None
    metadata: Any = None
    generation: int = 0
    agents: tuple[str, ...] = ()
    muted: tuple[str, ...] = ()
    turns: tuple[TurnState, ...] = ()
    messages: tuple[Message, ...] = ()
    pending: tuple[Pending, ...] = ()
    held: bool = False
    calls: tuple[CallState, ...] = ()
    questions: tuple[Question, ...] = ()
    children: tuple[ChildState, ...] = ()
    usage: Usage = Usage()
    live_below: int = 0
    allowed_tools: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    call_drafts: tuple[CallDraft, ...] = ()

    def __hash__(self) -> int:
        return hash(self.id)  # the hash of all the fields would fail on a dict


class RunSummary(Value, frozen=True):
    """A run's row in a list, with enough to draw its spinner and age. `started_at` is None when it is idle.

    `ending` has the `state` and `reason` of the run's last exchange, once that has ended, or of a later stop
    of the work below the run. `cursor` is opaque. `list_runs` takes it, and gives the page after this row.
    """

    id: str
    activity: str
    updated_at: float
    title: str | None = None
    started_at: float | None = None
    pending_count: int = 0
    parent: str | None = None
    cursor: str = ""
    live_below: int = 0
    ending: Ending | None = None
    labels: dict[str, str] = {}
    created_at: float | None = None

    def __hash__(self) -> int:
        return hash(self.id)  # the hash of all the fields would fail on a dict


class Hit(Value, frozen=True):
    """A message, or with no `message_id` a title, that has all the words of a search.

    `snippet` is plain text from around a match. `search` takes `cursor`, and gives the hits after this one.
    """

    run_id: str
    message_id: str | None
    title: str | None
    snippet: str
    cursor: str


class RunInfo(Value, frozen=True):
    """Identifies the run that an agent works in. Name what you keep for a run by `key`, never by `id` alone.

    `key`, the run key, is safe as a file name. It differs for every run of every space, also for a run that
    is deleted and made again. `metadata` is the root run's, also in a sub-agent. A caller set it, and nothing
    has verified it.
    """

    space: str
    id: str
    key: str
    metadata: Any = None


class FeedState(Value, frozen=True):
    """A space's status feed: every run with work in or below it, and the latest 200 others, newest first."""

    position: Position
    runs: tuple[RunSummary, ...] = ()


class TabState(Value, frozen=True):
    """A tab and the run that it is bound to.

    `unread` is true if the run has answered since `Tab.mark_read()`.
    """

    id: str
    run_id: str | None = None
    unread: bool = False


class WorkspaceState(Value, frozen=True):
    """A workspace's tabs, in order."""

    position: Position
    tabs: tuple[TabState, ...] = ()


class Resolution(Value, frozen=True):
    """The answer to which run a tab shows.

    `outcome` is `bound`, `repaired`, `unbound` or `gone`. With the first two, `state` is the run's snapshot.
    """

    outcome: str
    state: RunState | None = None


class Wait(Value, frozen=True):
    """An unfinished `turn`, `round`, `call`, `question`, `import` or `pending` entry, and what it waits for.

    `holder` is the worker that has it. `deadline` is in Unix seconds. It is None for something that waits for
    a person, or for another item in the same list.
    """

    run_id: str
    kind: str
    id: str
    waits_for: str
    holder: str | None = None
    deadline: float | None = None
    name: str | None = None
    """The turn's agent, or the call's tool."""
    part_of: str | None = None
    """The id of the turn, round or call that this belongs to."""


def activity(turns: Iterable[TurnState], asking: bool) -> str:
    """Whether a run is `waiting_for_user`, `working` or `idle`. Any turn that has not ended is work."""
    if asking:
        return "waiting_for_user"
    return "working" if any(turn.state not in TERMINAL_STATES for turn in turns) else "idle"


def ending_of(turns: Iterable[TurnState]) -> Ending:
    """Work out how an exchange ended from its turns. The exchange failed only if all its turns did.

    If it completed, its reason is `length` where a model's token limit cut one of its answers.
    """
    endings = [Ending(turn.state, turn.reason, turn.error) for turn in turns]
    for ending in endings:
        if ending.state in ("stopped", "superseded"):
            return ending
    all_failed = endings and all(ending.state == "failed" for ending in endings)
    if all_failed:
        return endings[0]
    cut_short = Ending("completed", "length")
    return cut_short if cut_short in endings else Ending("completed")
