"""The pane that follows one tab's run and draws it.

A delta goes straight to its message's rows. Any other event has the whole pane drawn again from the state.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.worker import Worker

from runwire import (
    Client,
    DataReplaced,
    Event,
    Message,
    PartsAdded,
    QuestionClosed,
    Resynced,
    RunState,
    RunSummary,
    RunwireError,
    Tab,
    TextAppended,
    View,
)
from runwire.internal import read_patiently
from runwire_cli.output.questions import format_answer
from runwire_cli.output.status import activity_of, run_status, turn_status
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.activity import activity_indicator
from runwire_cli.tui.basics.hints import ShowHint
from runwire_cli.tui.basics.live_line import LiveLine
from runwire_cli.tui.panels.lists import AllowedPanel, ChildPanel, PendingPanel
from runwire_cli.tui.panels.question_panel import QuestionPanel
from runwire_cli.tui.transcript.displayed_run import DisplayedRun
from runwire_cli.tui.transcript.widget import TranscriptWidget
from runwire_protocol.content.parts import PROSE
from runwire_protocol.state import TERMINAL_STATES


class UnconfirmedSend(NamedTuple):
    """A message that is drawn in its tab as soon as it is sent, before the broker has acknowledged it."""

    tab_id: str
    message: Message


class RunPane(Vertical):
    """Draws a run's transcript, side panels, open question and status line, and keeps them up to date."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.state: RunState | None = None
        """The run's state as of the last redraw. Deltas since then are only in the transcript."""
        self.sending: dict[str, UnconfirmedSend] = {}
        """The sends that the broker has not confirmed, by message id."""
        self.answered: set[str] = set()
        """The ids of the questions that this screen has sent an answer to."""
        self.transcript = TranscriptWidget()
        self._client = client
        self._tab: Tab | None = None
        self._bound = False
        self._view: View[RunState | None] | None = None
        self._displayed: DisplayedRun | None = None
        self._paging: Worker[None] | None = None
        """The Textual worker that is loading older messages, or that last did."""
        self._redraw_scheduled = False
        self._status = LiveLine(id="status")

    def compose(self) -> ComposeResult:
        with Container(id="body"):
            yield self.transcript
            with Container(id="panels"):
                yield AllowedPanel()
                yield PendingPanel()
                yield ChildPanel()
        yield QuestionPanel()
        yield self._status

    def open(self, tab: Tab | None, kept: RunState | None, *, bound: bool) -> None:
        """Show another tab. Nothing of the last one is left when this returns.

        `kept` is the run's state from `KeptViews`, if it has one. It is drawn until the tab's view is open.
        `bound` says whether the tab has a run.
        """
        self.workers.cancel_node(self)
        self._tab = tab
        self._bound = bound
        self._view = None
        self._displayed = None
        self.redraw()
        self.transcript.follow()
        if kept:
            self._displayed = DisplayedRun(self._client.run(kept.id), kept)
            self.redraw()
        if tab:
            self.run_worker(self._follow(tab))

    async def catch_up(self) -> None:
        """Wait until the view holds what this client's commands have done."""
        if view := self._view:
            await view.until(lambda _: True)

    async def toggle_folds(self) -> None:
        """Unfold the messages that are on screen. If none of them is folded, fold all messages again."""
        if displayed := self._displayed:
            folded = [layout.message for layout in self.transcript.in_sight if layout.can_unfold]
            if not folded:
                displayed.unfolded.clear()
            for message in folded:
                await displayed.unfold(message)
            self.redraw()

    @on(TranscriptWidget.Stale)
    def redraw(self) -> None:
        """Draw the transcript and the panels, and load older messages if the top is in sight."""
        self._redraw_scheduled = False
        displayed = self._displayed
        if displayed and self.transcript.following:
            displayed.trim()
        state, messages = displayed.read() if displayed else (None, [])
        self.state = state
        known = {message.id for message in messages}
        known |= {entry.id for entry in (state.pending if state else ())}
        messages += [message for message in self._unconfirmed() if message.id not in known]
        unfolded = displayed.unfolded if displayed else ()
        agents = state.agents if state else ()
        self.transcript.show(messages, agents, unfolded, self._empty_hint())
        self.query_one(AllowedPanel).show(state.allowed_tools if state else ())
        self.query_one(PendingPanel).show(state)
        self.query_one(ChildPanel).show(state.children if state else ())
        self.query_one(QuestionPanel).show(
            self._client.run(state.id) if state else None, state.questions if state else ()
        )
        wants_older = displayed and messages and not displayed.at_start and not self.transcript.scroll_y
        if displayed and wants_older and (not self._paging or self._paging.is_finished):
            self._paging = self.run_worker(partial(self._load_older, displayed))

    def draw_status(self, row: RunSummary | None, now: float, live: bool) -> None:
        """Draw the status line: a spinner and what the run is doing, or how its last exchange ended.

        `row` is the run's row in the status feed, which stands in for the state until the snapshot has come.
        """
        if state := self.state:
            turns = [turn for turn in state.turns if turn.state not in TERMINAL_STATES]
            activity = activity_of(state)
            started_at = min((turn.started_at for turn in turns), default=None)
            doing = ", ".join(map(turn_status, turns)) or run_status(state)
        else:
            activity = activity_of(row) if row else "idle"
            started_at = row.started_at if row else None
            doing = ""
        if activity == "idle" and self._unconfirmed():
            activity = "working"
            doing = "sending"
        if activity == "idle":
            self._status.show(_outcome(state) if state else Content())
        else:
            doing = "waiting for you" if activity == "waiting_for_user" else doing or "working"
            self._status.show(activity_indicator(activity, started_at, now, live=live) + one_line(doing))

    def _unconfirmed(self) -> list[Message]:
        return [message for tab, message in self.sending.values() if self._tab and tab == self._tab.id]

    def _empty_hint(self) -> str:
        """Return what to show in place of a transcript that has no messages."""
        if self.state:
            return one_line(f"Write to {', '.join(self.state.agents)}.")
        return "Loading…" if self._bound else "ctrl+t starts a new run. ctrl+o opens one."

    async def _follow(self, tab: Tab) -> None:
        async def follow() -> None:
            async with tab.watch() as self._view:
                async for step in self._view.steps():
                    self._apply(step.events)

        await read_patiently(follow)

    def _apply(self, events: Sequence[Event]) -> None:
        """Apply and draw one step of the tab's view."""
        first = events[0]
        if isinstance(first, Resynced):
            for message in self._displayed.read()[1] if self._displayed else ():
                if message.status == "streaming":
                    self.transcript.forget(message.id)
            self._displayed = first.state and DisplayedRun(self._client.run(first.state.id), first.state)
        elif self._displayed:
            self._displayed.apply(events)
        for event in events:
            self._draw(event)

    def _draw(self, event: Event) -> None:
        """Draw a delta at once. Anything else schedules a redraw."""
        if isinstance(event, DataReplaced):
            self.transcript.forget(event.message_id)
        if isinstance(event, QuestionClosed) and event.answered and event.question_id not in self.answered:
            by = f" by {event.author}" if event.author else ""
            self.post_message(
                ShowHint(f"Answered on another screen{by}: {one_line(format_answer(event.value), 60)}")
            )
        match event:
            case TextAppended(id, text, kind):
                self.transcript.add(id, [PROSE[kind](text)])
            case PartsAdded(id, parts):
                self.transcript.add(id, parts)
            case _ if not self._redraw_scheduled:  # one redraw for all the events that are waiting
                self._redraw_scheduled = True
                self.call_later(self.redraw)

    async def _load_older(self, displayed: DisplayedRun) -> None:
        try:
            await read_patiently(displayed.load_older)
        except RunwireError:
            return  # the next scroll to the top asks again
        self.call_later(self.redraw)


def _outcome(state: RunState) -> Content:
    """Return the status line of an idle run: the error if a turn failed, or else its agents and usage."""
    for turn in state.turns:
        if turn.state == "failed":
            text = f"✗ {turn.agent} failed: {turn.error or turn.reason}"
            return Content.styled(one_line(text), "$text-error")
    usage = state.usage
    stopped = any(turn.state == "stopped" for turn in state.turns)
    facts = ["stopped" if stopped else "idle", ", ".join(state.agents)]
    if usage.input_tokens or usage.output_tokens:
        facts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    return Content.styled(one_line(" · ".join(facts)), "$text-muted")
