"""The row of tabs at the top of the screen."""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.events import Click
from textual.message import Message

from runwire import RunSummary, TabState
from runwire_cli.output.status import activity_of
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.activity import activity_indicator
from runwire_cli.tui.basics.live_line import LiveLine

TITLE_CHARS = 22
_ENDING_SIGNS = {"failed": ("✗ ", "$text-error"), "stopped": ("■ ", "$text-muted")}


def _sign(row: RunSummary, now: float, *, live: bool) -> Content:
    """Return what stands before a tab's title: a spinner if its run works, a sign if it ended badly."""
    if activity_of(row) == "idle" and row.ending and row.ending.state in _ENDING_SIGNS:
        return Content.styled(*_ENDING_SIGNS[row.ending.state])
    return activity_indicator(activity_of(row), row.started_at, now, live=live)


class TabBar(LiveLine):
    """Draws the active tab and as many others as fit, with a count of those left out on each side."""

    class Chosen(Message):
        """Posted when the user clicks a tab."""

        def __init__(self, tab_id: str) -> None:
            super().__init__()
            self.tab_id = tab_id

    _right_edges: Sequence[tuple[int, str]] = ()
    """For each tab that is drawn, the column at which it ends and its id, to find the tab under a click."""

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

        # Start at the active tab. Add the tabs to its left and then those to its right, until one does not
        # fit.
        first = next((index for index, tab in enumerate(tabs) if tab.id == active), 0)
        labels = [label(tab) for tab in tabs[first : first + 1]]
        room = self.app.size.width - len("«999  999»")
        for index in (*range(first - 1, -1, -1), *range(first + 1, len(tabs))):
            text = label(tabs[index])
            if sum(shown.cell_length + 1 for shown in (*labels, text)) > room:
                break
            labels.insert(0 if index < first else len(labels), text)
            first = min(first, index)
        line = Content(f"«{first} " if first else "")
        right_edges = []
        for tab, text in zip(tabs[first:], labels, strict=False):
            line += text + Content.styled("│", "$text-disabled")
            right_edges.append((line.cell_length, tab.id))
        self._right_edges = right_edges
        after = len(tabs) - first - len(labels)
        self.show(line + (f" {after}»" if after else "") if tabs else Content.styled(" runwire", "bold"))

    def on_click(self, event: Click) -> None:
        if tab_id := next((id for end, id in self._right_edges if event.x < end), None):
            self.post_message(self.Chosen(tab_id))
