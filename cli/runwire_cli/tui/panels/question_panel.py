"""The panel that shows a run's oldest open question and takes its answer.

A question may be answered on another screen just as the user presses a key, and the next one takes its place.
That key must not answer a question that nobody has read. So when a question closely follows another, the
panel refuses any choice for a moment, unless the user first moves among the choices.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.events import Key
from textual.message import Message
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option
from textual.worker import Worker

from runwire import Question, Run, RunwireError
from runwire.internal import whole_question
from runwire_cli.output.diffs import diff_lines
from runwire_cli.output.questions import (
    LONG_CHARS,
    always_allow_note,
    format_answer,
    format_arguments,
    parse_arguments,
)
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.hints import ShowHint
from runwire_cli.tui.basics.safe_drawing import draw_or_placeholder, printable
from runwire_cli.tui.panels.arguments_editor import ArgumentsEditor, editable_json
from runwire_cli.tui.transcript.rows import FOLDED_ROWS
from runwire_protocol.content.values import as_text

ARGUMENTS_START_CHARS = 60
"""How much of a call's long arguments is shown above its diff. They are shown whole below it."""
LOCKED_S = 0.9
"""How long the panel refuses any choice, after showing a question that closely follows another."""
CLOSELY_FOLLOWS_S = 5
"""A question follows closely if it appears within this time of the last one leaving the screen."""
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-accent"}


def question_text(question: Question) -> Content:
    """Return what the panel shows of a question: its prompt and data, or its call and diff."""
    if call := question.call:
        name = (one_line(call.name), "bold")
        arguments = printable(format_arguments(call))
        diff = [(f"\n{printable(line)}", _DIFF_STYLES.get(line[0], "")) for line in diff_lines(question)]
        if diff and len(arguments) > LONG_CHARS:  # the arguments would push the diff out of sight
            return Content.assemble(name, f" {arguments[:ARGUMENTS_START_CHARS]}…", *diff, f"\n{arguments}")
        return Content.assemble(name, " ", arguments, *diff)
    data = "" if question.data is None else f"\n{printable(as_text(question.data))}"
    return Content.assemble(printable(question.prompt), (data, "$text-muted"))


def _options(question: Question) -> list[Option]:
    """Return a question's choices as options, with "always allow" and "edit" where it permits them."""
    options = [Option(Content(f"• {one_line(format_answer(choice))}")) for choice in question.choices or ()]
    if question.call and question.rememberable:
        what = one_line(question.call.name + always_allow_note(question))
        options.append(Option(Content(f"• always allow {what}"), "remember"))
    if question.editable:
        options.append(Option(Content("• edit the arguments"), "edit"))
    return options


class QuestionPanel(VerticalGroup):
    """Shows a question with its choices, or with a line to type in. It is hidden while none is open."""

    @dataclass
    class AnswerGiven(Message):
        """Posted when the user answers the question. `arguments` are those of an edited call."""

        question: Question
        value: Any
        arguments: dict[str, Any] | None = None
        remember: bool = False

    _question: Question | None = None
    _last_left_at = _locked_until = -math.inf

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static()
        yield OptionList(compact=True)
        yield Input(placeholder="Your answer", compact=True)
        yield ArgumentsEditor()

    def show(self, run: Run | None, questions: Sequence[Question]) -> None:
        """Show the first of a run's open questions. If it is already shown, only the count is updated."""
        question = questions[0] if questions else None
        self.display = bool(question)
        if question:
            count = f", 1 of {len(questions)}" if len(questions) > 1 else ""
            self.border_title = ("Approve this call?" if question.call else "Question") + count
        if (question and question.id) == (self._question and self._question.id):
            return
        now = time.monotonic()
        if self._question:
            self._last_left_at = now
        self._locked_until = now + LOCKED_S if now < self._last_left_at + CLOSELY_FOLLOWS_S else now
        self._question = question
        if self.has_focus_within:
            self.screen.set_focus(self.screen.query_one("Composer"))
        self.query_one(ArgumentsEditor).close()
        if run and question:
            self._draw(question)
            self._loading: Worker[None] = self.run_worker(
                partial(self._load_whole, run, question), exclusive=True
            )

    def _draw(self, question: Question) -> None:
        self._draw_text(question)
        self.query_one(VerticalScroll).scroll_home(animate=False)
        choices = self.query_one(OptionList)
        text_input = self.query_one(Input)
        choices.set_options(_options(question))
        choices.display = bool(question.choices)
        text_input.display = not question.choices
        text_input.value = ""

    async def _load_whole(self, run: Run, question: Question) -> None:
        """If the run's state has only part of an approval's arguments, fetch them whole and draw them."""
        loaded = await whole_question(run, question)
        if loaded is not question and self._question is question:
            self._question = loaded
            self._draw_text(loaded)

    def _draw_text(self, question: Question) -> None:
        text = draw_or_placeholder(question_text, question)
        self.query_one(Static).update(text)
        is_long = len(text) > LONG_CHARS or text.plain.count("\n") >= FOLDED_ROWS
        more = f"{len(text):,} characters: " if is_long else ""
        self.border_subtitle = f"{more}tab comes here, {'pagedown scrolls, ' if more else ''}enter answers"

    def on_descendant_focus(self) -> None:
        self.query_one(OptionList).action_first()
        scroll = self.query_one(VerticalScroll)
        scroll.can_focus = scroll.max_scroll_y > 0

    def on_key(self, event: Key) -> None:
        if event.key in ("up", "down"):  # whoever moves among the choices is looking at them
            self._locked_until = -math.inf

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        question = self._question
        if not (question and question.choices and event.option in event.option_list.options):
            return
        value = True if event.option_id else question.choices[event.option_index]
        if time.monotonic() < self._locked_until:
            self.post_message(ShowHint("Not answered: this is another question. Read it first."))
        elif value and question.call and question.call.dropped_chars:
            self.post_message(ShowHint("Not answered: its arguments are still loading."))
        elif event.option_id == "edit" and question.call:
            self.query_one(ArgumentsEditor).open(question.id, question.call.arguments)
            event.option_list.display = False  # its "yes" would approve the unedited call
            self.border_subtitle = "enter approves with these, ctrl+j starts a line, esc goes back"
        else:
            self.post_message(self.AnswerGiven(question, value, remember=event.option_id == "remember"))

    @on(ArgumentsEditor.Submitted)
    def _approve_edited(self, event: ArgumentsEditor.Submitted) -> None:
        """Approve the call with the edited arguments.

        The editor stays open until the question closes, so that nothing typed is lost if the broker refuses
        them.
        """
        question = self._question
        if not (question and question.call and question.id == event.question_id):
            return
        # Unchanged arguments may mean that enter was pressed once too often.
        if event.text == editable_json(question.call.arguments):
            self.post_message(ShowHint("Not answered: nothing is changed. esc goes back."))
            return
        try:
            self.post_message(self.AnswerGiven(question, True, parse_arguments(event.text)))
        except RunwireError as error:
            self.post_message(ShowHint(f"Not answered. {error.message}"))

    @on(ArgumentsEditor.EditingLeft)
    def _stop_editing(self) -> None:
        if self._question:
            self._draw(self._question)
            self.screen.set_focus(self.query_one(OptionList))
            self.query_one(ArgumentsEditor).close()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._question and event.value:
            self.post_message(self.AnswerGiven(self._question, event.value))
