"""Checks the change log against what agents, users and viewers know without it.

The evidence comes from several processes, each through its own pipe, so it arrives in no particular order.
What depends on the order, or on something being absent, is therefore checked only in `audit`, at the end.
"""

import sys
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from runwire import Usage
from runwire_cli.stress.judging.judge import ENDED, STORED, Judge
from runwire_protocol.changes import LogEntry


class TurnAddress(NamedTuple):
    """Names one turn among those of all spaces."""

    space: str
    run: str
    turn: str


class UsageReport(NamedTuple):
    """One call of `add_usage`. Its counts are random, which tells it from the turn's other reports."""

    turn: TurnAddress
    usage: Usage


class _Sighting(NamedTuple):
    """When a consumer had a change, and what is kept of it to compare with its repeats."""

    at_us: int
    space: str
    position: int
    content_hash: int


class _LoggedEnding(NamedTuple):
    position: int
    state: str | None


class Ledger:
    """The books of a consumer that skips repeated ids, beside the evidence of what they must hold."""

    def __init__(self, judge: Judge) -> None:
        self.tried: Counter[UsageReport] = Counter()
        """The reports that agents have begun. Each may be billed."""
        self.acknowledged: Counter[UsageReport] = Counter()
        """The reports whose `add_usage` has returned. Each must be billed."""
        self.deleted: dict[tuple[str, str], int] = {}
        """The position of each `run_deleted`, by its space and run."""
        self._judge = judge
        self._first_sightings: dict[str, _Sighting] = {}
        self._repeats = 0
        self._billed: list[tuple[UsageReport, int]] = []
        """Each `usage_added`, with its position."""
        self._endings: defaultdict[TurnAddress, list[_LoggedEnding]] = defaultdict(list)
        self._seen: defaultdict[tuple[str, str, str], dict[TurnAddress, str]] = defaultdict(dict)
        """For each witness, space and run: the last state in which it saw each turn, the latest last."""

    def note_turn(self, witness: str, turn: TurnAddress, state: str) -> None:
        """Note that a user or a viewer saw a turn in this state."""
        seen = self._seen[witness, turn.space, turn.run]
        if seen.get(turn) not in ENDED:
            seen.pop(turn, None)
            seen[turn] = state

    def record(self, change: LogEntry, at_us: int) -> bool:
        """Book a change that a consumer had at `at_us`, unless its id is known. Return whether it was new."""
        sighting = _Sighting(at_us, sys.intern(change.space), change.position, hash(change))
        if first := self._first_sightings.get(change.id):
            self._repeats += 1
            is_same = first.content_hash == sighting.content_hash
            self._judge.require(
                is_same, STORED, "an earlier change, with other content, had the id of", change
            )
            self._first_sightings[change.id] = min(first, sighting)
            return False
        self._first_sightings[change.id] = sighting
        self._judge.require(change.kind != "gap", STORED, "the change log has a gap in", change.space)
        turn = TurnAddress(sighting.space, change.run_id or "", change.turn_id or "")
        match change.kind:
            case "usage_added":
                self._billed.append((UsageReport(turn, change.usage or Usage()), change.position))
            case "turn_ended":
                state = change.turn.state if change.turn else None
                self._endings[turn].append(_LoggedEnding(change.position, state))
            case "run_deleted":
                self.deleted[turn.space, turn.run] = change.position
        return True

    def audit(self) -> None:
        """Check the books. Call it when every run is deleted, and every change has been recorded."""
        self._check_bills()
        self._check_order_in_spaces()
        for turn, endings in self._endings.items():
            self._judge.require(len(endings) == 1, STORED, turn, "ends more than once in the log:", endings)
        for (witness, _, _), seen in self._seen.items():
            self._check_endings(witness, seen)

    def _check_bills(self) -> None:
        billed = Counter(report for report, _ in self._billed)
        for report in self.acknowledged | billed:
            acknowledged, times, tried = self.acknowledged[report], billed[report], self.tried[report]
            words = f"was billed {times} times, but tried {tried} and acknowledged {acknowledged}"
            self._judge.require(acknowledged <= times <= tried, STORED, report, words)

    def _check_order_in_spaces(self) -> None:
        latest: dict[str, int] = {}
        for _, space, position, _ in sorted(self._first_sightings.values()):
            before = latest.get(space, -1)
            self._judge.require(before < position, STORED, "in", space, position, "first came after", before)
            latest[space] = position

    def _check_endings(self, witness: str, seen: dict[TurnAddress, str]) -> None:
        """Check that each turn which a witness saw in one run has ended in the log, as and when it saw."""
        positions = []
        for turn, state in seen.items():
            endings = self._endings.get(turn)
            agrees = endings and (state not in ENDED or state == endings[0].state)
            self._judge.require(agrees, STORED, witness, "saw", turn, "as", state, "and the log has", endings)
            if endings and state in ENDED:
                positions.append(endings[0].position)
        in_order = all(earlier < later for earlier, later in pairwise(positions))
        self._judge.require(in_order, STORED, witness, "saw turns end in another order than the log:", seen)

    def figures(self) -> dict[str, int]:
        """Sum up the books for the report."""
        billed = Counter(report for report, _ in self._billed)
        unacknowledged = self.tried - self.acknowledged
        occasions = Counter(self._occasion(report.turn, position) for report, position in self._billed)
        return {
            "changes": len(self._first_sightings),
            "repeats skipped": self._repeats,
            "turns ended": len(self._endings),
            "turns seen by a user or viewer": len({turn for seen in self._seen.values() for turn in seen}),
            "reports acknowledged": self.acknowledged.total(),
            "reports not acknowledged": unacknowledged.total(),
            "reports not acknowledged, but billed": (unacknowledged & billed).total(),
            **{f"reports billed {occasion}": times for occasion, times in sorted(occasions.items())},
            "tokens acknowledged": _tokens(self.acknowledged),
            "tokens billed": _tokens(billed),
        }

    def _occasion(self, turn: TurnAddress, position: int) -> str:
        """Say when a turn's report at this position came."""
        if self.deleted.get((turn.space, turn.run), position) < position:
            return "after a delete"
        earlier = [ending.state for ending in self._endings.get(turn, ()) if ending.position < position]
        return f"after the turn ended as {earlier[0]}" if earlier else "during the turn"


def _tokens(reports: Counter[UsageReport]) -> int:
    return sum(usage.input_tokens + usage.output_tokens for _, usage in reports.elements())
