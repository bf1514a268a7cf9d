"""The stored change log, held against the steps in each commit and the usage that agents have reported.

A step can be committed and never published, so broadcasts do not show them all. A *witness* record therefore
goes into the journal beside each step of a run. The disk hands it over here, and does not store it.
"""

import re
from collections import Counter, defaultdict

from msgspec import msgpack

import runwire
from runwire_actors.records import keys
from runwire_actors.records.changes import ConsumerCursor, entries_in
from runwire_actors.records.store import Put
from tests.simulation.checker import ENDED

WITH_ITS_CAUSE = "An entry is stored with its cause"
NO_TEXT = "The change log holds no text"

WITNESS = "witness"
TEXT = re.compile(rb"\d[#:]\d+ |(?:user|changed|note)-\d+ |on purpose|summary of")
ONE_FOR_EACH_EVENT = ("run_created", "run_deleted", "turn_ended", "question_opened", "question_closed")


class Ledger:
    def __init__(self, checker):
        self._checker, self._require = checker, checker.require
        self.entries = defaultdict(list)
        """By space, every entry that was ever stored."""
        self.by_id = {}
        self.cursors = {}
        """By space and consumer's name, the last cursor that was stored."""
        self.overdue = defaultdict(set)
        """By space and consumer's name, the positions that expired before it had acknowledged them."""
        self.names = {}
        self._steps = []
        self._happened, self._placed = set(), set()

    def witnessing(self, record):
        """Wrap `TopicActor.record`."""

        def witness(actor, decision):
            if actor.topic.startswith("run/") and decision.changes:
                key = actor.run.head.run_key if actor.run.exists else None
                actor.ports.journal.write(actor.space, [Put(WITNESS, str(len(self._steps)), b"")])
                self._steps.append((actor.run.id, key, decision))
            record(actor, decision)

        return witness

    def committed(self, erases, puts):
        steps, logged, placed = [], [], set()
        for space, owner, _, last in erases:
            if owner == keys.CHANGES:
                self._note_expired(space, int(last))
        for space, owner, key, value, _ in puts:
            if owner == WITNESS:
                steps.append(int(key))
            elif owner == keys.CHANGES:
                self._require(not TEXT.search(value), NO_TEXT, value)
                logged += entries_in(space, key, value)
            elif owner == keys.CONSUMERS:
                self.names[msgpack.decode(value)] = key
            elif owner == keys.CURSORS:
                self.cursors[space, self.names[key]] = msgpack.decode(value, type=ConsumerCursor)
            elif key.startswith("index/"):
                placed.add((owner[4:], key[6:]))
        for entry in logged:
            self._add(entry)
        if steps or logged:
            self._compare([self._steps[number] for number in sorted(steps)], logged)
        self._placed |= placed

    def _note_expired(self, space, last):
        for name in self.names.values():
            if self.cursors.get((space, name), ConsumerCursor()).acked < last:
                self.overdue[space, name].add(last)

    def _add(self, entry):
        earlier = self.entries[entry.space]
        is_new = entry.id not in self.by_id and (not earlier or earlier[-1].position < entry.position)
        self._require(is_new, WITH_ITS_CAUSE, entry, "is out of order")
        self._require(not (entry.turn and entry.turn.error), NO_TEXT, entry)
        earlier.append(entry)
        self.by_id[entry.id] = entry
        self._checker.seen[f"logged {entry.kind}"] += 1
        if entry.kind == "usage_added":
            self._checker.usage_logged(entry)

    def _is_first(self, *fact):
        is_first = fact not in self._happened
        self._happened.add(fact)
        return is_first

    def _compare(self, steps, logged):
        caused = [fact for step in steps for fact in self._facts_of(*step)]
        told = [
            (e.kind, e.run_id, e.question_id or e.turn_id) for e in logged if e.kind in ONE_FOR_EACH_EVENT
        ]
        self._require(Counter(caused) == Counter(told), WITH_ITS_CAUSE, "a commit has", told, "for", caused)
        self._compare_messages(steps, logged)

    def _facts_of(self, run, key, decision):
        if key and self._is_first("run", run, key):
            yield "run_created", run, None
        for _, line, fields in decision.logs:  # a silent turn has no events
            if line == "turn_ended" and self._is_first("turn", fields["turn"]):
                yield "turn_ended", run, fields["turn"]
        for event in decision.events:
            match event:
                case runwire.RunDeleted():
                    yield "run_deleted", run, None
                case runwire.TurnChanged(turn) if turn.state in ENDED and self._is_first("turn", turn.id):
                    yield "turn_ended", run, turn.id
                case runwire.QuestionOpened(question) if question.run_id == run:
                    yield "question_opened", run, question.id
                case runwire.QuestionClosed(id) if id.rpartition("~")[0] == run:
                    yield "question_closed", run, id

    def _compare_messages(self, steps, logged):
        """A message that is shown again needs no entry. A fork or an import has one entry for them all."""
        told = [(e.run_id, e.message_id) for e in logged if e.kind == "message_added"]
        in_bulk = {e.run_id for e in logged if e.kind == "transcript_changed" and not e.message_id}
        in_bulk |= {e.run_id for e in logged if e.kind == "run_created" and "fork" in e.run_id}
        may, must = set(), set()
        for run, _, decision in steps:
            for event in decision.events:
                if type(event) is runwire.MessageEnded:
                    must.add((run, event.message_id))
                elif type(event) is runwire.MessageAdded and event.message.status != "streaming":
                    (may if run in in_bulk else must).update({(run, event.message.id)} - self._placed)
        agrees = must <= {*told} <= must | may and len(told) == len({*told})
        self._require(agrees, WITH_ITS_CAUSE, "a commit has the messages", told, "for", must)
