"""The rules of one consumer: who gets a space's entries, from where, and what is stored of that."""

from copy import copy

import pytest

from runwire_actors.records.changes import ConsumerCursor
from runwire_actors.services.change_log.consumer import Consumer, LogRead
from runwire_protocol.admin_commands import ReadChanges
from runwire_protocol.changes import LogEntry


class Log:
    """One space's log and stored cursor, with a consumer of them."""

    def __init__(self):
        self.entries, self.cursor, self.last = [], None, 0
        self.consumer = Consumer("billing", lambda _, cursor: setattr(self, "cursor", copy(cursor)))

    def add(self, *kinds):
        for kind in kinds:
            self.last += 1
            self.entries.append(LogEntry(kind, 0, position=self.last))
            self.consumer.note_stored("s", self.last, self.last)

    def expire(self, position):
        self.entries = [entry for entry in self.entries if entry.position > position]
        self.consumer.note_expired("s", position)

    def scan(self, limit=None):
        backlog = self.consumer.backlogs["s"]
        return LogRead(
            "s", backlog.sent, backlog.last, [e for e in self.entries if e.position > backlog.sent][:limit]
        )

    def read(self, reader, *, after="mark", limit=None, **options):
        request = ReadChanges("id", reader, **options)
        self.consumer.renew(reader, after, "mark", 10)
        is_due = any(self.consumer.due_to(request))
        return self.consumer.give(request, self.scan(limit)) if is_due else []

    def positions(self, reader, **options):
        return [entry.position for entry in self.read(reader, **options)]

    def ack(self, reader, position):
        self.consumer.ack(reader, "s", position)


@pytest.fixture
def log():
    log = Log()
    log.add("run_created", "turn_ended", "run_updated")
    return log


def test_a_space_is_its_holder_s_until_all_that_it_was_given_is_acknowledged(log):
    assert log.positions("a") == [1, 2, 3]
    log.add("run_updated")
    log.ack("a", 2)
    assert (log.positions("b"), log.cursor) == ([], ConsumerCursor(2, holder="a"))
    log.ack("a", 3)
    assert log.cursor == ConsumerCursor(3)
    assert log.positions("b") == [4]
    log.ack("b", 4)
    assert not log.consumer.backlogs


def test_a_read_that_another_reader_has_overtaken_gives_nothing(log):
    slow = log.scan()
    log.read("a", limit=1)
    log.ack("a", 1)
    log.consumer.renew("b", "", "mark", 10)
    assert not log.consumer.give(ReadChanges("id", "b"), slow)


def test_what_a_lost_reader_has_not_acknowledged_goes_to_the_next(log):
    log.read("a")
    log.ack("a", 1)
    log.consumer.drop_readers(["a", "unknown"])
    assert log.cursor == ConsumerCursor(1)
    assert log.positions("b") == [2, 3]


def test_each_request_renews_the_lease_and_says_whether_the_last_reply_arrived(log):
    assert not log.consumer.renew("a", "", "first", 10)
    assert log.consumer.renew("a", "first", "second", 20)
    assert not log.consumer.renew("a", "first", "third", 30)
    assert log.consumer.readers["a"].expires_at == 30


def test_a_reader_that_has_missed_a_reply_starts_over_from_its_cursor(log):
    log.read("a")
    log.ack("a", 1)
    assert log.positions("a") == []
    assert log.positions("a", after="an older mark") == [2, 3]


def test_a_paced_reader_gets_no_more_of_a_space_until_it_has_acknowledged(log):
    assert log.positions("a", paced=True, limit=2) == [1, 2]
    log.ack("a", 1)
    assert log.positions("a", paced=True) == []
    log.ack("a", 2)
    assert log.positions("a", paced=True) == [3]


def test_the_cursor_passes_over_unwanted_kinds_but_never_over_a_wanted_entry(log):
    assert log.positions("a", kinds=("turn_ended",)) == [2]
    log.add("run_updated")
    assert (log.positions("a", kinds=("turn_ended",)), log.cursor.acked) == ([], 0)
    log.ack("a", 2)
    assert log.cursor == ConsumerCursor(4)


def test_a_space_with_only_unwanted_kinds_is_passed_over_to_its_end(log):
    assert log.positions("a", kinds=("usage_added",)) == []
    assert (log.cursor, log.consumer.backlogs) == (ConsumerCursor(3), {})


def test_a_gap_comes_first_whatever_the_kinds_and_only_for_what_was_not_acknowledged(log):
    log.read("a", limit=1)
    log.ack("a", 1)
    log.expire(1)
    assert not log.cursor.missed
    log.expire(2)
    given = log.read("a", kinds=("run_updated",))
    assert [(entry.kind, entry.position) for entry in given] == [("gap", 2), ("run_updated", 3)]


def test_no_cursor_stays_once_a_space_s_last_gap_is_acknowledged(log):
    log.expire(3)
    assert log.positions("a") == [3]
    log.ack("a", 3)
    assert log.cursor is None


@pytest.mark.parametrize("position", [0, 1, 4], ids=["older", "repeated", "beyond the log"])
def test_a_stale_acknowledgement_changes_nothing(log, position):
    log.read("a")
    log.ack("a", 1)
    log.ack("a", position)
    assert log.cursor == ConsumerCursor(1, holder="a")


def test_after_a_restart_a_space_is_still_its_holder_s_and_starts_over(log):
    log.consumer.resume("s", ConsumerCursor(1, holder="a"), 2, 3)
    assert log.positions("b") == []
    assert log.positions("a") == [2, 3]


def test_a_gap_that_comes_again_is_the_same(log):
    log.expire(3)
    assert log.read("a") == log.read("a", after="an older mark") != []


def test_a_reader_that_starts_over_keeps_its_space_through_all_that_it_may_have_in_hand(log):
    log.read("a")
    assert log.positions("a", after="an older mark", limit=1, paced=True) == [1]
    log.ack("a", 1)
    assert log.positions("b") == []
    assert log.positions("a", paced=True) == [2, 3]


def test_a_late_acknowledgement_does_not_take_a_space_from_its_next_holder(log):
    log.read("a")
    log.consumer.drop_readers(["a"])
    assert log.positions("b") == [1, 2, 3]
    log.add("run_updated")
    log.ack("a", 3)
    assert log.positions("a") == []
