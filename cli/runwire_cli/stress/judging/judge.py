"""Checks the seven promises against what a stress run observes.

It does no I/O, and shares no logic with the broker's rules, so that it cannot repeat a mistake of theirs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from runwire import Message, Resolution, RunState, RunSummary, ToolCall, ToolResult
from runwire_cli.stress.judging.measurements import QuietWait
from runwire_cli.stress.judging.plan import BACKGROUND_NAME, EDIT_ID, Plan
from runwire_cli.stress.judging.stamps import PARAGRAPH_DELTAS, stamps_in

PROMISES = {
    1: "No stale write",
    2: "Every view converges",
    3: "Nothing is stranded",
    4: "Working looks working",
    5: "A tab finds its run",
    6: "Acknowledged is stored",
    7: "Everything is bounded",
}
NO_STALE_WRITE, CONVERGES, NOT_STRANDED, LOOKS_WORKING, FINDS_ITS_RUN, STORED, BOUNDED = PROMISES

UNKNOWN_TOOL = "no_such_tool"
"""The name of a tool that no worker offers. A call to it must get an error as its result."""
APPROVED = "It was approved."
"""The text that the quiet space's tool returns, and that its agent then gives as its answer."""
MEMORY_LEVELS_AFTER_S = 240
"""How long a broker must live for the growth of its memory to be judged.

In a shorter life, its caches are still filling for much of the first half.
"""
ENDED = ("completed", "failed", "stopped", "superseded")


@dataclass
class Evidence:
    """What is known of one conversation from outside the store, to compare with what the store holds."""

    run: str
    acknowledged: dict[str, str] = field(default_factory=dict)
    """The text of each message that the broker acknowledged, by the message's id."""
    cutoffs: list[tuple[int, int]] = field(default_factory=list)
    """For each send or stop, its generation and the time in microseconds at which it was acknowledged.

    Nothing that an older generation wrote after that time may be stored.
    """
    ran: Counter[str] = field(default_factory=Counter)
    """How many times the workers have started each tool call, by the call's id."""
    logs: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    """The changes to pending entries that each start of a process has logged, as (entry's id, change)."""


