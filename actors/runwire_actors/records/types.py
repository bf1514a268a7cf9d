"""What is stored for a run. Changing a name or a key here changes the format of users' data.

| Key | Value |
|---|---|
| `state/<n>` | a `Record`. These are what waking reads, with the deltas and the last places |
| `delta/<turn>/<n>` | a `Delta` of a streaming message |
| `place/<ordinal>` | a `Place`: a message of the transcript, as views get it |
| `index/<message>` | its `Index` |
| `whole/<message>` | a `Whole`, where that differs from what views get |
| `file/<sha256>` | a file's bytes |
| `file/<sha256>/<message>` | nothing: that message has the file |
| `sent/<message>`, `result/<message>` | a send's `Sent` and `Result` |
| `outcome/<job>/<n>` | an `Outcome`, until its job ends |
| `checkpoint/<agent>/<ordinal>` | what an agent saved while that was the next ordinal |
| `answered/<question>` | who answered it, or None |
"""

from typing import Any, NamedTuple

from msgspec import Struct, field

from runwire_actors.records.notices import Reported
from runwire_actors.records.store import Erase
from runwire_protocol.commands import Accepted, Mode, Order
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import Ending
from runwire_protocol.state import (
    TERMINAL,
    ChildState,
    Message,
    Pending,
    Question,
    RunSummary,
    TurnState,
    Usage,
)
from runwire_protocol.worker_commands import AddPart, Done, Origin, Traits, Write


def numbered(prefix: str, number: int) -> str:
    return f"{prefix}/{number:012}"


def number_in(key: str) -> int:
    return int(key.rpartition("/")[2])


HEAD = numbered("state", 0)


class Prompt(Struct, frozen=True, omit_defaults=True):
    """What a turn is to answer."""

    message: str
    origin: Origin = Origin()
    to: str | None = None
    metadata: Any = None
    spawned_at: int = 0
    """For a child's report: the next ordinal when the child was spawned. 0 where that is unknown."""
    for_parent: bool = False
    """For a child's report: whether it came of this run's own task, so that the answer goes up in turn."""

    def spawned_before(self, ordinal: int) -> bool:
        return 0 < self.spawned_at <= ordinal


class Place(Struct, frozen=True, array_like=True):
    message: Message
    has_whole: bool


class Index(Struct, frozen=True, array_like=True):
    ordinal: int
    prompt: Prompt | None


class Whole(Struct, frozen=True, array_like=True):
    message: Message
    files: dict[int, str]
    """The digest of each part whose bytes are stored apart, by the part's position."""


class Delta(Struct, frozen=True, array_like=True):
    batch: int
    addition: Write | AddPart


class SendReceipt(Struct, frozen=True, array_like=True):
    digest: bytes
    reply: Accepted


class Cut(NamedTuple):
    """The ordinals of places and checkpoints that an edit has cut, and that are still to be erased."""

    first: int
    last: int


class Chunk(Struct, frozen=True):
    """What to erase in one step, of a deleted run or of a run's first cut."""

    erases: tuple[Erase, ...] = ()
    size: int = 0
    of_deleted_run: bool = False
    more: bool = False
    """For a deleted run: whether it has other records."""
    through: int | None = None
    """For a cut: the ordinal up to which nothing of it is then left."""


class Facts(Struct, frozen=True):
    """What was read from the store for one request."""

    sent: SendReceipt | None = None
    known: frozenset[str] = frozenset()
    """Those of a send's earlier messages that the run has had."""
    message: Message | None = None
    checkpoint: Any = None
    answered: bool = False
    index: Index | None = None
    kept: tuple[Message, ...] = ()
    """The recent messages that an edit leaves."""
    first_cut: str | None = None
    """The id of the first that it removes."""
    file_keys: tuple[str, ...] = ()
    """What only the message that is replaced or removed needs of the stored files."""
    cut_sends: tuple[Message, ...] = ()
    """In a tree, the users' messages among those that go, without their parts."""
    cut_reports: tuple[tuple[Message, Prompt], ...] = ()
    """The reports among them, whole, whose children were spawned before the cut."""
    above: tuple["RunHead", ...] = ()
    """The heads of the runs above this one, the root's first."""


class Record(Struct, kw_only=True, omit_defaults=True):
    id: str
    n: int = 0
    """Records are numbered as they are made, and woken in that order."""


