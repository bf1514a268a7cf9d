"""The seven promises, judged from outside: from what leaves the broker, what reaches the disk, and what
users and agents are told. It shares no logic with the rules that it checks.
"""

import re
from collections import Counter

import msgspec

import runwire
from runwire_protocol import wire
from tests.simulation.agents import Work

NO_STALE_WRITE = "1. No stale write"
CONVERGES = "2. Every view converges"
NOT_STRANDED = "3. Nothing is stranded"
LOOKS_WORKING = "4. Working looks working"
FINDS_ITS_RUN = "5. A tab finds its run"
STORED = "6. Acknowledged is stored"
BOUNDED = "7. Everything is bounded"
WHO_ACTS = "A turn is that of whoever caused it"
ANOTHER_RUN = "A run that is made again is another run"
PARENTS_TASK = "A child's task is its parent's"
AS_APPROVED = "What runs is what was approved"
ONE_TREE = "A run is one path through its versions"
ALL_OR_NOTHING = "A fork or an import is all or nothing"
ERASED = "What is deleted is gone for good"
BILLED = "Usage is billed exactly once"

ENDED = ("completed", "failed", "stopped", "superseded")
MARK = re.compile(r"(\d+)[#:]\d+ ")
DELTA = re.compile(r"(\d+):(\d+) ")
DURABLE = re.compile(rb"(?:w\d+:\d+|user-\d+) ")  # a letter first: a length byte can look like a digit


def may_be_edited(run):
    """Whatever the other runs acknowledged must be there at the end."""
    return not run.startswith(("solo", "council"))


