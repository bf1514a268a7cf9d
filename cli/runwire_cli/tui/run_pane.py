"""One tab's run, as it is drawn. A delta goes straight to its message; any other event redraws from state."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.worker import Worker

from runwire import (
    Client,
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
from runwire.sync.message_diff import fetch
from runwire_cli.output.questions import spelling
from runwire_cli.output.status import activity_of, run_status, turn_status
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.pages import Pages
from runwire_cli.tui.panels import AllowedPanel, ChildPanel, PendingPanel
from runwire_cli.tui.question_panel import QuestionPanel, Told
from runwire_cli.tui.tabs import Line, pulse
from runwire_cli.tui.transcript import Transcript
from runwire_protocol.content.parts import PROSE
from runwire_protocol.state import TERMINAL


class RunPane(Vertical):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self.state: RunState | None = None
        """The run as of its last event that was not a delta."""
        self.sending: dict[str, tuple[str, Message]] = {}
        """The sends that the broker has not confirmed, each with its tab."""
        self.answered: set[str] = set()
        """The questions that this screen has sent an answer to."""
        self.transcript = Transcript()
        self._client = client
        self._tab: Tab | None = None
        self._bound = False
        self._view: View[RunState | None] | None = None
        self._pages: Pages | None = None
        self._paging: Worker[None] | None = None
        self._stale = False
        self._status = Line(id="status")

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
        """Nothing of the last tab is left when this returns. `kept` is drawn until the view is open."""
        self.workers.cancel_node(self)
        self._tab, self._bound, self._view, self._pages = tab, bound, None, None
        self.redraw()
        self.transcript.follow()
        if kept:
            self._pages = Pages(self._client.run(kept.id), kept)
            self.redraw()
        if tab:
            self.run_worker(self._follow(tab))

    async def catch_up(self) -> None:
        """Wait until the view holds what this client's commands have done."""
        if view := self._view:
            await view.until(lambda _: True)

    async def toggle_folds(self) -> None:
        """Show the messages that are in sight whole, or fold them again."""
        if pages := self._pages:
            folded = [block.message for block in self.transcript.in_sight if block.can_unfold]
            if not folded:
                pages.unfolded.clear()
            for message in folded:
                await pages.unfold(message)
            self.redraw()

    @on(Transcript.Stale)
    def redraw(self) -> None:
        self._stale, pages = False, self._pages
        if pages and self.transcript.following:
            pages.trim()
        state, messages = pages.read() if pages else (None, [])
        self.state = state
        known = {message.id for message in messages} | {
            entry.id for entry in (state.pending if state else ())
        }
        messages += [message for message in self._unconfirmed() if message.id not in known]
        unfolded, agents = pages.unfolded if pages else (), state.agents if state else ()
        self.transcript.show(messages, agents, unfolded, self._hint())
        self.query_one(AllowedPanel).show(state.allowed_tools if state else ())
        self.query_one(PendingPanel).show(state)
        self.query_one(ChildPanel).show(state.children if state else ())
        self.query_one(QuestionPanel).show(
            self._client.run(state.id) if state else None, state.questions if state else ()
        )
        wants_older = pages and messages and not pages.at_start and not self.transcript.scroll_y
        if pages and wants_older and (not self._paging or self._paging.is_finished):
            self._paging = self.run_worker(partial(self._load_older, pages))

    def draw_status(self, row: RunSummary | None, now: float, live: bool) -> None:
        """`row` is the run's in the status feed, which stands in until the snapshot is here."""
        if state := self.state:
            turns = [turn for turn in state.turns if turn.state not in TERMINAL]
            activity, started_at = activity_of(state), min((turn.started_at for turn in turns), default=None)
            doing = ", ".join(map(turn_status, turns)) or run_status(state)
        else:
            activity, started_at, doing = (
                (activity_of(row), row.started_at, "") if row else ("idle", None, "")
            )
        if activity == "idle" and self._unconfirmed():
            activity, doing = "working", "sending"
        if activity == "idle":
            self._status.show(_outcome(state) if state else Content())
        else:
            doing = "waiting for you" if activity == "waiting_for_user" else doing or "working"
            self._status.show(pulse(activity, started_at, now, live=live) + one_line(doing))

    def _unconfirmed(self) -> list[Message]:
        return [message for tab, message in self.sending.values() if self._tab and tab == self._tab.id]

    def _hint(self) -> str:
        if self.state:
            return one_line(f"Write to {', '.join(self.state.agents)}.")
        return "Loading…" if self._bound else "ctrl+t starts a new run. ctrl+o opens one."

    async def _follow(self, tab: Tab) -> None:
        async def follow() -> None:
            async with tab.watch() as self._view:
                async for event in self._view:
                    self._apply(event)

        await fetch(follow)

    def _apply(self, event: Event) -> None:
        if isinstance(event, Resynced):
            for message in self._pages.read()[1] if self._pages else ():
                if message.status == "streaming":
                    self.transcript.forget(message.id)
            self._pages = event.state and Pages(self._client.run(event.state.id), event.state)
        elif self._pages:
            self._pages.apply(event)
        if isinstance(event, QuestionClosed) and event.answered and event.question_id not in self.answered:
            by = f" by {event.author}" if event.author else ""
            self.post_message(Told(f"Answered on another screen{by}: {one_line(spelling(event.value), 60)}"))
        match event:
            case TextAppended(id, text, kind):
                self.transcript.add(id, [PROSE[kind](text)])
            case PartsAdded(id, parts):
                self.transcript.add(id, parts)
            case _ if not self._stale:  # one redraw for all the events that are waiting
                self._stale = True
                self.call_later(self.redraw)

    async def _load_older(self, pages: Pages) -> None:
        try:
            await fetch(pages.load_older)
        except RunwireError:
            return  # the next scroll to the top asks again
        self.call_later(self.redraw)


def _outcome(state: RunState) -> Content:
    """How the last exchange ended, if not well, and what the run has used."""
    for turn in state.turns:
        if turn.state == "failed":
            text = f"✗ {turn.agent} failed: {turn.error or turn.reason}"
            return Content.styled(one_line(text), "$text-error")
    usage, stopped = state.usage, any(turn.state == "stopped" for turn in state.turns)
    facts = ["stopped" if stopped else "idle", ", ".join(state.agents)]
    if usage.input_tokens or usage.output_tokens:
        facts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    return Content.styled(one_line(" · ".join(facts)), "$text-muted")
