import pytest
from msgspec.structs import replace

from runwire import TurnState, Usage
from runwire_cli.stress.judging.judge import STORED, Judge
from runwire_cli.stress.judging.ledger import Ledger, TurnAddress, UsageReport
from runwire_protocol.changes import LogEntry


def change(position, kind, **fields):
    return LogEntry(kind, 1.0, "r", **{"space": "s", "id": f"e-{position}", "position": position} | fields)


def ended(position, turn, state):
    return change(position, "turn_ended", turn_id=turn, turn=TurnState(turn, "a", state, 1, 1.0))


def used(position, turn, tokens):
    return change(position, "usage_added", turn_id=turn, usage=Usage(tokens, 1))


def report(turn, tokens):
    return UsageReport(TurnAddress("s", "r", turn), Usage(tokens, 1))


LOG = {
    "early": used(10, "t1", 100),
    "stop": ended(20, "t1", "stopped"),
    "late": used(30, "t1", 200),
    "unanswered": used(40, "t2", 300),
    "answer": ended(50, "t2", "completed"),
    "unseen end": ended(60, "t3", "stopped"),
    "delete": change(70, "run_deleted"),
    "last": used(80, "t3", 400),
    "elsewhere": change(5, "run_created", space="other"),
}
ACKNOWLEDGED = [report("t1", 100), report("t1", 200), report("t3", 400)]
UNANSWERED = [report("t2", 300), report("t2", 500)]
SEEN = [("t1", "running"), ("t1", "stopped"), ("t2", "completed"), ("t3", "running")]


def audited(sightings):
    """The ledger and its violations, once consumers have had these (time, change)s."""
    violations = []
    ledger = Ledger(Judge(lambda *violation: violations.append(violation)))
    for at_us, entry in sightings:
        ledger.record(entry, at_us)
    ledger.tried.update(ACKNOWLEDGED + UNANSWERED)
    ledger.acknowledged.update(ACKNOWLEDGED)
    for turn, state in SEEN:
        ledger.note_turn("a user", TurnAddress("s", "r", turn), state)
    ledger.audit()
    return ledger, violations


@pytest.mark.parametrize("arrival", [list, reversed])
def test_repeats_and_unanswered_reports_are_no_fault_in_whatever_order_the_pipes_are_read(arrival):
    ledger, violations = audited(arrival(list(enumerate([*LOG.values(), LOG["late"], LOG["early"]]))))
    assert violations == []
    assert ledger.figures() == {
        "changes": 9,
        "repeats skipped": 2,
        "turns ended": 3,
        "turns seen by a user or viewer": 3,
        "reports acknowledged": 3,
        "reports not acknowledged": 2,
        "reports not acknowledged, but billed": 1,
        "reports billed after a delete": 1,
        "reports billed after the turn ended as stopped": 1,
        "reports billed during the turn": 2,
        "tokens acknowledged": 703,
        "tokens billed": 1004,
    }


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"last": None}, "billed 0 times, but tried 1 and acknowledged 1"),
        ({"more": used(90, "t1", 100)}, "billed 2 times, but tried 1 and acknowledged 1"),
        ({"more": used(90, "t2", 300)}, "billed 2 times, but tried 1 and acknowledged 0"),
        ({"more": used(90, "t1", 999)}, "billed 1 times, but tried 0"),
        ({"more": replace(used(90, "t2", 500), space="other")}, "billed 1 times, but tried 0"),
        ({"more": replace(LOG["early"], author="someone")}, "other content"),
        ({"more": change(90, "run_created", id="e-10")}, "other content"),
        ({"more": replace(LOG["delete"], id="another", position=80)}, "80 first came after 80"),
        ({"more": change(15, "run_updated")}, "15 first came after 80"),
        ({"more": change(90, "gap")}, "has a gap"),
        ({"stop": None}, "as stopped and the log has None"),
        ({"unseen end": None}, "as running and the log has None"),
        ({"stop": ended(20, "t1", "failed")}, "as stopped and the log has"),
        ({"more": ended(90, "t1", "stopped")}, "ends more than once"),
        ({"stop": ended(20, "t2", "completed"), "answer": ended(50, "t1", "stopped")}, "another order"),
    ],
)
def test_each_fault_in_the_log_is_one_violation(damage, words):
    _, violations = audited(enumerate(filter(None, (LOG | damage).values())))
    [(promise, description)] = violations
    assert promise == STORED
    assert words in description
