"""The seven promises, as tests on evidence. No I/O, and no logic shared with the rules that it checks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from runwire import Message, Resolution, RunState, RunSummary, ToolCall, ToolResult
from runwire_cli.stress.figures import Wait
from runwire_cli.stress.marks import PARAGRAPH, marks_in
from runwire_cli.stress.plan import BACKGROUND, EDIT, Plan

PROMISES = {
    1: "No stale write",
    2: "Every view converges",
    3: "Nothing is stranded",
    4: "Working looks working",
    5: "A tab finds its run",
    6: "Acknowledged is stored",
    7: "Everything is bounded",
}
FRESH, CONVERGES, NOT_STRANDED, LOOKS_WORKING, FINDS_ITS_RUN, STORED, BOUNDED = PROMISES

UNKNOWN_TOOL = "no_such_tool"
APPROVED = "It was approved."
"""What the quiet space's tool returns, and its agent then answers."""
LEVEL_AFTER_S = 240
"""In a shorter life, a broker's caches are still filling for much of the first half."""

_ENDED = ("completed", "failed", "stopped", "superseded")


@dataclass
class Evidence:
    """What is known of one conversation from outside the store."""

    run: str
    acknowledged: dict[str, str] = field(default_factory=dict)
    """Each message's text, by its id."""
    fences: list[tuple[int, int]] = field(default_factory=list)
    """A generation, and the time by which all work before it was acknowledged as ended."""
    ran: Counter[str] = field(default_factory=Counter)
    logs: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    """The changes to pending entries that each life of a process has logged."""


