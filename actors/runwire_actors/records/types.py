"""The records that hold a run's settings and its unfinished work. Waking a run reads all of them.

Tags, field names and defaults are the stored format. Where an attribute has a clearer name than its stored
field, `field(name=...)` gives the stored one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct, field

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import ChildStatus
from runwire_actors.records.paths import FIRST_POINT, Erasure, Span
from runwire_protocol.commands import Mode, Order
from runwire_protocol.content.parts import Part, ToolCall
from runwire_protocol.errors import Ending
from runwire_protocol.operations import Done
from runwire_protocol.state import (
    TERMINAL_STATES,
    CallDraft,
    ChildState,
    Message,
    Pending,
    Question,
    RunSummary,
    TurnState,
    Usage,
)
from runwire_protocol.worker_commands import Traits


class Record(Struct, kw_only=True, omit_defaults=True):
    """The base of a run's state records. Each kind needs a tag of its own, and a place in `AnyRecord`."""

    id: str
    number: int = field(default=0, name="n")
    """The number in the record's key. Records are numbered as they are made, and loaded in that order."""


class Inheritance(NamedTuple):
    """The agent `heir` sees as its own the answers that `agent` gave before the ordinal `until`."""

    heir: str
    agent: str
    until: int


class OpenImport(Struct):
    """An import whose last request has not come. Its messages are stored from the next free ordinal on."""

    id: str
    count: int = 0
    open_calls: tuple[str, ...] = ()
    """The ids of its calls that have no result so far."""


class MessagePlace(NamedTuple):
    """A message's id, and an ordinal that belongs to it."""

    id: str
    ordinal: int


class AllowedTool(NamedTuple):
    """A remembered approval: calls of `tool` need no question in turns that `author` causes."""

    tool: str
    author: str | None


class RunHead(Record, kw_only=True, tag="head"):
    """A run's settings and counters. A run exists exactly when its head is stored."""

    create_digest: bytes = field(name="created")
    """The digest of the command that created the run, by which a repeat of that command is known."""
    run_key: str = field(name="key")
    """A name that tells this run from every other, also from a deleted run that had the same id."""
    agents: tuple[str, ...]
    muted: tuple[str, ...] = ()
    title: str | None = None
    agent_titled: bool = False
    """Whether an agent set the title, so that an agent may replace it."""
    metadata: Any = None
    mode: Mode = "supersede"
    order: Order = "parallel"
    auto_turns: int = 0
    mentions: bool = False
    generation: int = 0
    held: bool = False
    """Whether the queue waits for the next send, as it does after a stop or a failed turn."""
    usage: Usage = Usage()
    next_ordinal: int = 0
    """The number of the next free place."""
    span_start: int = FIRST_POINT
    """The point at which the transcript's last span starts. That span ends just before `next_ordinal`."""
    last_answer: str | None = None
    """The id of the latest answer, which tabs compare with the last one that they have read."""
    spawned: int = 0
    """How many children the run has ever had. They are numbered from 1."""
    checkpointed: tuple[str, ...] = ()
    """The agents that have ever saved a checkpoint in this run."""
    summarized: tuple[str, ...] = ()
    """The agents that have ever compacted their history in this run."""
    erasures: tuple[Erasure, ...] = ()
    """What long work has yet to erase, in order."""
    workspaces: tuple[str, ...] = ()
    """The workspaces that have a tab on this run."""
    summary: RunSummary | None = None
    """The run's row in the list of runs, as it was last stored."""
    last_status: ChildStatus | None = field(default=None, name="reported")
    """In a child: the status that its parent was last told."""
    owes_answer: bool = False
    """In a child: whether the exchange that its parent started is still going on."""
    children_used_at: float = 0
    """The Unix time at which any child last sent its status. Retention counts that as use of the run."""
    ending: Ending | None = None
    """How the last exchange ended, or `stopped` if a stop came after it. None while an exchange goes on."""
    allowed: tuple[AllowedTool, ...] = ()
    link_secret: str = ""
    """The secret with which gateways sign links to the run's files."""
    created_at: float | None = None
    labels: dict[str, str] = {}
    inherited: tuple[Inheritance, ...] = ()
    closed_questions: int = 0
    """How many closed questions the transcript has ever had. Their keys are numbered by this."""
    swaps: int = 0
    """How often the transcript's spans have changed. By it, a reader outside the actor sees a change."""
    times_erased: int = 0
    """How often finished messages have been erased for good. By it, a copy of them is known to be stale."""
    has_copies: bool = False
    """Whether messages came by a fork or an import, so that an id may be taken that no send has had."""
    open_import: OpenImport | None = None
    unindexed: int | None = None
    """The ordinal from which messages may be missing from the search index, if any may."""

    def memory_keys(self) -> list[Callable[[int], str]]:
        """For each agent's checkpoints, and for each one's summaries, the function that gives their keys."""
        checkpoints = [partial(keys.checkpoint, agent) for agent in self.checkpointed]
        return [*checkpoints, *(partial(keys.summary, agent) for agent in self.summarized)]


