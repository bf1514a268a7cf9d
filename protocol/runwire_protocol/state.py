"""What a view shows. Every value here is immutable, and every collection is oldest first."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from runwire_protocol.content.parts import Part, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import Ending

TERMINAL = frozenset({"completed", "failed", "stopped", "superseded"})


class Value(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    pass


class Position(Value, frozen=True):
    """The number of a step in one topic. Numbers compare only within one `epoch`."""

    epoch: str
    seq: int


class Usage(Value, frozen=True):
    """Tokens that were paid for."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


class Message(Value, frozen=True):
    """An entry of the transcript.

    `role` is `user`, `assistant`, `tool` or `context`. `status` is `streaming`, then `complete`, or
    `partial` where it was cut short and kept. `to` names the agent or child that a user's message was for.
    One that went to a child has that run's id as `to_run_id`, and is answered there.
    """

    id: str
    role: str
    parts: tuple[Part, ...] = ()
    status: str = "complete"
    agent: str | None = None
    author: str | None = None
    turn_id: str | None = None
    dropped_chars: int = 0
    """How much this copy lacks: the start of long prose, and the ends of large values."""
    open_fence: str | None = None
    """The opening line of the code fence that is open where `text` starts."""
    cut_line: str = ""
    """The start of the line in which `text` starts, which decides whether that line is a fence."""
    to: str | None = None
    to_run_id: str | None = None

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
    """Something accepted that is not in the transcript yet. Its message will have the same `id`.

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


class CallState(Value, frozen=True):
    """A tool call that has no result yet."""

    id: str
    name: str
    progress: str | None = None


class Question(Value, frozen=True):
    """Something that the run `run_id` needs a person to answer. One with a `call` is an approval.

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
    """A sub-agent, as its parent sees it. `held` is that of its own state, and `ending` that of its row."""

    run_id: str
    name: str
    agent: str
    activity: str
    started_at: float
    live_below: int = 0
    held: bool = False
    ending: Ending | None = None


class RunState(Value, frozen=True):
    """A run at one position. `activity` is `idle`, `working` or `waiting_for_user`.

    `live_below` counts the runs below it that are not idle: draw a run that has some as working, and offer
    Stop. `allowed_tools` are those whose approval someone has had remembered here.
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


class RunSummary(Value, frozen=True):
    """A run's row in a list: enough to draw its spinner and age. `started_at` is None when idle.

    `ending` has the `state` and `reason` of its last exchange, once that has ended, or of a later stop of the
    work below it. `cursor` is opaque. `list_runs` takes it, and gives the page after this row.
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


class RunInfo(Value, frozen=True):
    """Which run an agent works in. Name what you keep for a run by `key`, never by `id` alone.

    `key` is safe as a file name, and differs for every run of every space, also for one that is deleted and
    made again. `metadata` is that of the root run, also in a sub-agent, and is a caller's word.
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
    """A tab. `unread` is true when its run has answered since `Tab.mark_read()`."""

    id: str
    run_id: str | None = None
    unread: bool = False


class WorkspaceState(Value, frozen=True):
    """A workspace's tabs, in order."""

    position: Position
    tabs: tuple[TabState, ...] = ()


class Resolution(Value, frozen=True):
    """A tab's run. `outcome` is `bound`, `repaired`, `unbound` or `gone`; the first two have a `state`."""

    outcome: str
    state: RunState | None = None


class Wait(Value, frozen=True):
    """Something unfinished: a `turn`, `round`, `call`, `question` or `pending` entry.

    `holder` is the worker that has it. `deadline` is in Unix seconds, and None where it waits for a
    person or for another thing in the list.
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
    """What a run looks like. Any state that is not terminal is work."""
    if asking:
        return "waiting_for_user"
    return "working" if any(turn.state not in TERMINAL for turn in turns) else "idle"


def ending_of(turns: Iterable[TurnState]) -> Ending:
    """How an exchange ended, from its turns. It failed only if they all did."""
    endings = [Ending(turn.state, turn.reason, turn.error) for turn in turns]
    if cut_short := [ending for ending in endings if ending.state in ("stopped", "superseded")]:
        return cut_short[0]
    all_failed = endings and all(ending.state == "failed" for ending in endings)
    return endings[0] if all_failed else Ending("completed")
