"""Replicas: mutable copies of a topic's state, and the one place where each event changes that state.

The broker and every Python view run this same code, so equal events give equal states. A replica is mutable,
so that an event costs the same however large the state is. `freeze` makes the immutable value that users see.
Each `match` covers all the events of its topic, so a new event without a case fails the type check.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, Protocol, assert_never

from msgspec.structs import asdict, replace

from runwire_protocol import events as e
from runwire_protocol.content.parts import Data
from runwire_protocol.replicas.tail import Tail, with_parts
from runwire_protocol.state import (
    ChildState,
    FeedState,
    Message,
    Position,
    RunState,
    WorkspaceState,
    activity,
)


class Replica(Protocol):
    """A copy of one topic's state, made from a snapshot and kept current by applying events."""

    def apply(self, event: e.Event) -> None:
        """Change the state as `event` says. An event that is not one of this topic's is skipped."""

    def freeze(self, position: Position) -> Any:
        """Return the present state as an immutable value, marked with `position`."""


class RunReplica:
    """A copy of a run's state. Each collection is a dict by id, oldest first."""

    def __init__(self, state: RunState) -> None:
        self.fields = replace(
            state, turns=(), messages=(), pending=(), call_drafts=(), calls=(), questions=(), children=()
        )
        """The run's settings and totals, such as its title and usage. The collections in it are empty."""
        self.turns = {turn.id: turn for turn in state.turns}
        self.pending = {entry.id: entry for entry in state.pending}
        self.call_drafts = {draft.id: draft for draft in state.call_drafts}
        self.calls = {call.id: call for call in state.calls}
        self.questions = {question.id: question for question in state.questions}
        self.children = {child.run_id: child for child in state.children}
        self.live_below = state.live_below
        self.messages: dict[str, Message] = {}
        self.tails: dict[str, Tail] = {}
        """The content of each streaming message. `messages` holds only its place until it ends."""
        for message in state.messages:
            self._add(message)

    @property
    def activity(self) -> str:
        return activity(self.turns.values(), asking=bool(self.questions))

    def message(self, id: str) -> Message:
        """Return a message with all the deltas that it has received so far."""
        return self.tails[id].read() if id in self.tails else self.messages[id]

    def freeze(self, position: Position) -> RunState:
        return replace(
            self.fields,
            position=position,
            activity=self.activity,
            turns=tuple(self.turns.values()),
            messages=tuple(map(self.message, self.messages)),
            pending=tuple(self.pending.values()),
            call_drafts=tuple(self.call_drafts.values()),
            calls=tuple(self.calls.values()),
            questions=tuple(self.questions.values()),
            children=tuple(self.children.values()),
            live_below=self.live_below,
        )

    def apply(self, event: e.Event) -> None:
        if type(event) is e.TextAppended:  # nearly every event is a delta, and `match` is slower
            self.tails[event.message_id].write(event.kind, event.text)
            return
        if not isinstance(event, e.RunEvent):
            return
        match event:
            case e.TurnChanged(turn):
                self.turns[turn.id] = turn
            case e.MessageAdded(message):
                self._add(message)
            case e.PartsAdded(id, parts):
                self.tails[id].add(parts)
            case e.MessageEnded(id, status):
                self.messages[id] = replace(self.tails.pop(id).read(), status=status)
            case e.MessageRemoved(id):
                self.messages.pop(id, None)
                self.tails.pop(id, None)
            case e.MessageAnnotated() | e.MessageAnswered() | e.QuestionsKept() | e.VersionsCounted():
                fields = asdict(event)
                self._change(fields.pop("message_id"), partial(replace, **fields))
            case e.DataReplaced(id, part):
                self._change(id, partial(with_data, part=part))
            case e.MessagesPaged(ids):
                for id in ids:
                    del self.messages[id]
            case e.TranscriptCut(_, messages):
                self.messages = {message.id: message for message in messages}
            case e.PendingAdded(entry) | e.PendingEdited(entry):
                self.pending[entry.id] = entry
            case e.PendingRemoved(entry):
                del self.pending[entry.id]
            case e.CallDrafted(draft):
                self.call_drafts[draft.id] = draft
            case e.ArgumentsAppended(id, text, dropped_chars):
                draft = self.call_drafts[id]
                dropped_chars += draft.dropped_chars
                self.call_drafts[id] = replace(draft, text=draft.text + text, dropped_chars=dropped_chars)
            case e.DraftEnded(id):
                del self.call_drafts[id]
            case e.CallChanged(call):
                self.calls[call.id] = call
            case e.CallEnded(id):
                del self.calls[id]
            case e.QuestionOpened(question):
                self.questions[question.id] = question
            case e.QuestionClosed(id):
                del self.questions[id]
            case e.ChildChanged(child):
                self.live_below += _live_runs(child) - _live_runs(self.children.get(child.run_id))
                self.children[child.run_id] = child
            case e.ChildRemoved(id):
                self.live_below -= _live_runs(self.children.pop(id))
            case e.ExchangeStarted(generation):
                self.turns.clear()
                self.fields = replace(self.fields, generation=generation)
            case e.RunConfigured() | e.RunStopped() | e.QueueHeld() | e.UsageChanged() | e.ToolsAllowed():
                self.fields = replace(self.fields, **asdict(event))
            case e.RunDeleted():
                pass  # a view keeps showing the last state
            case e.TextAppended():
                pass  # applied above
            case _:
                assert_never(event)

    def _add(self, message: Message) -> None:
        self.messages[message.id] = message
        if message.status == "streaming":
            self.tails[message.id] = Tail(message, self.fields.buffer_chars)

    def _change(self, id: str, change: Callable[[Message], Message]) -> None:
        if id in self.tails:
            self.tails[id].change(change)
        elif id in self.messages:
            self.messages[id] = change(self.messages[id])


def with_data(message: Message, part: Data) -> Message:
    """Give a message with `part` in place of its `Data` that has the same id."""
    parts = tuple(part if isinstance(old, Data) and old.id == part.id else old for old in message.parts)
    return with_parts(message, parts)


def _live_runs(child: ChildState | None) -> int:
    """Count the runs that are not idle, among a child and the runs below it."""
    if child is None:
        return 0
    return child.live_below + (child.activity != "idle")


class WorkspaceReplica:
    """A copy of a workspace's tabs, in order."""

    def __init__(self, state: WorkspaceState) -> None:
        self.tabs = {tab.id: tab for tab in state.tabs}

    def freeze(self, position: Position) -> WorkspaceState:
        return WorkspaceState(position, tuple(self.tabs.values()))

    def apply(self, event: e.Event) -> None:
        if not isinstance(event, e.WorkspaceEvent):
            return
        match event:
            case e.TabChanged(tab):
                self.tabs[tab.id] = tab
            case e.TabClosed(id):
                del self.tabs[id]
            case e.TabsOrdered(ids):
                self.tabs = {id: self.tabs[id] for id in ids}
            case _:
                assert_never(event)


class FeedReplica:
    """A copy of the rows of a space's status feed."""

    def __init__(self, state: FeedState) -> None:
        self.runs = {run.id: run for run in state.runs}

    def freeze(self, position: Position) -> FeedState:
        rows = sorted(self.runs.values(), key=attrgetter("updated_at", "id"), reverse=True)
        return FeedState(position, tuple(rows))

    def apply(self, event: e.Event) -> None:
        if not isinstance(event, e.FeedEvent):
            return
        match event:
            case e.RunListed(run):
                self.runs[run.id] = run
            case e.RunUnlisted(id):
                del self.runs[id]
            case _:
                assert_never(event)