class ForkProgress(Struct):
    """A fork that is being copied: the head that it will have, and how far the copying has got."""

    head: RunHead
    source: str
    source_key: str
    source_times_erased: int
    spans: tuple[Span, ...]
    """The path to copy. It stays the same if the source is edited meanwhile."""
    section: int = 0
    """Messages are section 0. Each agent's checkpoints, its summaries, and `open_calls` are further ones."""
    point: int = FIRST_POINT
    """The first point of that section that is not copied."""
    open_calls: dict[str, Message] = {}
    """For each copied call that has no result so far, by its id, the error that it gets if none comes."""
    author: str | None = None
    """Who asked for the fork, for the change log."""


class ExchangeRecord(Record, kw_only=True, tag="exchange"):
    """The exchange that is going on: what it answers, and which agents have yet to take their turns."""

    prompts: list[Prompt]
    """The latest prompt for each agent that was addressed, and the latest for all agents, newest first."""
    waves: list[tuple[str, ...]]
    """The agents that have yet to start, in groups. The agents of one group answer at the same time."""
    called_on: tuple[str, ...] = ()
    """The agents that were addressed by name, and so answer even when muted."""
    sends: list[str] = field(default_factory=list)
    """The ids of the sends that get their result when the exchange ends."""
    answers: list[str] = field(default_factory=list)
    """The ids of the exchange's latest answers. The ids before them are in `EarlierAnswers`."""
    answered: list[MessagePlace] = field(default_factory=list)
    """The messages that it answers, each with the ordinal in whose gap its ending is to be stored."""


class EarlierAnswers(Record, kw_only=True, tag="earlier_answers"):
    """Some ids of a long exchange's answers, set aside so that each new answer does not store them again."""

    answers: list[str]


class LatestText(Record, kw_only=True, tag="said"):
    """The text of a child's latest message on its task. When the exchange ends, the parent gets this text."""

    text: str


class JobRecord(Record, kw_only=True):
    """What turns and tool calls have in common: a worker claims each, and sends it numbered batches."""

    generation: int
    attempt: int = 0
    holder: str | None = None
    """The worker that has claimed the present attempt, until it is lost or gives the job back."""
    traits: Traits = Traits()
    batch: int = 0
    """The number of the last batch that was applied."""
    reply: tuple[Done, ...] = ()
    """The reply to the last batch, to be given again if the worker repeats that batch."""
    settled: int = 0
    """How many outcomes of rounds, questions and children have been stored for the worker to collect."""
    has_effect_keys: bool = field(default=False, name="has_keys")
    live: bool = True
    """False once the turn has ended, or the call has its result."""


class OpenMessage(NamedTuple):
    """The id of a turn's streaming message, its place in the transcript, and when it opened."""

    id: str
    ordinal: int
    created_at: float | None = None


class TurnRecord(JobRecord, kw_only=True, tag="turn"):
    """One agent answering once. `turn_states.py` has its states and how they change."""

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
    """How often the turn has lost its worker in a way that counts toward `max_attempts`."""
    had_effects: bool = False
    """Whether the turn has made a call, a question or a child, which a fresh attempt would repeat."""
    is_paused: bool = False
    """Whether the turn's last checkpoint is one from which a later attempt can go on."""
    awaits_resource: bool = False
    steering: tuple[str, ...] = ()
    """The ids of the messages that the turn has taken as steering."""
    open_message: OpenMessage | None = field(default=None, name="draft")
    first_delta_record: int = 0
    """The number of the streaming message's first record. Earlier messages' numbers are not used again."""
    last_message: MessagePlace | None = None
    """The last message that the turn has finished."""
    has_text: bool = False
    """Whether any finished message of the turn has text."""
    written_chars: int = 0
    """How much text and reasoning the turn has written before its streaming message, kept or not."""
    is_cut_short: bool = False
    """Whether the model's token limit has cut the streaming message."""
    annotations: dict[str, Any] = {}
    """The annotations that each new message of the turn starts with."""
    unused_annotations: dict[str, Any] = {}
    """The changes to those that no message has got yet."""
    times_erased: int = 0
    """The head's `times_erased` when the turn began."""

    def shown(self) -> TurnState:
        """The turn as views see it."""
        assert self.live == (self.state not in TERMINAL_STATES)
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

    def message_with(self, parts: tuple[Part, ...] = (), status: str = "streaming") -> Message:
        """Build the turn's streaming message, with the given parts and status."""
        assert self.open_message
        id, _, created_at = self.open_message
        return Message(id, "assistant", parts, status, self.agent, turn_id=self.id, created_at=created_at)


