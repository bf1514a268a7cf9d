"""A run's state in memory, and the few ways in which a rule may change it."""

import math
from typing import Any, TypeVar

from runwire_actors.records.notices import Notice
from runwire_actors.records.store import SMALL_BYTES, Erase, Put
from runwire_actors.records.types import (
    CallRecord,
    ChildRecord,
    DraftRecord,
    EarlierAnswers,
    EffectKeyRecord,
    ExchangeRecord,
    JobRecord,
    LatestText,
    LiveData,
    PendingRecord,
    QuestionRecord,
    Record,
    RoundRecord,
    RunHead,
    TurnRecord,
)
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run.state.buffer import Buffer
from runwire_actors.rules.run.state.indexes import ANSWERING_TURNS, SILENT_TURNS, Indexes
from runwire_actors.rules.run.state.window import SnapshotWindow
from runwire_protocol.changes import ChangeKind, LogEntry
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import RunEvent, TextAppended
from runwire_protocol.ids import parent_of
from runwire_protocol.limits import Limits
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.state import Position, RunInfo, RunState
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack

R = TypeVar("R", bound=Record)

Ancestors = tuple[RunHead, ...]
"""The heads of the runs above a child, the root's first."""

EXCHANGE_ID = "exchange"
"""The id of a run's `ExchangeRecord`. There is at most one."""
IMPORT_ID = "import"
"""The key of an open import's deadline, among those of the jobs."""


