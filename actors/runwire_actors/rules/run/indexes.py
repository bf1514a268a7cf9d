"""Indexes of a run's records, so that no rule scans a table to find a few of them."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from runwire_actors.records.types import (
    CallRecord,
    ChildRecord,
    KeyRecord,
    PendingRecord,
    QuestionRecord,
    Record,
    RoundRecord,
    TurnRecord,
)

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Group(Generic[R]):
    """The records for which `key` gives the same value. Where it gives a false one, a record is left out."""

    key: Callable[[R], Hashable]


ANSWERING_TURNS = Group[TurnRecord](lambda turn: turn.live and not turn.silent)
SILENT_TURNS = Group[TurnRecord](lambda turn: turn.silent)
ROUNDS_OF_TURN = Group[RoundRecord](lambda round: round.turn)
CALLS_OF_TURN = Group[CallRecord](lambda call: call.turn)
LIVE_CALLS_OF_ROUND = Group[CallRecord](lambda call: call.live and call.round)
SENT_ENTRIES = Group[PendingRecord](lambda entry: entry.kind in ("user", "context"))
WAKING_ENTRIES = Group[PendingRecord](lambda entry: entry.prompt is not None)
STEERING_ENTRIES = Group[PendingRecord](lambda entry: entry.steer)
QUESTIONS_OF_JOB = Group[QuestionRecord](lambda asking: asking.job)
AWAITED_BY_JOB = Group[ChildRecord](lambda child: child.awaited and child.job)
AWAITED_BY_TURN = Group[ChildRecord](lambda child: child.awaited and child.turn)
AWAITED_BY_CALL = Group[ChildRecord](lambda child: child.awaited and child.call)
KEYS_OF_JOB = Group[KeyRecord](lambda key: key.job)

_GROUPS: dict[type, tuple[Group[Any], ...]] = {
    TurnRecord: (ANSWERING_TURNS, SILENT_TURNS),
    RoundRecord: (ROUNDS_OF_TURN,),
    CallRecord: (CALLS_OF_TURN, LIVE_CALLS_OF_ROUND),
    PendingRecord: (SENT_ENTRIES, WAKING_ENTRIES, STEERING_ENTRIES),
    QuestionRecord: (QUESTIONS_OF_JOB,),
    ChildRecord: (AWAITED_BY_JOB, AWAITED_BY_TURN, AWAITED_BY_CALL),
    KeyRecord: (KEYS_OF_JOB,),
}

_Place = tuple[Group[Any], Hashable]


class Groups:
    """A record is filed when it is saved. So a rule changes what a key depends on first, and then saves."""

    def __init__(self) -> None:
        self._members: dict[_Place, dict[int, Any]] = {}
        self._places: dict[int, list[_Place]] = {}

    def find(self, group: Group[R], key: Hashable = True) -> Collection[R]:
        """The members, in the order in which they joined. Copy them before you change any."""
        members = self._members.get((group, key))
        return members.values() if members else ()

    def file(self, record: Record) -> None:
        places = [(group, key) for group in _GROUPS.get(type(record), ()) if (key := group.key(record))]
        self.remove(record, but=places)
        for place in places:
            self._members.setdefault(place, {})[record.n] = record
        if places:
            self._places[record.n] = places

    def remove(self, record: Record, but: Collection[_Place] = ()) -> None:
        for place in self._places.pop(record.n, ()):
            if place not in but:
                del self._members[place][record.n]
                if not self._members[place]:
                    del self._members[place]
