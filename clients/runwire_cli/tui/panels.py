"""What stands beside the transcript: pending entries, children and questions. None takes the focus itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from runwire import CallState, ChildState, Pending, Question, RunState
from runwire_cli.questions import spelling
from runwire_cli.terminal import one_line
from runwire_cli.tui.rows import BROKEN, printable
from runwire_protocol.values import as_text

T = TypeVar("T")

MOST_CHILDREN = 200
ROW_CHARS = 200


def contained(draw: Callable[[T], Content], item: T) -> Content:
    try:
        return draw(item)
    except Exception:
        return Content.styled(BROKEN, "$text-error")


def pending_row(entry: Pending) -> Content:
    text = one_line(entry.text[: ROW_CHARS * 2], ROW_CHARS)
    if entry.kind == "user":
        return Content.assemble(("queued ", "$text-accent"), text)
    sign, style = ("✗", "$text-error") if entry.is_error else ("✓", "$text-success")
    return Content.assemble((f"{sign} {one_line(entry.source or entry.kind)} ", style), text)


def call_row(call: CallState) -> Content:
    progress = one_line(call.progress or "no result yet", ROW_CHARS)
    return Content.assemble((f"→ {one_line(call.name)} ", "$text-warning"), (progress, "$text-muted"))


def child_row(child: ChildState) -> Content:
    sign, style = {"idle": ("·", "$text-muted"), "waiting_for_user": ("?", "$text-warning")}.get(
        child.activity, ("▸", "$text-accent")
    )
    activity = one_line(child.activity.replace("_", " "))
    return Content.assemble((f"{sign} ", style), f"@{one_line(child.name)} ", (activity, style))


def question_text(question: Question) -> Content:
    if call := question.call:
        cut = f" … and {call.dropped_chars:,} more characters" if call.dropped_chars else ""
        arguments = printable(as_text(call.arguments))
        return Content.assemble((one_line(call.name), "bold"), " ", arguments, (cut, "$text-warning"))
    data = "" if question.data is None else f"\n{printable(as_text(question.data))}"
    return Content.assemble(printable(question.prompt), (data, "$text-muted"))


class Panel(OptionList):
    """A list that shows only while it has rows, and keeps its cursor on the same item as they change."""

    def fill(self, title: str, rows: dict[str, Content]) -> None:
        self.border_title, self.display = title, bool(rows)
        if list(rows.items()) != [(option.id, option.prompt) for option in self.options]:
            current = self.highlighted_option and self.highlighted_option.id
            self.set_options(Option(text, id) for id, text in rows.items())
            self.highlighted = list(rows).index(current) if current in rows else None
        if self.has_focus and not rows:
            self.screen.query_one("Composer").focus()

    def on_focus(self) -> None:
        if self.highlighted is None:
            self.action_first()


class PendingPanel(Panel):
    BINDINGS: ClassVar = [Binding("enter", "select", "Edit"), Binding("delete,backspace", "recall", "Recall")]

    @dataclass
    class Recalled(Message):
        entry_id: str

    def show(self, state: RunState | None) -> None:
        pending, calls = (state.pending, state.calls) if state else ((), ())
        rows = {f"call {call.id}": contained(call_row, call) for call in calls}
        rows |= {entry.id: contained(pending_row, entry) for entry in pending}
        self.fill("Pending, held until the next send" if state and state.held else "Pending", rows)

    def action_recall(self) -> None:
        if (option := self.highlighted_option) and option.id:
            self.post_message(self.Recalled(option.id))


class ChildPanel(Panel):
    BINDINGS: ClassVar = [Binding("enter", "select", "Open")]

    def show(self, children: Sequence[ChildState]) -> None:
        shown = sorted(children, key=lambda child: child.activity == "idle")[:MOST_CHILDREN]
        title = "Sub-agents" + (f", {len(shown)} of {len(children):,}" if len(shown) < len(children) else "")
        self.fill(title, {child.run_id: contained(child_row, child) for child in shown})


class QuestionPanel(VerticalGroup):
    """The oldest open question."""

    @dataclass
    class Answered(Message):
        question: Question
        value: Any

    _question: Question | None = None

    def compose(self) -> ComposeResult:
        self.border_subtitle = "tab comes here, enter answers"
        with VerticalScroll(can_focus=False):
            yield Static()
        yield OptionList(compact=True)
        yield Input(placeholder="Your answer", compact=True)

    def show(self, questions: Sequence[Question]) -> None:
        question = questions[0] if questions else None
        self.display = bool(question)
        if question:
            count = f", 1 of {len(questions)}" if len(questions) > 1 else ""
            self.border_title = ("Approve this call?" if question.call else "Question") + count
        if question == self._question:
            return
        self._question = question
        if self.has_focus_within:  # a key that was meant for the last question must not answer this one
            self.screen.set_focus(self.screen.query_one("Composer"))
        if question:
            self.query_one(Static).update(contained(question_text, question))
            choices, words = self.query_one(OptionList), self.query_one(Input)
            choices.set_options(
                Content(f"• {one_line(spelling(choice))}") for choice in question.choices or ()
            )
            choices.display, words.display, words.value = bool(question.choices), not question.choices, ""

    def on_descendant_focus(self) -> None:
        self.query_one(OptionList).action_first()
        scroll = self.query_one(VerticalScroll)
        scroll.can_focus = scroll.max_scroll_y > 0

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if (question := self._question) and question.choices and event.option in event.option_list.options:
            self.post_message(self.Answered(question, question.choices[event.option_index]))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._question and event.value:
            self.post_message(self.Answered(self._question, event.value))