class LiveData(Record, kw_only=True, tag="live_data"):
    """Says which message has a live turn's `Data` part with some id, so that a later one can replace it."""

    turn: str
    message: MessagePlace


class DraftRecord(Record, kw_only=True, tag="call_draft"):
    """A stretch of the arguments of a call that a model is still writing. A long draft has several."""

    stretch: CallDraft


class RoundRecord(Record, kw_only=True, tag="round"):
    """The tool calls of one model response. The record lasts until all of them have results."""

    turn: str
    calls: tuple[str, ...]
    reported: bool = False
    """Whether the round is a single call that the agent runs itself, and only reports to the broker."""
    trace: str = ""
    """The span under which the calls belong, if their agent is traced."""


class CallRecord(JobRecord, kw_only=True, tag="call"):
    """One tool call of an open round. `call_states.py` derives its state from these fields."""

    turn: str
    round: str
    part: ToolCall
    """The call as views get it. If its arguments are shortened, the whole call is stored under its id."""
    question: str | None = None
    """The id of the question that asks for the call's approval. An approval clears it."""
    parameters: dict[str, Any] = {}
    """The tool's JSON Schema, kept while the call waits for an approval."""
    approved: bool = False
    changed_arguments: dict[str, Any] | None = None
    """The arguments that the call was approved with, if they are not the ones that the model wrote."""
    result: str | None = None
    """The id of the pending entry that holds the call's result."""
    used_s: float = 0
    """How much of the call's timeout had passed when it was last paused for a question."""
    is_held: bool = False
    """Whether the agent, which runs this call itself, must send `StartCall` before it does."""
    has_effect_key: bool = False
    """Whether a later attempt can find this reported call again, so that it may outlive its worker."""
    timed_out: bool = False
    """Whether its timeout has ended the call, which its worker is then told is a failure."""
    on_screen: bool = False
    """Whether a screen is to run the call, so that it is no job for a worker."""
    claimant: str | None = None
    """The screen that has claimed the call, and alone may give its result."""


class PendingRecord(Record, kw_only=True, tag="entry"):
    """A pending entry: a message that is accepted and visible, but has no place in the transcript yet."""

    kind: str
    """`user`, `context`, `tool_result` or `subagent`."""
    message: Message
    """The message as views will get it, with large values shortened."""
    has_whole: bool
    """Whether anything was shortened, so that a `WholeMessage` is stored too."""
    prompt: Prompt | None = None
    """Set on the entries that need an answer. Such an entry starts an exchange when the run is free."""
    steer: bool = False
    source: str | None = None
    """The entry's author, tool or child."""
    call: str | None = None
    round: str | None = None
    is_error: bool = False
    copy_of: int | None = None
    """For a report that an edit has queued again: the ordinal of the message that the edit cut."""

    def shown(self, *, with_text: bool = True) -> Pending:
        """The entry as views see it."""
        text = self.message.text if with_text else ""
        dropped_chars = self.message.dropped_chars if with_text else 0
        return Pending(
            self.id, self.kind, text, self.source, self.call, self.round, self.is_error, dropped_chars
        )


class QuestionRecord(Record, kw_only=True, tag="asking"):
    """An open question of this run, or of a run below it."""

    question: Question
    job: str | None = None
    """The job that asks, or None if a run below this one asks."""
    has_effect_key: bool = field(default=False, name="keyed")
    """Whether a later attempt can find the question again, so that it stays open if the worker is lost."""


class ChildRecord(Record, kw_only=True, tag="child"):
    """What a run knows of one of its children."""

    shown: ChildState
    """The child as the parent's views see it."""
    live: bool = True
    """Whether the child's last status said that it, or a run below it, has work."""
    awaited: bool = False
    """Whether the answer to the child's task has yet to come, and is still wanted."""
    job: str | None = None
    """The turn or call whose worker spawned the child, and collects its answer."""
    turn: str | None = None
    """The turn with which a foreground child ends."""
    call: str | None = None
    """The call with which a foreground child ends, if a tool spawned it."""
    has_effect_key: bool = field(default=False, name="keyed")
    """Whether a later attempt can find the child again, so that it goes on if the worker is lost."""
    background: bool = False
    report_prompt: Prompt | None = field(default=None, name="wakes")
    """The prompt with which the child's reports wake this run. None once the child is halted."""


class EffectKeyRecord(Record, kw_only=True, tag="key"):
    """Lets a later attempt of a job find the round, question or child that an earlier attempt made."""

    job: str
    made: str
    """The id of the round, question or child."""
    attempt: int = 0
    """The latest attempt that has used the effect key."""


AnyRecord = (
    RunHead
    | ExchangeRecord
    | EarlierAnswers
    | LatestText
    | TurnRecord
    | LiveData
    | DraftRecord
    | RoundRecord
    | CallRecord
    | PendingRecord
    | QuestionRecord
    | ChildRecord
    | EffectKeyRecord
)
