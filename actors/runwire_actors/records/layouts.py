"""How a workspace's tabs are stored.

A workspace is stored as one whole layout, and a record for each change since. It is stored whole again when
there are as many changes as tabs. So on average a change costs the same however many tabs there are.
"""

from collections.abc import Mapping

from msgspec import Struct, field


class TabBinding(Struct, frozen=True, gc=False):
    """Which run one tab shows, and how far the tab has read."""

    run: str | None = None
    """The tab's run as the UI last gave it."""
    last_run: str | None = None
    """The run that the tab was last bound to or sent to. It stays when a saved layout has lost `run`."""
    read: str | None = None
    """The id of the last answer that the tab has read."""


TabChanges = Mapping[str, TabBinding | None]
"""New bindings for some tabs, by the tabs' ids. None closes a tab."""

LastAnswers = Mapping[str, str | None]
"""The id of the latest answer in each of some runs, by the runs' ids."""


class LayoutRecord(Struct, omit_defaults=True):
    """A stored record: all of a workspace's tabs and last answers, or those that one command changed."""

    bindings: dict[str, str | None] = field(default_factory=dict)
    last_runs: dict[str, str] = field(default_factory=dict)
    read: dict[str, str | None] = field(default_factory=dict)
    answers: dict[str, str | None] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, tabs: TabChanges, answers: LastAnswers) -> "LayoutRecord":
        layout = cls(answers=dict(answers))
        for id, tab in tabs.items():
            if tab is None:
                layout.closed.append(id)
                continue
            layout.bindings[id] = tab.run
            if tab.last_run:
                layout.last_runs[id] = tab.last_run
                layout.read[id] = tab.read
        return layout

    def tabs(self) -> TabChanges:
        open_tabs = {
            id: TabBinding(run, self.last_runs.get(id), self.read.get(id))
            for id, run in self.bindings.items()
        }
        return open_tabs | dict.fromkeys(self.closed)