class Judge:
    """Checks the promises. It counts every check, and calls `on_violation` with each one that fails."""

    def __init__(self, on_violation: Callable[[int, str], None]) -> None:
        self.checks: Counter[int] = Counter()
        self.on_violation = on_violation

    def require(self, holds: object, promise: int, *details: object) -> None:
        """Count a check of `promise`. If it does not hold, report a violation that `details` describe."""
        self.checks[promise] += 1
        if not holds:
            self.on_violation(promise, " ".join(map(str, details))[:1000])

    def check_state(self, state: RunState) -> None:
        """Check that a run's activity, calls and messages agree with its turns, as they must at all times."""
        run = state.id
        live = any(turn.state not in ENDED for turn in state.turns)
        looks = "working" if live else "idle"
        self.require(state.activity == looks, LOOKS_WORKING, run, "is", state.activity, "with", state.turns)
        self.require(live or not state.calls, NOT_STRANDED, run, "has calls without a turn:", state.calls)
        both = {entry.id for entry in state.pending} & {message.id for message in state.messages}
        self.require(not both, NOT_STRANDED, run, "has entries that are messages too:", both)
        dead = [message.id for message in state.messages if message.status == "streaming" and not live]
        self.require(not dead, LOOKS_WORKING, run, "streams without a turn:", dead)

    def check_answer(self, run: str, message: Message) -> None:
        """Check that an answer is an unbroken stretch of one attempt's deltas, and whole if complete."""
        text = message.text
        if message.role != "assistant" or message.dropped_chars or not text:
            return
        stamps = stamps_in(text)
        self.require(
            len({stamp.attempt for stamp in stamps}) < 2, NO_STALE_WRITE, run, "mixes two attempts:", text
        )
        first = stamps[0].number // PARAGRAPH_DELTAS * PARAGRAPH_DELTAS if stamps else 0
        expected = "".join(str(stamp._replace(number=n)) for n, stamp in enumerate(stamps, first))
        self.require(text == expected, CONVERGES, run, "has a hole or a repeat:", text)
        if message.status == "complete":
            self.require(len(stamps) % PARAGRAPH_DELTAS == 0, STORED, run, "completed without its end:", text)

    def check_arrived_text(self, run: str, generation: int, text: str) -> None:
        """Check that text which reached a view in `generation` was not written by an older generation."""
        stale = [stamp for stamp in stamps_in(text) if stamp.generation < generation]
        self.require(not stale, NO_STALE_WRITE, run, "in generation", generation, "got", stale)

    def check_task_result(self, run: str, task: Plan, text: str) -> None:
        """Check that a parent's `result()` is the answer to the task, with no narration or other text."""
        found = [(stamp.attempt.partition("_")[0], stamp.number) for stamp in stamps_in(text)]
        expected = [
            (str(task.seed), PARAGRAPH_DELTAS + number)
            for number in range(task.paragraphs * PARAGRAPH_DELTAS)
        ]
        self.require(found == expected, NO_STALE_WRITE, run, "had the task", task, "and the result", text)

    def check_mention(self, child: str, id: str, parent: RunState, taken_by: RunState) -> None:
        """Check that a message sent by `@name` reached the sub-agent's run `child`, and shows in the parent.

        Both states were read after the message was acknowledged.
        """
        self.require(taken_by.id == child and _has_message(taken_by, id), STORED, child, "did not get", id)
        shown = [message.to_run_id for message in parent.messages if message.id == id]
        self.require(shown == [child], STORED, parent.id, "shows", id, "as sent to", shown)

    def check_reports(self, parent: RunState, name: str, child: RunState, *, excused: bool) -> None:
        """Check that each report of a sub-agent reached its parent exactly once, now that all work has ended.

        With `excused`, the sub-agent may have been stopped, so a report may be missing.
        """
        texts = [each.text for each in parent.messages if each.role == "context" and each.author == name]
        texts += [entry.text for entry in parent.pending if entry.source == name]
        came = Counter(text for text in texts if stamps_in(text) or not text)  # the others report failures
        due = Counter(_expected_reports(child, name == BACKGROUND_NAME))
        self.require(came <= due, NO_STALE_WRITE, parent.id, "has repeats, or what is no report:", came - due)
        self.require(excused or due <= came, NOT_STRANDED, child.id, "never reported", due - came)

    def check_halted_child(self, state: RunState, at_us: int) -> None:
        """Check that a sub-agent stores nothing that was written after it was halted.

        `at_us` is when the stop or the edit above it was acknowledged.
        """
        late = [
            stamp for each in state.messages for stamp in stamps_in(each.text) if stamp.written_us > at_us
        ]
        self.require(not late, NO_STALE_WRITE, state.id, "stores what was written after it was halted:", late)

    def check_edited_run(self, state: RunState) -> None:
        """Check that an edit of a run's first message left nothing but the exchange that the edit started.

        The new message spawns no sub-agent, so any report or pending entry is a leftover.
        """
        others = [each for each in state.messages if each.role in ("user", "context") and each.id != EDIT_ID]
        self.require(not (others or state.pending), NO_STALE_WRITE, state.id, "kept", others, state.pending)

    def check_feed_row(self, row: RunSummary | None, state: RunState) -> None:
        """Check that a run's row in the status feed agrees with its state. An idle run may have no row.

        The row must have been read while the run stayed at one position.
        """
        shown = (row.activity, row.live_below) if row else ("idle", 0)
        details = "is", state.activity, "with", state.live_below, "live below, but its row is", row
        self.require(shown == (state.activity, state.live_below), LOOKS_WORKING, state.id, *details)

    def check_idle(self, state: RunState) -> None:
        """Check that nothing works in a run or below it. Call it once the root shows the whole tree idle."""
        works = state.activity != "idle" or state.live_below
        self.require(not works, LOOKS_WORKING, state.id, "works on after its tree has ended")

    def check_turn_start(self, run: str, started_at: float, earliest: float, latest: float) -> None:
        """Check that a turn's `started_at` is between two times."""
        details = "has a turn that started at", started_at, "and not from", earliest, "to", latest
        self.require(earliest <= started_at <= latest, LOOKS_WORKING, run, *details)

    def check_send(self, id: str, generation: int | None, state: RunState) -> None:
        """Check that an acknowledged send is in the run's state, with a turn unless it was queued."""
        self.require(_has_message(state, id), STORED, state.id, "lacks the acknowledged message", id)
        if generation is not None:
            begun = any(turn.generation >= generation for turn in state.turns)
            self.require(begun, LOOKS_WORKING, state.id, "has no turn for generation", generation)

    def check_view(self, view: RunState, snapshot: RunState) -> None:
        """Check that a view's state equals a snapshot taken at the same position."""
        self.require(view == snapshot, CONVERGES, view.id, "differs from its snapshot at", view.position)

    def check_tab(self, run: str, last_sent: str, found: Resolution) -> None:
        """Check that a tab resolved to its run, with a snapshot that has the last message sent."""
        state = found.state
        right = found.outcome in ("bound", "repaired") and state and state.id == run
        self.require(right, FINDS_ITS_RUN, "the tab of", run, "is", found.outcome, "with", state and state.id)
        if state and right:
            self.require(_has_message(state, last_sent), FINDS_ITS_RUN, "the tab of", run, "lacks", last_sent)

    def check_shown_messages(self, run: str, shown: Iterable[Message], stored: Iterable[Message]) -> None:
        """Check that the messages which a view showed are stored.

        Only one that was still streaming may have been taken back, and none may have become shorter.
        """
        texts = {message.id: message.text for message in stored}
        for message in shown:
            text = texts.get(message.id)
            streaming = message.status == "streaming"
            kept = (text is None or text.startswith(message.text)) if streaming else text == message.text
            self.require(kept or message.dropped_chars, STORED, run, "showed", message, "but stores", text)

    def check_final_state(self, evidence: Evidence, state: RunState) -> None:
        """Check that a finished run or sub-agent is idle, with nothing pending and nothing stale."""
        self.check_state(state)
        self.check_idle(state)
        self.require(not state.pending, NOT_STRANDED, state.id, "is left with", state.pending)
        for message in state.messages:
            self.check_answer(state.id, message)
            late = [
                stamp
                for stamp in stamps_in(message.text)
                if any(stamp.generation < new and stamp.written_us > at_us for new, at_us in evidence.cutoffs)
            ]
            self.require(
                not late, NO_STALE_WRITE, state.id, "stores what was written after it was replaced:", late
            )

    def check_transcript(self, evidence: Evidence, messages: Sequence[Message]) -> None:
        """Check a conversation's stored transcript against the evidence.

        It must have each acknowledged message once, one result for each call, and each entry that was
        promoted.
        """
        run = evidence.run
        for id, text in evidence.acknowledged.items():
            found = [message.text for message in messages if message.id == id]
            self.require(found == [text], STORED, run, "acknowledged", id, "and stores", found)
        parts = [part for message in messages for part in message.parts]
        calls = [part.id for part in parts if isinstance(part, ToolCall)]
        results = [part for part in parts if isinstance(part, ToolResult)]
        answered = [result.call_id for result in results]
        self.require(calls == answered, NOT_STRANDED, run, "has the calls", calls, "but results", answered)
        for result in results:
            self.require(result.is_error or result.name != UNKNOWN_TOOL, NOT_STRANDED, run, "has", result)
        self.check_calls_ran_once(evidence)
        ids = {message.id for message in messages}
        for process, log in evidence.logs.items():
            lost = _entries_with(log, "promoted") - ids
            self.require(
                EDIT_ID in ids or not lost, STORED, process, "promoted", lost, "which", run, "does not store"
            )

    def check_same(self, run: str, action: str, found: Sequence[object], expected: Sequence[object]) -> None:
        """Check that what was read after an acknowledged action is exactly what that must give."""
        self.require(found == expected, STORED, action, "in", run, "gave", found, "and not", expected)

    def check_calls_ran_once(self, evidence: Evidence) -> None:
        for call, times in evidence.ran.items():
            self.require(times == 1, NOT_STRANDED, evidence.run, "ran", call, times, "times")

    def check_entry_logs(self, evidence: Evidence, viewers: Collection[str], broker: str | None) -> None:
        """Check that the processes logged each pending entry as created once and removed once.

        A life is one start of a process. `viewers` are the lives that followed the run to its end, and
        `broker` is the life that served all of it in one term, if any did. The log of any other life may stop
        early, so it may lack lines. No log may repeat a line, or have one that the log of `broker` lacks.
        """
        run = evidence.run
        logs = evidence.logs
        for process, log in logs.items():
            twice = [line for line, times in Counter(log).items() if times > 1]
            self.require(not twice, NOT_STRANDED, process, "logged twice in", run, twice)
            if process == broker or process in viewers:
                odd = _entries_with(log, "created") ^ _entries_with(log, "removed")
                self.require(not odd, NOT_STRANDED, process, "did not both create and remove", odd, "in", run)
            if broker:
                extra = set(log) - set(logs.get(broker, ()))
                self.require(
                    not extra, CONVERGES, process, "logged", extra, "in", run, "and the broker did not"
                )

    def check_store_emptied(self, left: Sequence[str]) -> None:
        """Check that only receipts and the change log are left, once all runs and tabs are deleted."""
        self.require(not left, BOUNDED, "the store still holds", left)

    def check_quiet_request(
        self, request: str, status: int, reply: bytes, faults: str, *, excused: bool
    ) -> None:
        """Check that an HTTP request of the quiet space succeeded, unless an outage `excused` it."""
        details = "the quiet space's", request, "got", status, reply[:200], "during", faults
        self.require(excused or 200 <= status < 300, BOUNDED, *details)

    def check_quiet_turn(self, evidence: Evidence, state: RunState, faults: str, *, excused: bool) -> None:
        """Check that the quiet space's turn completed at its first attempt, with the approved call's result.

        With `excused`, there was an outage, and the turn may have failed. Even then no call may have run
        twice.
        """
        self.check_calls_ran_once(evidence)
        turns = [(turn.state, turn.attempt) for turn in state.turns]
        last = state.messages[-1].text
        details = "the quiet space's turn ended as", state.turns, "with", repr(last), "during", faults
        self.require(excused or (turns, last) == ([("completed", 1)], APPROVED), BOUNDED, *details)

    def check_quiet_wait(self, wait: QuietWait, max_s: float) -> None:
        """Check that the quiet space waited no longer than `max_s`. With 0, there is no limit."""
        if max_s:
            details = (
                f"the quiet space waited {wait.seconds:.1f} s for",
                repr(wait.what),
                "during",
                wait.faults,
            )
            self.require(wait.seconds <= max_s, BOUNDED, *details)

    def check_peak_memory(self, process: str, mib: int, max_mib: int, faults: str) -> None:
        """Check that a process took no more memory than `max_mib`. With 0, there is no limit."""
        self.require(not max_mib or mib <= max_mib, BOUNDED, process, "took", mib, "MiB during", faults)

    def check_dead_worker_turn(self, state: RunState, uptime_s: float) -> None:
        """Check that a turn's first attempt has ended, well over a lease after its worker died.

        `uptime_s` is how long the run has had a broker since then.
        """
        held = [turn for turn in state.turns if (turn.state, turn.attempt) == ("running", 1)]
        self.require(
            not held, LOOKS_WORKING, "a dead worker's turn still runs after", uptime_s, "s of uptime"
        )

    def check_memory_growth(self, life: Mapping[str, float]) -> None:
        """Check that a long-lived broker's memory did not keep growing. `life` is its `memory_summary`."""
        if life["seconds"] >= MEMORY_LEVELS_AFTER_S:
            level = life["second_half_mib"] <= life["first_half_mib"] * 1.25 + 16
            self.require(level, BOUNDED, "the broker's memory keeps growing:", life)


def _has_message(state: RunState, id: str) -> bool:
    """Whether a state has the message with this id, in its transcript or as a pending entry."""
    return id in [message.id for message in state.messages] + [entry.id for entry in state.pending]


def _expected_reports(child: RunState, background: bool) -> Iterator[str]:
    """Yield the texts that a sub-agent owes its parent as reports.

    They are its answers to reports from below, and for a background sub-agent also the answer to its task.
    """
    owed = background
    for message in child.messages[1:]:
        if message.role in ("user", "context"):
            owed = message.role == "context"
        narrates = any(isinstance(part, ToolCall) for part in message.parts)
        if owed and not narrates and (message.role, message.status) == ("assistant", "complete"):
            yield message.text


def _entries_with(log: Iterable[tuple[str, str]], change: str) -> set[str]:
    return {entry for entry, logged in log if logged == change}