class Checker:
    def __init__(self, world, limits):
        self.world, self.limits = world, limits
        self.works = []
        self.heads = {}
        """The last position published on each topic."""
        self.turns = {}
        self.approved, self.recalled = set(), set()
        self.first_marks = {}
        """The mark of each reported call that has a key, which a later attempt must give again."""
        self.writers = {}
        """Who wrote each text that a user has sent."""
        self.keys, self.usage = {}, Counter()
        """The run that each key was seen with, and how often its turns have reported usage."""
        self.unlogged_usage, self.acknowledged_usage = {}, set()
        """Reports of usage, each of which names a model of its own."""
        self.deleted_keys, self.deleted_before = frozenset(), {}
        """The keys of runs whose delete is acknowledged: now, and when each text was sent."""
        self.restored = set()
        """The turns that were live when the store was last said to have been put back."""
        self.seen = Counter()
        """How often each kind of event was published, to show what a run has covered."""
        self.remembered = set()
        """The root and author of each approval that may have been remembered."""
        self.stopped_at = {}
        """When each run's last stop came back."""
        self.maybe_deleted, self.deleted = set(), {}
        """The ids whose delete was sent. By run and id, the texts of those whose delete is acknowledged."""
        self.imports, self.selected = [], Counter()
        """The ids in each import, and how often each version was asked for."""
        self.paused, self.unpausing, self._unpaused = set(), set(), set()
        """The turns whose pause is stored, whose agent has asked to end it, and that have gone on from it."""
        self._spawners, self._steering = {}, {}
        self._assembler = wire.Assembler()
        self._states = {}
        self._created, self._removed, self._ran = set(), set(), set()
        self._promoted_rounds, self._reports = set(), set()
        self._on_disk, self._shown = set(), set()

    def require(self, holds, promise, *words):
        if not holds:
            self.world.fail(promise, *words)

    # What agents and tools are told

    @staticmethod
    def depth(run):
        return run.partition("~")[2].count("0") + 1 if "~" in run else 0

    def work_began(self, turn):
        key, id, message = turn.run_info.key, turn.id, turn._job.assignment.message
        cause = "report" if message.role == "context" else "person" if turn.text in self.writers else "task"
        parent = self.works[int(MARK.match(turn.text)[1])] if cause == "task" else None
        work = Work(
            *(len(self.works), turn.run_id, id, turn.attempt, turn.silent, parent, "background" in turn.text),
            *(turn.author, message.id, cause, self._spawners.setdefault(key, parent), self.world.now),
        )
        saver = turn.checkpoint is not None and self.works[turn.checkpoint]
        self.require(not (saver and saver.silent), NO_STALE_WRITE, id, "has a silent turn's checkpoint")
        self.seen["checkpoint read"] += bool(saver)
        self._check_who_acts(turn)
        self.require(self.keys.setdefault(key, turn.run_id) == turn.run_id, ANOTHER_RUN, key, "names two")
        self.require(key not in self.deleted_before.get(turn.text, ()), ANOTHER_RUN, key, "has come back")
        self.works.append(work)
        self.world.say("work", work.number, "is", turn.agent, "in", turn.run_id, id, "attempt", turn.attempt)
        return work

    def _check_who_acts(self, turn):
        if isinstance(turn.metadata, dict):
            causes = {turn.metadata["asked again by"]}
        elif turn.text in self.writers:
            causes = {self.writers[turn.text]}
        elif spawned := MARK.match(turn.text):
            causes = {self.works[int(spawned[1])].author}
        else:  # a child's report has woken it
            causes = {work.author for work in self.works if work.run == turn.run_id}
        is_theirs = turn.author in causes and turn.claims == {"user": turn.author}
        self.require(is_theirs, WHO_ACTS, repr(turn.text), "runs as", turn.author, turn.claims, "not", causes)

    def steering_returned(self, messages, work):
        self.require(
            all(self.writers[m.text] == work.author for m in messages), WHO_ACTS, "it took", messages
        )
        taken, ids = self._steering.setdefault(work.turn, {}), [message.id for message in messages]
        again = {id for id, attempt in taken.items() if attempt < work.attempt}
        if not work.has_taken_steering:
            self.require(again <= set(ids), NOT_STRANDED, work.turn, "was not given", again, "again")
            self.seen["steering given again"] += len(again)
        work.has_taken_steering = True
        for id in ids:
            taken.setdefault(id, work.attempt)

    def result_returned(self, child, text):
        for number, mark in DELTA.findall(text):
            work = self.works[int(number)]
            is_tasks = (work.run, work.cause) == (child.run_id, "task") and int(mark) >= work.narrated
            self.require(is_tasks, PARENTS_TASK, child.run_id, "gave", repr(text))

    def tool_ran(self, call, needs_approval=False):
        caller = self.works[int(MARK.match(call.arguments["mark"])[1])]
        self.require(call.claims == {"user": caller.author}, WHO_ACTS, call.id, "runs as", call.claims)
        self.require(call.id not in self._ran, NOT_STRANDED, "call", call.id, "ran twice")
        approved = (call.id, call.arguments["mark"]) in self.approved
        approved |= (call.run_id.partition("~")[0], call.author) in self.remembered
        self.require(approved or not needs_approval, AS_APPROVED, call.id, "ran with", call.arguments)
        self._ran.add(call.id)

    def screen_ran(self, call):
        self.require(call.id not in self._ran, NOT_STRANDED, "call", call.id, "ran on two screens")
        self._ran.add(call.id)

    def pausing_began(self, work, is_resumed):
        self.require(is_resumed or work.turn not in self.paused, AS_APPROVED, work.turn, "starts afresh")

    def pause_ended(self, work, is_resumed):
        self.require(work.turn not in self._unpaused, AS_APPROVED, work.turn, "goes on twice from a pause")
        self._unpaused.add(work.turn)
        self.seen["pause taken over"] += bool(is_resumed)

    def usage_reported(self, turn):
        report = f"model-{self.usage.total()}"
        self.usage[turn.run_info.key] += 1
        self.unlogged_usage[report] = turn.run_id, turn.id, turn.agent, turn.author, runwire.Usage(1, 2)
        return report

    def usage_logged(self, entry):
        told = entry.run_id, entry.turn_id, entry.agent, entry.author, entry.usage
        self.require(self.unlogged_usage.pop(entry.model, None) == told, BILLED, entry, "was not reported")

    def usage_acknowledged(self, report, turn):
        self.require(report not in self.unlogged_usage, BILLED, report, "is acknowledged and not in the log")
        self.acknowledged_usage.add(report)
        self.seen["usage after a delete"] += turn.run_info.key in self.deleted_keys

    def round_returned(self, calls, results):
        names = [result.name for result in results]
        self.require(names == [call.name for call in calls], NOT_STRANDED, "a round gave", results)

    def question_returned(self, answer):
        self.require(answer in ("yes", "no"), NO_STALE_WRITE, "a question gave", answer)

    def memory_returned(self, history, checkpoint):
        """Whoever saved a whole history's summary, or else the checkpoint, answered a message in it."""
        summary = re.fullmatch(r"summary of (\d+)", history[0].text)
        saver = int(summary[1]) if summary else checkpoint
        self.seen["summary read"] += bool(summary)
        if saver is not None:
            is_on_path = self.works[saver].message in [message.id for message in history]
            self.require(is_on_path, ONE_TREE, "what work", saver, "saved is given with", history)

    def history_returned(self, history):
        owed = []
        self.require(len({m.id for m in history}) == len(history), CONVERGES, "history repeats:", history)
        for message in history:
            results = [part.call_id for part in message.parts if part.type == "tool_result"]
            self.require(results == owed[:1], NOT_STRANDED, "history has", message, "where it owes", owed)
            owed = owed[1:] + [part.id for part in message.parts if part.type == "tool_call"]
        self.require(not owed, NOT_STRANDED, "history ends without results for", owed)

    # What users are told

    def replaced_by(self, run, *, everything):
        """The work that a send, or a stop, replaces if it takes effect. Ask before sending it."""

        def reached(work):
            if work.run == run:
                return True
            if everything:
                return work.run.startswith(f"{run}~")
            return work.parent and not work.background and reached(work.parent)

        return [work for work in self.works if not work.silent and reached(work)]

    def acknowledged(self, text=None, replaced=()):
        for work in replaced:
            work.fenced = True
        if text:
            self._shown.add(text.encode())

    def check_transcript(self, run, messages, deleted):
        """A run's whole history, which was asked for after the messages `deleted` were deleted."""
        ids = {message.id for message in messages}
        self.require(len(ids) == len(messages), CONVERGES, run, "has a message twice")
        self.require(not ids & deleted, ERASED, ids & deleted, "came back in", run)
        for imported in self.imports:
            is_whole = ids.isdisjoint(imported) or {*imported} <= ids | self.maybe_deleted
            self.require(is_whole or "fork" in run, ALL_OR_NOTHING, run, "has only part of", imported)

    def check_window(self, state, history):
        """A snapshot of a run at rest has the end of its history, with every detail."""
        end = history[-len(state.messages) :]
        self.require(
            [*state.messages] == end, CONVERGES, state.id, "shows", state.messages, "and stores", end
        )

    def saw(self, topic, state):
        """Any state, from a view or a snapshot."""
        known = self._states.setdefault((topic, state.position), state)
        if known is not state:
            self.require(known == state, CONVERGES, "two states at one position:", known, state)
        elif isinstance(state, runwire.RunState):
            self._check_run(state)

    def _check_run(self, state):
        live = any(turn.state not in ENDED for turn in state.turns)
        expected = "waiting_for_user" if state.questions else "working" if live else "idle"
        self.require(state.activity == expected, LOOKS_WORKING, state.activity, "with", state.turns)
        below = sum((child.activity != "idle") + child.live_below for child in state.children)
        self.require(state.live_below == below, LOOKS_WORKING, state.live_below, "with", state.children)
        both = {entry.id for entry in state.pending} & {message.id for message in state.messages}
        self.require(not both, NOT_STRANDED, both, "is pending and a message at once")
        self.require(live or not state.calls, NOT_STRANDED, "calls outlive their turn:", state.calls)
        writing = {turn.id for turn in state.turns if turn.state not in ENDED}
        drafts = [draft for draft in state.call_drafts if draft.turn_id not in writing]
        self.require(not drafts, NOT_STRANDED, "drafts outlive their turn:", drafts)
        self.require(len(wire.pack(state)) <= self.limits.snapshot_bytes, BOUNDED, "a snapshot is too large")
        self.require(len(state.messages) <= self.limits.snapshot_messages + 3, BOUNDED, "too many messages")
        for message in state.messages:
            if message.role == "assistant":
                self.require(live or message.status != "streaming", LOOKS_WORKING, message, "has no turn")
                self.check_text(message)

    def check_text(self, message):
        """An answer is an unbroken stretch of what one attempt wrote."""
        if deltas := DELTA.findall(message.text.partition(" ")[2] if message.dropped_chars else message.text):
            written = "".join(self.works[int(deltas[0][0])].text)
            promise = CONVERGES if len({work for work, _ in deltas}) == 1 else NO_STALE_WRITE
            self.require(
                message.text in written, promise, repr(message.text), "is not part of", repr(written)
            )

    # What reaches the disk, and what leaves the broker

    def stored(self, values):
        marks = set(DURABLE.findall(b"|".join(values)))
        early = (marks - self._on_disk) & self._shown
        self.require(not early, STORED, sorted(early), "was shown before it was on disk")
        self._on_disk |= marks

    def published(self, frame):
        if not (whole := self._assembler.add(frame)) or not whole[0].startswith(b"default"):
            return
        topic, step = (
            whole[0].decode().partition("\x1f")[2][:-1],
            msgspec.msgpack.decode(whole[1], type=runwire.Step),
        )
        self.world.say(topic, step.seq, _Brief(step.events))
        epoch, seq = self.heads.get(topic, (None, 0))
        self.require(step.seq == (seq + 1 if epoch == step.epoch else 1), CONVERGES, "a hole in", topic)
        self.heads[topic] = step.epoch, step.seq
        placed = {event.message.id for event in step.events if type(event) is runwire.MessageAdded}
        rounds = set()
        for event in step.events:
            self.seen[event.type] += 1
            self._check_event(event, placed, rounds)
        self.require(not rounds & self._promoted_rounds, NOT_STRANDED, rounds, "was promoted in two steps")
        self._promoted_rounds |= rounds

    def _check_event(self, event, placed, rounds):
        match event:
            case runwire.TurnChanged(turn):
                known = self.turns.get(turn.id, turn)
                self.require(known.started_at == turn.started_at, LOOKS_WORKING, turn.id, "changed its age")
                self.require(
                    known.state not in ENDED or known.state == turn.state, NO_STALE_WRITE, turn, "revived"
                )
                goes_on = turn.id in self.restored and turn.state not in ENDED
                self.require(not goes_on, AS_APPROVED, turn, "goes on after a restore")
                is_lost = turn.reason == "worker_lost" and turn.attempt < self.limits.max_attempts
                is_paused = turn.id in self.paused and turn.id not in self.unpausing
                self.require(not (is_lost and is_paused), NOT_STRANDED, turn, "was lost in its pause")
                self.turns[turn.id] = turn
                self.seen[f"turn {turn.reason or turn.state}"] += 1
            case runwire.TextAppended(_, text):
                self._shown.update(DURABLE.findall(text.encode()))
                for work in self._check_fresh(text):
                    turn = self.turns.get(work.turn)
                    late = turn and (turn.state in ENDED or turn.attempt > work.attempt)
                    self.require(not late, NO_STALE_WRITE, "work", work.number, "wrote to", turn)
            case runwire.PartsAdded(_, parts):
                self._check_fresh(str(parts))
            case runwire.DataReplaced(_, part):
                self._check_fresh(part.value)
            case runwire.ArgumentsAppended(_, text) | runwire.CallDrafted(runwire.CallDraft(text=text)):
                self._check_fresh(text)
            case runwire.QuestionOpened(question):
                self._check_fresh(question.prompt)
            case runwire.QuestionClosed(id, answered, _, _, author):
                self.require(answered == bool(author), WHO_ACTS, id, "was closed by", author)
            case runwire.MessageAdded(message) if message.text in self.writers:
                self.require(message.author == self.writers[message.text], WHO_ACTS, message)
                self.seen["message to a child"] += bool(message.to_run_id)
            case runwire.PendingAdded(entry):
                self._check_fresh(entry.text if entry.kind == "tool_result" else "")
                if entry.kind == "subagent":
                    self._check_report(entry)
                self.require(entry.id not in self._created, NOT_STRANDED, entry.id, "was created twice")
                self._created.add(entry.id)
            case runwire.PendingRemoved(entry, promoted):
                self.require(entry.id not in self._removed, NOT_STRANDED, entry.id, "was removed twice")
                self.require(
                    promoted == (entry.id in placed), NOT_STRANDED, entry.id, "left without its message"
                )
                self._removed.add(entry.id)
                rounds |= {entry.round_id} - {None}

    def _check_report(self, entry):
        """One that an edit queues again is no new write."""
        if entry.text not in self._reports:
            self._reports.add(entry.text)
            for work in self._check_fresh(entry.text):
                self.require(work.cause != "person", PARENTS_TASK, entry, "answers a person")

    def _check_fresh(self, text):
        works = [self.works[int(number)] for number in dict.fromkeys(MARK.findall(text))]
        for work in works:
            self.require(not work.fenced, NO_STALE_WRITE, repr(text), "came after its work was replaced")
        return works


class _Brief:
    """Events, put into words only if a transcript is printed."""

    def __init__(self, events):
        self._events = events

    def __str__(self):
        return "; ".join(map(repr, self._events))
