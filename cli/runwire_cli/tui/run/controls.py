"""Carries out what the user does to the run on screen: send, edit, recall, answer, stop and regenerate."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message as TextualMessage
from textual.widgets import Static

from runwire import Client, Message, Run, RunState, RunwireError, Tab, Text
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.hints import ShowHint
from runwire_cli.tui.panels.lists import AllowedPanel, PendingPanel
from runwire_cli.tui.panels.question_panel import QuestionPanel
from runwire_cli.tui.run.composer import Composer, mentioned
from runwire_cli.tui.run.pane import RunPane, UnconfirmedSend
from runwire_protocol.commands import Mode
from runwire_protocol.ids import new_id

UNTITLED = "New run"
"""The title of a run that was started here, until its first message gives it one."""


class RunControls(Vertical):
    """The run's pane above the composer, with the keys and handlers that send commands to the run."""

    BINDINGS: ClassVar = [
        Binding("escape", "escape", "Stop"),
        Binding("ctrl+r", "regenerate", "Again", tooltip="Answer the last message again"),
        Binding("ctrl+l", "unfold", "Show whole, or fold", show=False),
        Binding("tab", "app.focus_previous", "Up to the question or the panels", show=False),
        Binding("shift+tab", "app.focus_next", "Down again", show=False),
        Binding("pageup", "page(-1)", "Scroll up", show=False, priority=True),
        Binding("pagedown", "page(1)", "Scroll down", show=False, priority=True),
        Binding("ctrl+end", "follow", "Scroll to the end", show=False),
    ]

    class RunWanted(TextualMessage):
        """Posted when the user submits a message in a tab that has no run, so that the app starts one."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.pane = RunPane(client)
        self.composer = Composer(self.submit)
        self._client = client
        self._tab: Tab | None = None
        self._run: Run | None = None
        self._drafts: dict[str, str] = {}
        """The unsent text of each tab that is not on screen, by the tab's id."""
        self._set_aside = ""
        """The text that was in the composer before the user began to edit a queued message in it."""
        self._unanswered_send: dict[tuple[str, str, Mode | None], str] = {}
        """The id of the last send that got no reply, by its run, text and mode.

        The broker may have stored it, so sending the same again reuses the id.
        """
        self._hint_line = Static(id="hint")

    def compose(self) -> ComposeResult:
        yield self.pane
        yield self._hint_line
        yield self.composer

    def open(self, tab: Tab | None, run_id: str | None, kept: RunState | None) -> None:
        """Switch to another tab, and swap the composer's draft for that tab's.

        `kept` is the run's state from `KeptViews`, if it has one. It is drawn until the tab's view is open.
        """
        self._end_edit()
        if self._tab:
            self._drafts[self._tab.id] = self.composer.take()
        self._tab = tab
        self._run = self._client.run(run_id) if run_id else None
        self.composer.put(self._drafts.pop(tab.id, "") if tab else "")
        self.composer.focus()
        self.show_hint("")
        self.pane.open(tab, kept, bound=bool(run_id))

    def show_hint(self, text: str) -> None:
        """Show `text` on the line above the composer. An empty text hides the line."""
        self._hint_line.update(Content(one_line(text)))
        self._hint_line.display = bool(text)

    def run_in_background(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work`, which needs the broker, without holding up the keys. If it is refused, show why."""

        async def attempt() -> None:
            try:
                await work
            except RunwireError as error:
                self.show_hint(error.message)

        self.show_hint("")
        self.run_worker(attempt())

    def submit(self) -> None:
        """Send the composer's text and draw it at once, or save it if it is an edit of a queued message."""
        if not self.composer.text.strip():
            return
        if not (self._tab and self._run):
            self.post_message(self.RunWanted())
        elif entry_id := self.composer.editing:
            self.run_in_background(self._save(self._tab, self._run, entry_id, self._end_edit()))
        else:
            text = self.composer.take()
            mode = self.composer.mode
            id = self._unanswered_send.pop((self._run.id, text, mode), None) or new_id()
            self.pane.sending[id] = UnconfirmedSend(self._tab.id, Message(id, "sending", (Text(text),)))
            self.pane.redraw()
            self.pane.transcript.follow()
            self.run_in_background(self._send(self._tab, self._run, self.pane.state, id, text, mode))

    async def _send(
        self, tab: Tab, run: Run, state: RunState | None, id: str, text: str, mode: Mode | None
    ) -> None:
        """Send a message that is already drawn as unconfirmed. If that fails, give its text back."""
        try:
            state = state or await run.state()
            to = mentioned(text, state, mode)
            sent = await run.send(text, id=id, mode=mode, to=to)
        except RunwireError as error:
            self._unanswered_send = {(run.id, text, mode): id} if error.code == "unreachable" else {}
            self._give_back(tab, text)
            self.show_hint(f"Not sent. {error.message}")
        else:
            if sent.run_id != run.id:
                verb = "Queued for" if sent.generation is None else "Sent to"
                self.show_hint(f"{verb} the sub-agent {to or sent.run_id}. Open it to see the answer.")
            # A failure here is harmless: the user has left the tab, or the next send sets the title.
            with suppress(RunwireError):
                if state.title == UNTITLED:
                    await run.update(title=one_line(text, 60))
                await self.pane.catch_up()
        del self.pane.sending[id]
        self.pane.call_later(self.pane.redraw)

    def _give_back(self, tab: Tab, text: str) -> None:
        """Put text that was not sent or was recalled back into its tab's draft, before whatever is there."""
        if not (self._tab and self._tab.id == tab.id):
            self._drafts[tab.id] = f"{text}\n{self._drafts.get(tab.id, '')}".rstrip("\n")
        elif self.composer.editing:
            self._set_aside = f"{text}\n{self._set_aside}".rstrip("\n")
        else:
            self.composer.put(text)

    @on(PendingPanel.OptionSelected, "PendingPanel")
    def _edit(self, event: PendingPanel.OptionSelected) -> None:
        """Load the chosen queued message into the composer, and set the draft aside."""

        async def edit(run: Run, entry_id: str) -> None:
            whole = await run.message(entry_id)
            if run is self._run:
                self._end_edit()
                self._set_aside = self.composer.take()
                self.composer.put(whole.text, editing=entry_id)
                self.composer.focus()

        if self._run and event.option_id and self._is_queued(event.option_id):
            self.run_in_background(edit(self._run, event.option_id))

    async def _save(self, tab: Tab, run: Run, entry_id: str, text: str) -> None:
        try:
            await run.edit_pending(entry_id, text)
        except RunwireError:
            self._give_back(tab, text)
            raise

    def _end_edit(self) -> str:
        """Stop editing a queued message and restore the draft. Return the edited text, if any."""
        if not self.composer.editing:
            return ""
        text = self.composer.take()
        self.composer.put(self._set_aside)
        return text

    @on(PendingPanel.Recalled)
    def _recall(self, event: PendingPanel.Recalled) -> None:
        async def recall(tab: Tab, run: Run) -> None:
            whole = await run.message(event.entry_id)
            await run.recall(event.entry_id)
            self._give_back(tab, whole.text)
            self.composer.focus()

        if self._tab and self._run and self._is_queued(event.entry_id):
            self.run_in_background(recall(self._tab, self._run))

    def _is_queued(self, id: str) -> bool:
        """Whether the pending entry is a queued message. If it is not, tell the user so."""
        pending = self.pane.state.pending if self.pane.state else ()
        queued = any(entry.id == id and entry.kind == "user" for entry in pending)
        self.show_hint("" if queued else "Only a queued message can be edited or recalled.")
        return queued

    @on(QuestionPanel.AnswerGiven)
    def _answer(self, event: QuestionPanel.AnswerGiven) -> None:
        if self._run:
            self.pane.answered.add(event.question.id)
            self.run_in_background(
                self._run.answer(
                    event.question.id, event.value, arguments=event.arguments, remember=event.remember
                )
            )

    @on(AllowedPanel.Forgotten)
    def _forget(self, event: AllowedPanel.Forgotten) -> None:
        if self._run:
            self.run_in_background(self._run.forget_approval(event.tool))

    @on(ShowHint)
    def _on_hint(self, event: ShowHint) -> None:
        self.show_hint(event.text)

    def action_escape(self) -> None:
        """Go back to the composer, or cancel an edit, or else stop the run."""
        if not self.composer.has_focus:
            self.composer.focus()
        elif self.composer.editing:
            self._end_edit()
        elif self._run:
            # Naming the generation stops only what the user is looking at, and nothing that began since.
            state = self.pane.state
            seen = state.generation if state and not self.pane.sending else None
            self.run_in_background(self._run.stop(generation=seen))

    def action_regenerate(self) -> None:
        if self._run:
            self.run_in_background(self._run.regenerate())

    def action_unfold(self) -> None:
        self.run_in_background(self.pane.toggle_folds())

    def action_page(self, by: int) -> None:
        """Scroll by pages: in the question if that has the focus, or else in the transcript."""
        asked = self.query_one(QuestionPanel)
        text = asked.query_one(VerticalScroll) if asked.has_focus_within else self.pane.transcript
        text.scroll_relative(y=by * max(1, text.size.height - 1), animate=False, immediate=True)

    def action_follow(self) -> None:
        self.pane.transcript.follow()
