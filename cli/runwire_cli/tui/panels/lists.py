"""The lists beside the transcript: pending entries, sub-agents and allowed tools.

A list that appears does not take the focus: only the user moves the focus to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from runwire import CallState, ChildState, Pending, RunState
from runwire_cli.output.status import activity_of, run_status
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.safe_drawing import draw_or_placeholder

MAX_LISTED_CHILDREN = 200
ROW_CHARS = 200
_CHILD_SIGNS = {
    "idle": ("·", "$text-muted"),
    "waiting_for_user": ("?", "$text-warning"),
    "working": ("▸", "$text-accent"),
}


def pending_row(entry: Pending) -> Content:
    text = one_line(entry.text[: ROW_CHARS * 2], ROW_CHARS)
    if entry.kind == "user":
        return Content.assemble(("queued ", "$text-accent"), text)
    sign, style = ("✗", "$text-error") if entry.is_error else ("✓", "$text-success")
    return Content.assemble((f"{sign} {one_line(entry.source or entry.kind)} ", style), text)


def call_row(call: CallState) -> Content:
    waits_for_screen = call.client and not call.claimed
    progress = one_line(
        call.progress or ("waits for a screen" if waits_for_screen else "no result yet"), ROW_CHARS
    )
    return Content.assemble((f"→ {one_line(call.name)} ", "$text-warning"), (progress, "$text-muted"))


def child_row(child: ChildState) -> Content:
    sign, style = _CHILD_SIGNS.get(activity_of(child), _CHILD_SIGNS["working"])
    activity = one_line(run_status(child))
    return Content.assemble((f"{sign} ", style), f"@{one_line(child.name)} ", (activity, style))


class ListPanel(OptionList):
    """A list that shows only while it has rows, and keeps its cursor on the same item as they change."""

    def fill(self, title: str, rows: dict[str, Content]) -> None:
        """Show these rows, which are keyed by an id that stays with each item."""
        self.border_title = title
        self.display = bool(rows)
        if list(rows.items()) != [(option.id, option.prompt) for option in self.options]:
            current = self.highlighted_option and self.highlighted_option.id
            self.set_options(Option(text, id) for id, text in rows.items())
            self.highlighted = list(rows).index(current) if current in rows else None
        if self.has_focus and not rows:
            self.screen.query_one("Composer").focus()

    def on_focus(self) -> None:
        if self.highlighted is None:
            self.action_first()


class PendingPanel(ListPanel):
    """Lists a run's running tool calls and pending entries. A queued message can be edited or recalled."""

    BINDINGS: ClassVar = [Binding("enter", "select", "Edit"), Binding("delete,backspace", "recall", "Recall")]

    @dataclass
    class Recalled(Message):
        """Posted when the user asks to take back a pending entry."""

        entry_id: str

    def show(self, state: RunState | None) -> None:
        pending, calls = (state.pending, state.calls) if state else ((), ())
        rows = {f"call {call.id}": draw_or_placeholder(call_row, call) for call in calls}
        rows |= {entry.id: draw_or_placeholder(pending_row, entry) for entry in pending}
        self.fill("Pending, held until the next send" if state and state.held else "Pending", rows)

    def action_recall(self) -> None:
        if (option := self.highlighted_option) and option.id:
            self.post_message(self.Recalled(option.id))


class AllowedPanel(ListPanel):
    """Lists the tools that a run approves without asking."""

    BINDINGS: ClassVar = [Binding("delete,backspace", "forget", "Forget")]

    @dataclass
    class Forgotten(Message):
        """Posted when the user wants to be asked about a tool's calls again."""

        tool: str

    def show(self, tools: Sequence[str]) -> None:
        self.border_subtitle = "only for whoever allowed it"
        self.fill("Always allowed", {tool: Content(one_line(tool)) for tool in tools})

    def action_forget(self) -> None:
        if (option := self.highlighted_option) and option.id:
            self.post_message(self.Forgotten(option.id))


class ChildPanel(ListPanel):
    """Lists a run's sub-agents, the working ones first. Choosing one opens it in a tab."""

    BINDINGS: ClassVar = [Binding("enter", "select", "Open")]

    def show(self, children: Sequence[ChildState]) -> None:
        ranked = sorted(children, key=lambda child: (activity_of(child) == "idle", not child.held))
        shown = ranked[:MAX_LISTED_CHILDREN]
        title = "Sub-agents" + (f", {len(shown)} of {len(children):,}" if len(shown) < len(children) else "")
        self.fill(title, {child.run_id: draw_or_placeholder(child_row, child) for child in shown})
