"""The row of tabs, and how a run's activity is drawn wherever it shows."""

from collections.abc import Mapping, Sequence

from rich.spinner import Spinner
from textual.content import Content
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from runwire import RunSummary, TabState
from runwire_cli.output.status import activity_of
from runwire_cli.output.terminal import duration, one_line

SPINNER = Spinner("dots").frames
FRAME_S = 0.1
TITLE_CHARS = 22
_ENDINGS = {"failed": ("✗ ", "$text-error"), "stopped": ("■ ", "$text-muted")}


def pulse(activity: str, started_at: float | None, now: float, *, live: bool) -> Content:
    """A spinner and an age. Nothing spins while the broker is out of reach, since nothing is known."""
    if activity == "idle":
        return Content()
    asking = activity == "waiting_for_user"
    sign = "◌" if not live else "?" if asking else SPINNER[int(now / FRAME_S) % len(SPINNER)]
    age = "" if started_at is None else f" {duration(now - started_at)}"
    return Content.styled(f"{sign}{age} ", "bold $text-warning" if asking else "$text-accent")


def _sign(row: RunSummary, now: float, *, live: bool) -> Content:
    """What stands before a tab's title: that its run works, or that it ended badly."""
    if activity_of(row) == "idle" and row.ending and row.ending.state in _ENDINGS:
        return Content.styled(*_ENDINGS[row.ending.state])
    return pulse(activity_of(row), row.started_at, now, live=live)


class Line(Static):
    """One line, which may be told its text many times a second."""

    def show(self, text: Content) -> None:
        if not (isinstance(self.content, Content) and text.is_same(self.content)):
            self.update(text, layout=False)


class TabBar(Line):
    class Chosen(Message):
        def __init__(self, tab_id: str) -> None:
            super().__init__()
            self.tab_id = tab_id

    _ends: Sequence[tuple[int, str]] = ()

    def draw(
        self,
        tabs: Sequence[TabState],
        active: str | None,
        runs: Mapping[str, RunSummary],
        now: float,
        live: bool,
    ) -> None:
        def label(tab: TabState) -> Content:
            row = runs.get(tab.run_id or "")
            text = Content.assemble(
                " ",
                _sign(row, now, live=live) if row else "",
                ("● ", "$text-success") if tab.unread and tab.id != active else "",
                one_line((row and row.title) or tab.run_id or "empty", TITLE_CHARS),
                " ",
            )
            return text.stylize_before("bold $text on $primary 45%" if tab.id == active else "$text-muted")

        # Start at the active tab, and take its neighbours for as long as they fit.
        first = next((place for place, tab in enumerate(tabs) if tab.id == active), 0)
        labels = [label(tab) for tab in tabs[first : first + 1]]
        room = self.app.size.width - len("«999  999»")
        for place in (*range(first - 1, -1, -1), *range(first + 1, len(tabs))):
            text = label(tabs[place])
            if sum(shown.cell_length + 1 for shown in (*labels, text)) > room:
                break
            labels.insert(0 if place < first else len(labels), text)
            first = min(first, place)
        line, ends = Content(f"«{first} " if first else ""), []
        for tab, text in zip(tabs[first:], labels, strict=False):
            line += text + Content.styled("│", "$text-disabled")
            ends.append((line.cell_length, tab.id))
        self._ends, after = ends, len(tabs) - first - len(labels)
        self.show(line + (f" {after}»" if after else "") if tabs else Content.styled(" runwire", "bold"))

    def on_click(self, event: Click) -> None:
        if tab_id := next((id for end, id in self._ends if event.x < end), None):
            self.post_message(self.Chosen(tab_id))
