"""The oldest open question. A key or a click that was meant for one never answers the next."""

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
from runwire_cli.output.diffs import diff_lines
from runwire_cli.output.questions import LONG_CHARS, arguments_of, grant_of, parse_arguments, spelling
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.arguments_editor import ArgumentsEditor, editable_json
from runwire_cli.tui.panels import contained
from runwire_cli.tui.rows import FOLDED_ROWS, printable
from runwire_protocol.content.values import as_text

ARGUMENTS_START_CHARS = 60
STEADY_S = 0.9
AIMED_S = 5
"""A question that comes within `AIMED_S` of the last one's leaving takes no choice for `STEADY_S`."""
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-accent"}


def question_text(question: Question) -> Content:
    if call := question.call:
        name, arguments = (one_line(call.name), "bold"), printable(arguments_of(call))
        diff = [(f"\n{printable(line)}", _DIFF_STYLES.get(line[0], "")) for line in diff_lines(question)]
        if diff and len(arguments) > LONG_CHARS:  # they would push the diff out of sight
            return Content.assemble(name, f" {arguments[:ARGUMENTS_START_CHARS]}…", *diff, f"\n{arguments}")
        return Content.assemble(name, " ", arguments, *diff)
    data = "" if question.data is None else f"\n{printable(as_text(question.data))}"
    return Content.assemble(printable(question.prompt), (data, "$text-muted"))


def _options(question: Question) -> list[Option]:
    options = [Option(Content(f"• {one_line(spelling(choice))}")) for choice in question.choices or ()]
    if question.call and question.rememberable:
        what = one_line(question.call.name + grant_of(question))
        options.append(Option(Content(f"• always allow {what}"), "remember"))
    if question.editable:
        options.append(Option(Content("• edit the arguments"), "edit"))
    return options


class Told(Message):
    """Something for the line above the composer."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class QuestionPanel(VerticalGroup):
    @dataclass
    class Answered(Message):
        question: Question
        value: Any
        arguments: dict[str, Any] | None = None
        remember: bool = False

    _question: Question | None = None
    _left_at = _steady_at = -math.inf

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static()
        yield OptionList(compact=True)
        yield Input(placeholder="Your answer", compact=True)
        yield ArgumentsEditor()

    def show(self, run: Run | None, questions: Sequence[Question]) -> None:
        question = questions[0] if questions else None
        self.display = bool(question)
        if question:
            count = f", 1 of {len(questions)}" if len(questions) > 1 else ""
            self.border_title = ("Approve this call?" if question.call else "Question") + count
        if (question and question.id) == (self._question and self._question.id):
            return
        now = time.monotonic()
        self._left_at = now if self._question else self._left_at
        self._steady_at = now + STEADY_S if now < self._left_at + AIMED_S else now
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
        choices, words = self.query_one(OptionList), self.query_one(Input)
        choices.set_options(_options(question))
        choices.display, words.display, words.value = bool(question.choices), not question.choices, ""

    async def _load_whole(self, run: Run, question: Question) -> None:
        if (loaded := await run._whole(question)) is not question and self._question is question:
            self._question = loaded
            self._draw_text(loaded)

    def _draw_text(self, question: Question) -> None:
        self.query_one(Static).update(text := contained(question_text, question))
        is_long = len(text) > LONG_CHARS or text.plain.count("\n") >= FOLDED_ROWS
        more = f"{len(text):,} characters: " if is_long else ""
        self.border_subtitle = f"{more}tab comes here, {'pagedown scrolls, ' if more else ''}enter answers"

    def on_descendant_focus(self) -> None:
        self.query_one(OptionList).action_first()
        scroll = self.query_one(VerticalScroll)
        scroll.can_focus = scroll.max_scroll_y > 0

    def on_key(self, event: Key) -> None:
        if event.key in ("up", "down"):  # whoever moves among the choices is looking at them
            self._steady_at = -math.inf

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not (
            (question := self._question) and question.choices and event.option in event.option_list.options
        ):
            return
        value = True if event.option_id else question.choices[event.option_index]
        if time.monotonic() < self._steady_at:
            self.post_message(Told("Not answered: this is another question. Read it first."))
        elif value and question.call and question.call.dropped_chars:
            self.post_message(Told("Not answered: its arguments are still loading."))
        elif event.option_id == "edit" and question.call:
            self.query_one(ArgumentsEditor).open(question.id, question.call.arguments)
            event.option_list.display = False  # its "yes" would approve the call as it was
            self.border_subtitle = "enter approves with these, ctrl+j starts a line, esc goes back"
        else:
            self.post_message(self.Answered(question, value, remember=event.option_id == "remember"))

    @on(ArgumentsEditor.Submitted)
    def _approve_edited(self, event: ArgumentsEditor.Submitted) -> None:
        """The editor stays until the question closes, so a refusal loses nothing."""
        if not ((question := self._question) and question.call and question.id == event.question_id):
            return
        if event.text == editable_json(question.call.arguments):  # as after one enter too many
            self.post_message(Told("Not answered: nothing is changed. esc goes back."))
            return
        try:
            self.post_message(self.Answered(question, True, parse_arguments(event.text)))
        except RunwireError as error:
            self.post_message(Told(f"Not answered. {error.message}"))

    @on(ArgumentsEditor.Left)
    def _stop_editing(self) -> None:
        if self._question:
            self._draw(self._question)
            self.screen.set_focus(self.query_one(OptionList))
            self.query_one(ArgumentsEditor).close()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._question and event.value:
            self.post_message(self.Answered(self._question, event.value))
