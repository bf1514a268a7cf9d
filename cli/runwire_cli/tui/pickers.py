"""The dialogs that choose a run to open, and the agents of a new one."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, SelectionList
from textual.widgets.option_list import Option

from runwire import RunSummary
from runwire_cli.output.status import activity_of, run_status
from runwire_cli.output.terminal import duration, one_line


class RunPicker(ModalScreen[str]):
    """A dialog that filters a list of runs. It returns the chosen id, or the typed text if none matches."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self, runs: Sequence[RunSummary], now: float) -> None:
        super().__init__()
        self._rows = {run.id: _row(run, now) for run in runs}

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as dialog:
            dialog.border_title = "Open a run"
            dialog.border_subtitle = "enter opens, esc cancels"
            yield Input(placeholder="Filter by title, or type any run's id", compact=True)
            yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._list("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._list(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        option = self.query_one(OptionList).highlighted_option
        self.dismiss(option.id if option else event.value.strip())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    def action_move(self, by: int) -> None:
        runs = self.query_one(OptionList)
        runs.highlighted = (runs.highlighted or 0) + by

    def _list(self, wanted: str) -> None:
        """List the runs whose row contains `wanted`, with a run of exactly that id first."""
        ids = [id for id, row in self._rows.items() if wanted.lower() in row.plain.lower()]
        ids.sort(key=lambda id: id != wanted)
        self.query_one(OptionList).set_options(Option(self._rows[id], id) for id in ids).action_first()


def _row(run: RunSummary, now: float) -> Content:
    idle = activity_of(run) == "idle"
    ended = run.ending.state if run.ending else "idle"
    when = f"{ended} {duration(now - run.updated_at)} ago" if idle else run_status(run)
    return Content.assemble(
        (f"{one_line(when):21} ", "$text-muted" if idle else "$text-accent"),
        f"{one_line(run.title, 60)}  " if run.title else "",
        (run.id, "$text-muted" if run.title else ""),
    )


class AgentPicker(ModalScreen[list[str]]):
    """A dialog for a new run's agents. It returns those that are ticked, or else the one under the cursor."""

    AUTO_FOCUS = "SelectionList"
    BINDINGS: ClassVar = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("enter", "start", "Start", priority=True),
    ]

    def __init__(self, agents: Sequence[str]) -> None:
        super().__init__()
        self._agents = agents
        self._list = SelectionList(*((Content(one_line(name)), name) for name in agents), compact=True)

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as dialog:
            dialog.border_title = "Who answers in the new run?"
            dialog.border_subtitle = "space ticks several, enter starts, esc cancels"
            yield self._list

    def action_start(self) -> None:
        self.dismiss(self._list.selected or [self._agents[self._list.highlighted or 0]])