class LoadedRun:
    """A run in memory. Rules change it in place, and each change is also added to `decision`.

    It has two sides. `replica` is what views see, and changes only by `emit`. `head` and the tables of
    records (`turns`, `calls` and so on) are what the rules know. A rule that changes a record calls `save`
    or `drop`, and `decide` stores the changed records and the head at the end of the step.
    """

    head: RunHead

    def __init__(self, space: str, id: str, epoch: str, limits: Limits) -> None:
        self.space = space
        self.id = id
        self.epoch = epoch
        self.limits = limits
        self.topic = run_topic(id)
        self.parent = parent_of(id)
        self.now = Now(0, 0)
        self.author: str | None = None
        """The person who has sent the message that is being decided, if that is known."""
        self.decision = Decision()
        """What the step that is being decided has caused so far."""
        self.changed_records: dict[int, tuple[Record, bool]] = {}
        """The records that this step has saved or dropped, by number, and whether each still exists."""
        self.refused_writes = 0
        self.removals = 0
        """Counts the times that finished messages were removed. A history read starts again if it rises."""
        self._ids_minted = 0
        self.clear()

    def clear(self) -> None:
        """Forget the run's contents, and become a run that does not exist."""
        self.exists = False
        self.removals += 1
        self.replica = RunReplica(RunState(self.id, Position(self.epoch, 0), "idle", 0))
        self.window = SnapshotWindow(self.limits)

        self.turns: dict[str, TurnRecord] = {}
        self.rounds: dict[str, RoundRecord] = {}
        self.calls: dict[str, CallRecord] = {}
        self.entries: dict[str, PendingRecord] = {}
        self.questions: dict[str, QuestionRecord] = {}
        self.children: dict[str, ChildRecord] = {}
        self.effect_keys: dict[str, EffectKeyRecord] = {}
        self.latest_texts: dict[str, LatestText] = {}
        self.earlier_answers: dict[str, EarlierAnswers] = {}
        self.live_data: dict[str, LiveData] = {}
        self._exchanges: dict[str, ExchangeRecord] = {}
        self._tables: dict[type, dict[str, Any]] = {
            TurnRecord: self.turns,
            RoundRecord: self.rounds,
            CallRecord: self.calls,
            PendingRecord: self.entries,
            QuestionRecord: self.questions,
            ChildRecord: self.children,
            EffectKeyRecord: self.effect_keys,
            LatestText: self.latest_texts,
            EarlierAnswers: self.earlier_answers,
            LiveData: self.live_data,
            DraftRecord: {},
            ExchangeRecord: self._exchanges,
        }
        self._indexes = Indexes()
        self.find = self._indexes.find
        self._last_record_number = 0
        self.stored_head = b""
        """The head as it was last stored, so that a step which leaves it unchanged does not write it."""
        self.stored_marks: list[str] = []
        """The owners under which the run has a mark for its long work."""
        self.versions_ahead = 0
        """How many versions branch off after the last message. The next message is a further one of them."""

        self.buffers: dict[str, Buffer] = {}
        """The streaming message of each turn that has one, by the turn's id."""
        self.awaiting_first_output: dict[str, float] = {}
        """For the metrics: the start time of each turn begun since the waking that has written nothing."""
        self.unshown_questions: dict[str, QuestionRecord] = {}
        """The open questions that views have not been shown yet, for lack of room in a snapshot."""
        self.finished_children: dict[str, ChildRecord] = {}
        """The children that are not live, in the order in which they finished."""
        self.named_children: dict[str, ChildRecord] = {}
        """The latest child that has each name, by the name in lower case."""
        self.waits_for_person: dict[str, set[str]] = {}
        """For each job, the ids of its open questions and of its children that have one."""
        self.paused_calls: set[str] = set()
        """The calls whose timeout stands still because a question is open below them."""
        self.deadlines: dict[str, float] = {}
        """The time on the clock `Now.up` at which each job times out."""
        self.next_deadline = math.inf
        """A lower bound for `deadlines`. It may be the deadline of a job that has since ended."""

    # What rules ask

    @property
    def exchange(self) -> ExchangeRecord | None:
        return self._exchanges.get(EXCHANGE_ID)

    @property
    def busy(self) -> bool:
        """Whether the run has a live turn of its own that is not silent."""
        return bool(self.find(ANSWERING_TURNS))

    @property
    def on_task(self) -> bool:
        """Whether this is a child whose present exchange is for its parent, and not for a person."""
        return self.exchange is not None and (self.head.owes_answer or self.exchange.prompts[0].for_parent)

    @property
    def unfinished(self) -> bool:
        """Whether the run has work, an import or a question, in it or below it. It then stays in memory."""
        waits = self._exchanges or self.questions or self.replica.live_below or IMPORT_ID in self.deadlines
        return bool(waits or self.busy or self.find(SILENT_TURNS))

    def job(self, id: str) -> TurnRecord | CallRecord | None:
        return self.turns.get(id) or self.calls.get(id)

    def turn_of(self, job: JobRecord) -> TurnRecord:
        """The turn that made a call, or the job itself if it is a turn."""
        return self.turns[job.turn if isinstance(job, CallRecord) else job.id]

    def is_reported(self, call: CallRecord) -> bool:
        """Whether the agent runs this call itself, so that no worker is given it as a job."""
        return self.rounds[call.round].reported

    def info(self, ancestors: Ancestors = ()) -> RunInfo:
        """Describe the run for an agent. The metadata is that of the root, if `ancestors` are given."""
        root = ancestors[0] if ancestors else self.head
        return RunInfo(self.space, self.id, self.head.run_key, root.metadata)

    def check_size(self, what: str, size_bytes: int) -> None:
        """Refuse a value that is over `max_message_bytes`, or that the store has no room for."""
        self.limits.check_size(what, size_bytes)
        self.check_room(what, size_bytes)

    def check_room(self, what: str, size_bytes: int) -> None:
        """Refuse a value that the store has no room for."""
        if size_bytes > max(self.now.free_bytes, SMALL_BYTES):
            raise RunwireError(
                "store_unavailable",
                f"{what} is {size_bytes:,} bytes, and the broker's store has no room for that.",
            )

    # What rules do

    def take_decision(self) -> Decision:
        """End the step: give all that it has caused, and start on an empty decision."""
        decision = self.decision
        self.decision = Decision()
        return decision

    def mint(self, letter: str) -> str:
        """Make a new id that starts with `letter`. It holds the random epoch, so no id is ever used twice."""
        self._ids_minted += 1
        return f"{letter}{self._ids_minted}~{self.epoch}"

    def emit(self, event: RunEvent) -> None:
        """Apply an event to the run's own replica, and add it to the step that views will get."""
        self.replica.apply(event)
        if type(event) is not TextAppended:
            self.window.weigh(event, self.replica)
        self.decision.events.append(event)

    def log(self, kind: ChangeKind, author: str | None, **fields: Any) -> None:
        """Add an entry to the change log. `author` is the person who caused it. No field may hold text."""
        self.decision.logged.append(LogEntry(kind, self.now.wall, self.id, author, **fields))

    def save(self, record: R) -> R:
        """Add a record to its table, or note that it has changed. It is stored at the end of the step."""
        record.number = record.number or self._last_record_number + 1
        self._last_record_number = max(self._last_record_number, record.number)
        self._tables[type(record)][record.id] = record
        self._indexes.update(record)
        self.changed_records[record.number] = record, True
        return record

    def drop(self, record: Record) -> None:
        """Remove a record from its table. It is erased from the store at the end of the step."""
        del self._tables[type(record)][record.id]
        self._indexes.remove(record)
        self.changed_records[record.number] = record, False

    def put(self, key: str, value: Any) -> None:
        """Store a value under one of this run's keys."""
        self.decision.changes.append(Put(self.topic, key, pack(value)))

    def erase(self, key: str) -> None:
        self.decision.changes.append(Erase(self.topic, key, key))

    def erase_under(self, prefix: str) -> None:
        """Erase all of this run's records whose keys start with `prefix`."""
        self.decision.changes.append(Erase.under(self.topic, prefix))

    def set_deadline(self, id: str, deadline: float) -> None:
        self.deadlines[id] = deadline
        if deadline < self.next_deadline:
            self.next_deadline = deadline

    def notify(self, topic: str, notice: Notice) -> None:
        """Send a notice to the actor of `topic`, through the outbox."""
        self.decision.notices.append((topic, notice))

    def notify_parent(self, notice: Notice) -> None:
        """Send a notice to the run's parent. In a root run this does nothing."""
        if self.parent:
            self.notify(run_topic(self.parent), notice)
