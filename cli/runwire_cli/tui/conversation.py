"""What the user does to the run on screen: send, edit, recall, answer, stop and regenerate."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message as Notice
from textual.widgets import Static

from runwire import Client, Message, Run, RunState, RunwireError, Tab, Text
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.composer import Composer, mentioned
from runwire_cli.tui.panels import AllowedPanel, PendingPanel
from runwire_cli.tui.question_panel import QuestionPanel, Told
from runwire_cli.tui.run_pane import RunPane
from runwire_protocol.commands import Mode
from runwire_protocol.ids import new_id

UNTITLED = "New run"
"""The title of a run that was started here, until its first message gives it one."""


class Conversation(Vertical):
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

    class RunWanted(Notice):
        """There is a message to send, and no run to send it to."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.pane, self.composer = RunPane(client), Composer(self.submit)
        self._client = client
        self._tab: Tab | None = None
        self._run: Run | None = None
        self._drafts: dict[str, str] = {}
        self._set_aside = ""
        """What was in the composer before it was lent to a pending entry."""
        self._failed: dict[tuple[str, str, Mode | None], str] = {}
        """The id of the last send that got no reply. It may be stored, so its repeat takes the same id."""
        self._notice = Static(id="notice")

    def compose(self) -> ComposeResult:
        yield self.pane
        yield self._notice
        yield self.composer

    def open(self, tab: Tab | None, run_id: str | None, kept: RunState | None) -> None:
        self._end_edit()
        if self._tab:
            self._drafts[self._tab.id] = self.composer.take()
        self._tab, self._run = tab, self._client.run(run_id) if run_id else None
        self.composer.put(self._drafts.pop(tab.id, "") if tab else "")
        self.composer.focus()
        self.tell("")
        self.pane.open(tab, kept, bound=bool(run_id))

    def tell(self, text: str) -> None:
        self._notice.update(Content(one_line(text)))
        self._notice.display = bool(text)

    def attempt(self, work: Coroutine[Any, Any, object]) -> None:
        """Do something that needs the broker without holding up the keys, and say so if it is refused."""

        async def attempt() -> None:
            try:
                await work
            except RunwireError as error:
                self.tell(error.message)

        self.tell("")
        self.run_worker(attempt())

    def submit(self) -> None:
        if not self.composer.text.strip():
            return
        if not (self._tab and self._run):
            self.post_message(self.RunWanted())
        elif entry_id := self.composer.editing:
            self.attempt(self._save(self._tab, self._run, entry_id, self._end_edit()))
        else:
            text, mode = self.composer.take(), self.composer.mode
            id = self._failed.pop((self._run.id, text, mode), None) or new_id()
            self.pane.sending[id] = self._tab.id, Message(id, "sending", (Text(text),))
            self.pane.redraw()
            self.pane.transcript.follow()
            self.attempt(self._send(self._tab, self._run, self.pane.state, id, text, mode))

    async def _send(
        self, tab: Tab, run: Run, state: RunState | None, id: str, text: str, mode: Mode | None
    ) -> None:
        try:
            state = state or await run.state()
            to = mentioned(text, state, mode)
            sent = await run.send(text, id=id, mode=mode, to=to)
        except RunwireError as error:
            self._failed = {(run.id, text, mode): id} if error.code == "unreachable" else {}
            self._give_back(tab, text)
            self.tell(f"Not sent. {error.message}")
        else:
            if sent.run_id != run.id:
                verb = "Queued for" if sent.generation is None else "Sent to"
                self.tell(f"{verb} the sub-agent {to or sent.run_id}. Open it to see the answer.")
            with suppress(RunwireError):  # the tab was left meanwhile, or the next send gives the title
                if state.title == UNTITLED:
                    await run.update(title=one_line(text, 60))
                await self.pane.catch_up()
        del self.pane.sending[id]
        self.pane.call_later(self.pane.redraw)

    def _give_back(self, tab: Tab, text: str) -> None:
        if not (self._tab and self._tab.id == tab.id):
            self._drafts[tab.id] = f"{text}\n{self._drafts.get(tab.id, '')}".rstrip("\n")
        elif self.composer.editing:
            self._set_aside = f"{text}\n{self._set_aside}".rstrip("\n")
        else:
            self.composer.put(text)

    @on(PendingPanel.OptionSelected, "PendingPanel")
    def _edit(self, event: PendingPanel.OptionSelected) -> None:
        async def edit(run: Run, entry_id: str) -> None:
            whole = await run.message(entry_id)
            if run is self._run:
                self._end_edit()
                self._set_aside = self.composer.take()
                self.composer.put(whole.text, editing=entry_id)
                self.composer.focus()

        if self._run and event.option_id and self._is_queued(event.option_id):
            self.attempt(edit(self._run, event.option_id))

    async def _save(self, tab: Tab, run: Run, entry_id: str, text: str) -> None:
        try:
            await run.edit_pending(entry_id, text)
        except RunwireError:
            self._give_back(tab, text)
            raise

    def _end_edit(self) -> str:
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
            self.attempt(recall(self._tab, self._run))

    def _is_queued(self, id: str) -> bool:
        pending = self.pane.state.pending if self.pane.state else ()
        queued = any(entry.id == id and entry.kind == "user" for entry in pending)
        self.tell("" if queued else "Only a queued message can be edited or recalled.")
        return queued

    @on(QuestionPanel.Answered)
    def _answer(self, event: QuestionPanel.Answered) -> None:
        if self._run:
            self.pane.answered.add(event.question.id)
            self.attempt(
                self._run.answer(
                    event.question.id, event.value, arguments=event.arguments, remember=event.remember
                )
            )

    @on(AllowedPanel.Forgotten)
    def _forget(self, event: AllowedPanel.Forgotten) -> None:
        if self._run:
            self.attempt(self._run.forget_approval(event.tool))

    def on_told(self, event: Told) -> None:
        self.tell(event.text)

    def action_escape(self) -> None:
        if not self.composer.has_focus:
            self.composer.focus()
        elif self.composer.editing:
            self._end_edit()
        elif self._run:
            state = self.pane.state  # stop what the user is looking at, and nothing that began since
            seen = state.generation if state and not self.pane.sending else None
            self.attempt(self._run.stop(generation=seen))

    def action_regenerate(self) -> None:
        if self._run:
            self.attempt(self._run.regenerate())

    def action_unfold(self) -> None:
        self.attempt(self.pane.toggle_folds())

    def action_page(self, by: int) -> None:
        asked = self.query_one(QuestionPanel)
        text = asked.query_one(VerticalScroll) if asked.has_focus_within else self.pane.transcript
        text.scroll_relative(y=by * max(1, text.size.height - 1), animate=False, immediate=True)

    def action_follow(self) -> None:
        self.pane.transcript.follow()
