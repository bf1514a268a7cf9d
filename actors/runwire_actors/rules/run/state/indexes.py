"""Indexes of a run's records in memory, so that no rule scans a whole table to find a few records."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from runwire_actors.records.types import (
    CallRecord,
    ChildRecord,
    DraftRecord,
    EffectKeyRecord,
    LiveData,
    PendingRecord,
    QuestionRecord,
    Record,
    RoundRecord,
    TurnRecord,
)

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class RecordIndex(Generic[R]):
    """One way to look records up: by what `value_of` gives for them. A false value leaves a record out."""

    value_of: Callable[[R], Hashable]


ANSWERING_TURNS = RecordIndex[TurnRecord](lambda turn: turn.live and not turn.silent)
SILENT_TURNS = RecordIndex[TurnRecord](lambda turn: turn.silent)
LIVE_DATA_OF_TURN = RecordIndex[LiveData](lambda data: data.turn)
DRAFTS_OF_TURN = RecordIndex[DraftRecord](lambda draft: draft.stretch.turn_id)
DRAFTS_OF_CALL = RecordIndex[DraftRecord](lambda draft: (draft.stretch.turn_id, draft.stretch.provider_id))
ROUNDS_OF_TURN = RecordIndex[RoundRecord](lambda round: round.turn)
CALLS_OF_TURN = RecordIndex[CallRecord](lambda call: call.turn)
LIVE_CALLS_OF_ROUND = RecordIndex[CallRecord](lambda call: call.live and call.round)
SENT_ENTRIES = RecordIndex[PendingRecord](lambda entry: entry.kind in ("user", "context"))
ENTRIES_TO_ANSWER = RecordIndex[PendingRecord](lambda entry: entry.prompt is not None)
STEERING_ENTRIES = RecordIndex[PendingRecord](lambda entry: entry.steer)
QUESTIONS_OF_JOB = RecordIndex[QuestionRecord](lambda question: question.job)
CHILDREN_AWAITED_BY_JOB = RecordIndex[ChildRecord](lambda child: child.awaited and child.job)
CHILDREN_AWAITED_BY_TURN = RecordIndex[ChildRecord](lambda child: child.awaited and child.turn)
CHILDREN_AWAITED_BY_CALL = RecordIndex[ChildRecord](lambda child: child.awaited and child.call)
EFFECT_KEYS_OF_JOB = RecordIndex[EffectKeyRecord](lambda effect_key: effect_key.job)

_INDEXES_OF_TYPE: dict[type, tuple[RecordIndex[Any], ...]] = {
    TurnRecord: (ANSWERING_TURNS, SILENT_TURNS),
    LiveData: (LIVE_DATA_OF_TURN,),
    DraftRecord: (DRAFTS_OF_TURN, DRAFTS_OF_CALL),
    RoundRecord: (ROUNDS_OF_TURN,),
    CallRecord: (CALLS_OF_TURN, LIVE_CALLS_OF_ROUND),
    PendingRecord: (SENT_ENTRIES, ENTRIES_TO_ANSWER, STEERING_ENTRIES),
    QuestionRecord: (QUESTIONS_OF_JOB,),
    ChildRecord: (CHILDREN_AWAITED_BY_JOB, CHILDREN_AWAITED_BY_TURN, CHILDREN_AWAITED_BY_CALL),
    EffectKeyRecord: (EFFECT_KEYS_OF_JOB,),
}

_Bucket = tuple[RecordIndex[Any], Hashable]
"""An index and one value in it, under which some records are found."""


class Indexes:
    """The contents of all the indexes for one run.

    A record is indexed when it is saved. So a rule changes an indexed field first, and then saves the record.
    """

    def __init__(self) -> None:
        self._records_in: dict[_Bucket, dict[int, Any]] = {}
        self._buckets_of: dict[int, list[_Bucket]] = {}

    def find(self, index: RecordIndex[R], value: Hashable = True) -> Collection[R]:
        """The records that have `value` in `index`, in the order in which they got it.

        The collection is live, so copy it before saving or dropping any of its records.
        """
        records = self._records_in.get((index, value))
        return records.values() if records else ()

    def update(self, record: Record) -> None:
        """Index a new or changed record by its present fields."""
        buckets = []
        for index in _INDEXES_OF_TYPE.get(type(record), ()):
            if value := index.value_of(record):
                buckets.append((index, value))
        if not buckets and record.number not in self._buckets_of:
            return
        self.remove(record, keep=buckets)
        for bucket in buckets:
            self._records_in.setdefault(bucket, {})[record.number] = record
        if buckets:
            self._buckets_of[record.number] = buckets

    def remove(self, record: Record, keep: Collection[_Bucket] = ()) -> None:
        """Take a record out of the indexes. In the buckets to `keep` it stays, at its position."""
        for bucket in self._buckets_of.pop(record.number, ()):
            if bucket not in keep:
                del self._records_in[bucket][record.number]
                if not self._records_in[bucket]:
                    del self._records_in[bucket]
