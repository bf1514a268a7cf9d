"""A run's state, and the few ways in which a rule may change it."""

import math
from typing import Any, TypeVar

from runwire_actors.records.notices import Notice
from runwire_actors.records.store import DELETED, ERASING, SMALL_BYTES, Erase, Put
from runwire_actors.records.types import (
    CallRecord,
    ChildRecord,
    EarlierAnswers,
    Exchange,
    Facts,
    JobRecord,
    KeyRecord,
    LatestText,
    PendingRecord,
    QuestionRecord,
    Record,
    RoundRecord,
    RunHead,
    TurnRecord,
)
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run.buffer import Buffer
from runwire_actors.rules.run.indexes import ANSWERING_TURNS, SILENT_TURNS, Groups
from runwire_actors.rules.run.window import Window
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import AnyEvent, TextAppended
from runwire_protocol.ids import parent_of
from runwire_protocol.limits import Limits
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.state import Position, RunInfo, RunState
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack

R = TypeVar("R", bound=Record)


class LoadedRun:
    """`replica` is what views see, and changes only by `emit`. The tables are the run's own books."""

    head: RunHead

    def __init__(self, space: str, id: str, epoch: str, limits: Limits) -> None:
        self.space, self.id, self.epoch, self.limits = space, id, epoch, limits
        self.topic = run_topic(id)
        self.parent = parent_of(id)
        self.now = Now(0, 0)
        self.out = Decision()
        self.touched: dict[int, tuple[Record, bool]] = {}
        """The records that this decision changed, and whether each still exists."""
        self.refused_writes = 0
        self.removals = 0
        """How often finished messages have gone. A read beside the actor starts again if this changes."""
        self._minted = 0
        self.clear()

    def clear(self) -> None:
        self.exists = False
        self.removals += 1
        self.replica = RunReplica(RunState(self.id, Position(self.epoch, 0), "idle", 0))
        self.window = Window(self.limits)
        self.turns: dict[str, TurnRecord] = {}
        self.rounds: dict[str, RoundRecord] = {}
        self.calls: dict[str, CallRecord] = {}
        self.entries: dict[str, PendingRecord] = {}
        self.questions: dict[str, QuestionRecord] = {}
        self.children: dict[str, ChildRecord] = {}
        self.keys: dict[str, KeyRecord] = {}
        self.said: dict[str, LatestText] = {}
        self.earlier_answers: dict[str, EarlierAnswers] = {}
        self._exchanges: dict[str, Exchange] = {}
        self._tables: dict[type, dict[str, Any]] = {
            TurnRecord: self.turns,
            RoundRecord: self.rounds,
            CallRecord: self.calls,
            PendingRecord: self.entries,
            QuestionRecord: self.questions,
            ChildRecord: self.children,
            KeyRecord: self.keys,
            LatestText: self.said,
            EarlierAnswers: self.earlier_answers,
            Exchange: self._exchanges,
        }
        self._groups = Groups()
        self.find = self._groups.find
        self._numbered = 0
        self.buffers: dict[str, Buffer] = {}
        self.unheard: dict[str, float] = {}
        """When each turn began that has given no output yet, if that was since the run woke."""
        self.unshown_questions: dict[str, QuestionRecord] = {}
        self.finished_children: dict[str, ChildRecord] = {}
        self.named_children: dict[str, ChildRecord] = {}
        """The latest child with each name, in lower case."""
        self.asking: dict[str, set[str]] = {}
        """For each job, its questions and its children that wait for a person."""
        self.paused: set[str] = set()
        """The calls whose timeout stands still."""
        self.deadlines: dict[str, float] = {}
        self.due = math.inf
        """No deadline is earlier than this."""
        self.stored_head = b""

    def info(self, facts: Facts) -> RunInfo:
        root = facts.above[0] if facts.above else self.head
        return RunInfo(self.space, self.id, self.head.key, root.metadata)

    @property
    def exchange(self) -> Exchange | None:
        return self._exchanges.get("exchange")

    @property
    def busy(self) -> bool:
        return bool(self.find(ANSWERING_TURNS))

    @property
    def on_task(self) -> bool:
        """Whether this is a child whose exchange is its parent's, not a person's."""
        return self.exchange is not None and (self.head.owes_answer or self.exchange.prompts[0].for_parent)

    @property
    def unfinished(self) -> bool:
        waits = self._exchanges or self.questions or self.replica.live_below
        return bool(waits or self.busy or self.find(SILENT_TURNS))

    def job(self, id: str) -> TurnRecord | CallRecord | None:
        return self.turns.get(id) or self.calls.get(id)

    def turn_of(self, job: JobRecord) -> TurnRecord:
        return self.turns[job.turn if isinstance(job, CallRecord) else job.id]

    def mint(self, letter: str) -> str:
        """A new id. The epoch is random and new at each waking, so none is ever used again."""
        self._minted += 1
        return f"{letter}{self._minted}~{self.epoch}"

    def emit(self, event: AnyEvent) -> None:
        self.replica.apply(event)
        if type(event) is not TextAppended:
            self.window.weigh(event, self.replica)
        self.out.events.append(event)

    def save(self, record: R) -> R:
        """Add a record, or note that it has changed."""
        record.n = record.n or self._numbered + 1
        self._numbered = max(self._numbered, record.n)
        self._tables[type(record)][record.id] = record
        self._groups.file(record)
        self.touched[record.n] = record, True
        return record

    def drop(self, record: Record) -> None:
        del self._tables[type(record)][record.id]
        self._groups.remove(record)
        self.touched[record.n] = record, False

    def put(self, key: str, value: Any) -> None:
        self.out.changes.append(Put(self.topic, key, pack(value)))

    def erase(self, first: str, last: str | None = None) -> None:
        self.out.changes.append(Erase(self.topic, first, last or first))

    def erase_under(self, prefix: str) -> None:
        self.out.changes.append(Erase.under(self.topic, prefix))

    def mark_erasing(self, marked: bool = True) -> None:
        """Keep the record by which the eraser knows that this run has more to erase."""
        self.out.erasing = marked
        mark = Put(ERASING, self.id, b"" if self.exists else DELETED)
        self.out.changes.append(mark if marked else Erase.one(ERASING, self.id))

    def check_size(self, what: str, size: int) -> None:
        """Refuse a value that is over `max_message_bytes`, or that the store has no room for."""
        self.limits.check_size(what, size)
        if size > max(self.now.free_bytes, SMALL_BYTES):
            raise RunwireError(
                "store_unavailable", f"{what} is {size:,} bytes, and the broker's store has no room for that."
            )

    def notify(self, topic: str, notice: Notice) -> None:
        self.out.notices.append((topic, notice))

    def notify_parent(self, notice: Notice) -> None:
        if self.parent:
            self.notify(run_topic(self.parent), notice)