class Judge:
    def __init__(self, violated: Callable[[int, str], None]) -> None:
        self.checks: Counter[int] = Counter()
        self.violated = violated

    def require(self, holds: object, promise: int, *words: object) -> None:
        self.checks[promise] += 1
        if not holds:
            self.violated(promise, " ".join(map(str, words))[:1000])

    def state(self, state: RunState) -> None:
        """Any state, of a view or a snapshot."""
        run, live = state.id, any(turn.state not in _ENDED for turn in state.turns)
        looks = "working" if live else "idle"
        self.require(state.activity == looks, LOOKS_WORKING, run, "is", state.activity, "with", state.turns)
        self.require(live or not state.calls, NOT_STRANDED, run, "has calls without a turn:", state.calls)
        both = {entry.id for entry in state.pending} & {message.id for message in state.messages}
        self.require(not both, NOT_STRANDED, run, "has entries that are messages too:", both)
        dead = [message.id for message in state.messages if message.status == "streaming" and not live]
        self.require(not dead, LOOKS_WORKING, run, "streams without a turn:", dead)

    def answer(self, run: str, message: Message) -> None:
        """An answer is an unbroken stretch of what one attempt wrote."""
        if message.role != "assistant" or message.dropped_chars or not (text := message.text):
            return
        marks = marks_in(text)
        self.require(len({mark.work for mark in marks}) < 2, FRESH, run, "mixes two attempts:", text)
        first = marks[0].number // PARAGRAPH * PARAGRAPH if marks else 0
        expected = "".join(str(mark._replace(number=n)) for n, mark in enumerate(marks, first))
        self.require(text == expected, CONVERGES, run, "has a hole or a repeat:", text)
        if message.status == "complete":
            self.require(len(marks) % PARAGRAPH == 0, STORED, run, "completed without its end:", text)

    def arrival(self, run: str, generation: int, text: str) -> None:
        """Text reached a view that had got to `generation`."""
        stale = [mark for mark in marks_in(text) if mark.generation < generation]
        self.require(not stale, FRESH, run, "in generation", generation, "got", stale)

    def result(self, run: str, task: Plan, text: str) -> None:
        """A parent gets its task's last message: no narration, and no answer to anything else."""
        found = [(mark.work.partition("_")[0], mark.number) for mark in marks_in(text)]
        expected = [(str(task.seed), PARAGRAPH + number) for number in range(task.paragraphs * PARAGRAPH)]
        self.require(found == expected, FRESH, run, "had the task", task, "and the result", text)

    def mentioned(self, child: str, id: str, parent: RunState, taken_by: RunState) -> None:
        """The states were read after a message that names `child` was acknowledged."""
        self.require(taken_by.id == child and _holds(taken_by, id), STORED, child, "did not get", id)
        shown = [message.to_run_id for message in parent.messages if message.id == id]
        self.require(shown == [child], STORED, parent.id, "shows", id, "as sent to", shown)

    def reports(self, parent: RunState, name: str, child: RunState, *, excused: bool) -> None:
        """All work has ended. Each report came once, or at most once if the child may have been stopped."""
        texts = [each.text for each in parent.messages if each.role == "context" and each.author == name]
        texts += [entry.text for entry in parent.pending if entry.source == name]
        came = Counter(text for text in texts if marks_in(text) or not text)  # the rest tell of failures
        due = Counter(_reports_of(child, name == BACKGROUND))
        self.require(came <= due, FRESH, parent.id, "has repeats, or what is no report:", came - due)
        self.require(excused or due <= came, NOT_STRANDED, child.id, "never reported", due - came)

    def halted(self, state: RunState, at_us: int) -> None:
        """A stop or an edit above this sub-agent was acknowledged at `at_us`."""
        late = [mark for each in state.messages for mark in marks_in(each.text) if mark.written_us > at_us]
        self.require(not late, FRESH, state.id, "stores what was written after it was halted:", late)

    def edited(self, state: RunState) -> None:
        """The first message was replaced by one that spawns nothing, so only its exchange is left."""
        others = [each for each in state.messages if each.role in ("user", "context") and each.id != EDIT]
        self.require(not (others or state.pending), FRESH, state.id, "kept", others, state.pending)

    def row(self, row: RunSummary | None, state: RunState) -> None:
        """The feed's row was read while the run stayed at one position. It may drop a run that rests."""
        shown = (row.activity, row.live_below) if row else ("idle", 0)
        words = "is", state.activity, "with", state.live_below, "live below, but its row is", row
        self.require(shown == (state.activity, state.live_below), LOOKS_WORKING, state.id, *words)

    def rests(self, state: RunState) -> None:
        """The root of its tree has said that nothing works in it or below it."""
        works = state.activity != "idle" or state.live_below
        self.require(not works, LOOKS_WORKING, state.id, "works on after its tree has ended")

    def age(self, run: str, started_at: float, earliest: float, latest: float) -> None:
        words = "has a turn that started at", started_at, "and not from", earliest, "to", latest
        self.require(earliest <= started_at <= latest, LOOKS_WORKING, run, *words)

    def sent(self, id: str, generation: int | None, state: RunState) -> None:
        """`state` was read after the send was acknowledged."""
        self.require(_holds(state, id), STORED, state.id, "lacks the acknowledged message", id)
        if generation is not None:
            begun = any(turn.generation >= generation for turn in state.turns)
            self.require(begun, LOOKS_WORKING, state.id, "has no turn for generation", generation)

    def view(self, view: RunState, snapshot: RunState) -> None:
        """The two are at one position."""
        self.require(view == snapshot, CONVERGES, view.id, "differs from its snapshot at", view.position)

    def tab(self, run: str, last_sent: str, found: Resolution) -> None:
        state = found.state
        right = found.outcome in ("bound", "repaired") and state and state.id == run
        self.require(right, FINDS_ITS_RUN, "the tab of", run, "is", found.outcome, "with", state and state.id)
        if state and right:
            self.require(_holds(state, last_sent), FINDS_ITS_RUN, "the tab of", run, "lacks", last_sent)

    def shown(self, run: str, shown: Iterable[Message], stored: Iterable[Message]) -> None:
        """Only a message that was still streaming may be taken back, and none gets shorter."""
        texts = {message.id: message.text for message in stored}
        for message in shown:
            text, streaming = texts.get(message.id), message.status == "streaming"
            kept = (text is None or text.startswith(message.text)) if streaming else text == message.text
            self.require(kept or message.dropped_chars, STORED, run, "showed", message, "but stores", text)

    def finished(self, evidence: Evidence, state: RunState) -> None:
        """The last state of the conversation's run, or of one below it."""
        self.state(state)
        self.rests(state)
        self.require(not state.pending, NOT_STRANDED, state.id, "is left with", state.pending)
        for message in state.messages:
            self.answer(state.id, message)
            late = [
                mark
                for mark in marks_in(message.text)
                if any(mark.generation < fence and mark.written_us > at for fence, at in evidence.fences)
            ]
            self.require(not late, FRESH, state.id, "stores what was written after it was replaced:", late)

    def transcript(self, evidence: Evidence, messages: Sequence[Message]) -> None:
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
        self.ran_once(evidence)
        ids = {message.id for message in messages}
        for side, log in evidence.logs.items():
            lost = _entries(log, "promoted") - ids
            self.require(
                EDIT in ids or not lost, STORED, side, "promoted", lost, "which", run, "does not store"
            )

    def ran_once(self, evidence: Evidence) -> None:
        for call, times in evidence.ran.items():
            self.require(times == 1, NOT_STRANDED, evidence.run, "ran", call, times, "times")

    def entries(self, evidence: Evidence, viewers: Collection[str], broker: str | None) -> None:
        """`viewers` followed the run to its end, and `broker`, if any, served all of it in one term.

        The log of a process that was killed just stops, so it is held only to having no repeats.
        """
        run, logs = evidence.run, evidence.logs
        for side, log in logs.items():
            twice = [line for line, times in Counter(log).items() if times > 1]
            self.require(not twice, NOT_STRANDED, side, "logged twice in", run, twice)
            if side == broker or side in viewers:
                odd = _entries(log, "created") ^ _entries(log, "removed")
                self.require(not odd, NOT_STRANDED, side, "did not both create and remove", odd, "in", run)
            if broker:
                extra = set(log) - set(logs.get(broker, ()))
                self.require(not extra, CONVERGES, side, "logged", extra, "in", run, "and the broker did not")

    def emptied(self, left: Sequence[str]) -> None:
        """`left` is what the store holds, but for receipts, once all runs and tabs are gone."""
        self.require(not left, BOUNDED, "the store still holds", left)

    def accepted(self, request: str, status: int, reply: bytes, faults: str, *, excused: bool) -> None:
        """The quiet space made a request. It is `excused` if there was an outage."""
        words = "the quiet space's", request, "got", status, reply[:200], "during", faults
        self.require(excused or 200 <= status < 300, BOUNDED, *words)

    def answered(self, evidence: Evidence, state: RunState, faults: str, *, excused: bool) -> None:
        """The quiet space's turn has ended. No outage excuses a call that ran twice."""
        self.ran_once(evidence)
        turns, last = [(turn.state, turn.attempt) for turn in state.turns], state.messages[-1].text
        words = "the quiet space's turn ended as", state.turns, "with", repr(last), "during", faults
        self.require(excused or (turns, last) == ([("completed", 1)], APPROVED), BOUNDED, *words)

    def waited(self, wait: Wait, most_s: float) -> None:
        if most_s:
            words = f"the quiet space waited {wait.seconds:.1f} s for", repr(wait.what), "during", wait.faults
            self.require(wait.seconds <= most_s, BOUNDED, *words)

    def peak(self, process: str, mib: int, most_mib: int, faults: str) -> None:
        self.require(not most_mib or mib <= most_mib, BOUNDED, process, "took", mib, "MiB during", faults)

    def abandoned(self, state: RunState, uptime_s: float) -> None:
        """The run has had a broker for `uptime_s`, well over a lease, since its worker died."""
        held = [turn for turn in state.turns if (turn.state, turn.attempt) == ("running", 1)]
        self.require(
            not held, LOOKS_WORKING, "a dead worker's turn still runs after", uptime_s, "s of uptime"
        )

    def memory(self, life: Mapping[str, float]) -> None:
        if life["seconds"] >= LEVEL_AFTER_S:
            level = life["second_half_mib"] <= life["first_half_mib"] * 1.25 + 16
            self.require(level, BOUNDED, "the broker's memory keeps growing:", life)


def _holds(state: RunState, id: str) -> bool:
    return id in [message.id for message in state.messages] + [entry.id for entry in state.pending]


def _reports_of(child: RunState, background: bool) -> Iterator[str]:
    """A child's answers to reports from below, and in the background also the answer to its task."""
    owed = background
    for message in child.messages[1:]:
        if message.role in ("user", "context"):
            owed = message.role == "context"
        narrates = any(isinstance(part, ToolCall) for part in message.parts)
        if owed and not narrates and (message.role, message.status) == ("assistant", "complete"):
            yield message.text


def _entries(log: Iterable[tuple[str, str]], change: str) -> set[str]:
    return {entry for entry, logged in log if logged == change}