class RunHead(Record, kw_only=True, tag="head"):
    created: bytes
    """The digest of the command that made the run."""
    key: str
    """What tells it from every other run, also from one that had its id."""
    agents: tuple[str, ...]
    muted: tuple[str, ...] = ()
    title: str | None = None
    agent_titled: bool = False
    """Whether the title is an agent's, and so an agent's to replace."""
    metadata: Any = None
    mode: Mode = "supersede"
    order: Order = "parallel"
    auto_turns: int = 0
    mentions: bool = False
    generation: int = 0
    held: bool = False
    usage: Usage = Usage()
    next_ordinal: int = 0
    last_user_message: str | None = None
    last_answer: str | None = None
    spawned: int = 0
    checkpointed: tuple[str, ...] = ()
    cuts: tuple[Cut, ...] = ()
    workspaces: tuple[str, ...] = ()
    summary: RunSummary | None = None
    reported: Reported | None = None
    """In a child: what its parent was last told."""
    owes_answer: bool = False
    """In a child: whether the exchange that its parent started is still going on."""
    children_used_at: float = 0
    """When a child last said how it stands."""
    ending: Ending | None = None
    allowed: tuple[tuple[str, str | None], ...] = ()
    """Each tool whose approval is remembered, with the author that it is remembered for."""
    link_secret: str = ""
    """What the links to its files are signed with."""


class Exchange(Record, kw_only=True, tag="exchange"):
    prompts: list[Prompt]
    """The latest for each agent that was addressed and the latest for all, newest first."""
    waves: list[tuple[str, ...]]
    """The agents still to come. Those of one wave answer at the same time."""
    called_on: tuple[str, ...] = ()
    """Those that were addressed, and so answer even when muted."""
    sends: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    """The latest. Those before them are in `EarlierAnswers`."""


class EarlierAnswers(Record, kw_only=True, tag="earlier_answers"):
    """Some of a long exchange's answers, set aside so that they are not stored again with each new one."""

    answers: list[str]


class LatestText(Record, kw_only=True, tag="said"):
    """In a child that is on its task: the text of its latest message."""

    text: str


class JobRecord(Record, kw_only=True):
    generation: int
    attempt: int = 0
    holder: str | None = None
    traits: Traits = Traits()
    batch: int = 0
    reply: tuple[Done, ...] = ()
    """What the last batch was answered, for when it comes again."""
    settled: int = 0
    has_keys: bool = False
    live: bool = True


class TurnRecord(JobRecord, kw_only=True, tag="turn"):
    agent: str
    prompt: Prompt
    started_at: float
    silent: bool = False
    state: str = "spawning"
    reason: str | None = None
    error: str | None = None
    usage: Usage = Usage()
    model: str | None = None
    losses: int = 0
    had_effects: bool = False
    awaits_resource: bool = False
    steering: tuple[str, ...] = ()
    """The messages that it has taken as steering."""
    draft: tuple[str, int] | None = None
    """The id and ordinal of its streaming message."""

    def shown(self) -> TurnState:
        assert self.live == (self.state not in TERMINAL)
        return TurnState(
            self.id,
            self.agent,
            self.state,
            self.generation,
            self.started_at,
            self.attempt,
            self.reason,
            self.error,
            self.usage,
            self.model,
            self.awaits_resource and self.state == "spawning",
        )


class RoundRecord(Record, kw_only=True, tag="round"):
    turn: str
    calls: tuple[str, ...]
    reported: bool = False
    """Whether the agent runs the one call itself."""


class CallRecord(JobRecord, kw_only=True, tag="call"):
    turn: str
    round: str
    part: ToolCall
    question: str | None = None
    parameters: dict[str, Any] = {}
    """The tool's schema, while the call waits for an approval."""
    approved: bool = False
    changed_arguments: dict[str, Any] | None = None
    """What it was approved with, if that is not what the model wrote."""
    result: str | None = None
    """The id of its pending entry."""
    used_s: float = 0
    """How much of its timeout had passed when a question below it last opened."""


class PendingRecord(Record, kw_only=True, tag="entry"):
    kind: str
    message: Message
    """As views will get it."""
    has_whole: bool
    prompt: Prompt | None = None
    """Entries that have one start an exchange when the run is free."""
    steer: bool = False
    source: str | None = None
    call: str | None = None
    round: str | None = None
    is_error: bool = False

    def shown(self, *, with_text: bool = True) -> Pending:
        text, dropped = (self.message.text, self.message.dropped_chars) if with_text else ("", 0)
        return Pending(self.id, self.kind, text, self.source, self.call, self.round, self.is_error, dropped)


class QuestionRecord(Record, kw_only=True, tag="asking"):
    question: Question
    job: str | None = None
    """None where a run below this one asks."""
    keyed: bool = False


class ChildRecord(Record, kw_only=True, tag="child"):
    shown: ChildState
    live: bool = True
    awaited: bool = False
    """Whether the answer to its task is still wanted."""
    job: str | None = None
    turn: str | None = None
    call: str | None = None
    keyed: bool = False
    background: bool = False
    wakes: Prompt | None = None
    """Whom its reports wake, until it is halted."""


class KeyRecord(Record, kw_only=True, tag="key"):
    """Lets a later attempt find the round, question or child that an earlier one made."""

    job: str
    made: str
    attempt: int = 0
    """The latest that has asked for it."""


AnyRecord = (
    RunHead
    | Exchange
    | EarlierAnswers
    | LatestText
    | TurnRecord
    | RoundRecord
    | CallRecord
    | PendingRecord
    | QuestionRecord
    | ChildRecord
    | KeyRecord
)
