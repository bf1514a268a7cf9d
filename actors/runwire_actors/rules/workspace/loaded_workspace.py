"""A workspace in memory, and the one way in which a rule changes its tabs."""

from collections.abc import Iterable

from runwire_actors.records import keys
from runwire_actors.records.layouts import LastAnswers, LayoutRecord, TabBinding, TabChanges
from runwire_actors.records.notices import RunFollowed, RunUnfollowed
from runwire_actors.records.store import Erase, Put
from runwire_actors.rules.decision import Decision
from runwire_protocol import events as e
from runwire_protocol.limits import Limits
from runwire_protocol.state import Position, TabState, WorkspaceState
from runwire_protocol.topics import run_topic, workspace_topic
from runwire_protocol.wire import pack


class LoadedWorkspace:
    """A workspace's tabs. Rules change them in place, and each change is also added to `decision`.

    The workspace *follows* every run that is some tab's last run. Such a run tells it of each new answer,
    which makes the tab unread, and of its deletion.
    """

    def __init__(self, name: str, limits: Limits, stored: Iterable[LayoutRecord]) -> None:
        self.name = name
        self.limits = limits
        self.decision = Decision()
        self.tabs: dict[str, TabBinding] = {}
        self.tabs_of_run: dict[str, set[str]] = {}
        """For each followed run, the tabs whose last run it is."""
        self.last_answers: dict[str, str | None] = {}
        """For each followed run, the id of its latest answer."""
        self._stored_records = 0
        for layout in stored:
            self._merge(layout.tabs(), layout.answers)
            self._stored_records += 1

    def freeze(self, position: Position) -> WorkspaceState:
        """The workspace's snapshot."""
        return WorkspaceState(position, tuple(map(self._shown, self.tabs)))

    def last_answer_for(self, tab: TabBinding) -> str | None:
        return self.last_answers[tab.last_run] if tab.last_run else None

    def change(
        self, tabs: TabChanges, *, answers: LastAnswers | None = None, agents: tuple[str, ...] = ()
    ) -> None:
        """Apply new bindings or last answers, store them, and tell views and the runs concerned.

        With `agents`, a run that the workspace begins to follow is created if it does not exist.
        """
        tabs = {id: tab for id, tab in tabs.items() if tab != self.tabs.get(id)}
        answers = answers or {}
        if not tabs and not answers:
            return
        affected = [*tabs, *(id for run in answers for id in sorted(self.tabs_of_run[run]))]
        shown_before = {id: self._shown(id) for id in affected if id in self.tabs}
        followed, unfollowed = self._merge(tabs, answers)
        self._store(LayoutRecord.of(tabs, answers))

        decision = self.decision
        decision.notices += [(run_topic(run), RunFollowed(self.name, agents)) for run in followed]
        decision.notices += [(run_topic(run), RunUnfollowed(self.name)) for run in unfollowed]
        for id in affected:
            if id not in self.tabs:
                decision.events.append(e.TabClosed(id))
            elif self._shown(id) != shown_before.get(id):
                decision.events.append(e.TabChanged(self._shown(id)))

    def reorder(self, ids: list[str]) -> None:
        """Put the tabs in the order of `ids`, which names them all."""
        if ids != list(self.tabs):
            self.tabs = {id: self.tabs[id] for id in ids}
            self._store_whole()
            self.decision.events.append(e.TabsOrdered(tuple(ids)))

    def _merge(self, tabs: TabChanges, answers: LastAnswers) -> tuple[list[str], list[str]]:
        """Apply a change in memory, and give the runs that the workspace starts and stops following."""
        followed = []
        left = []
        for id, tab in tabs.items():
            old_run = self.tabs.get(id, TabBinding()).last_run
            if old_run:
                self.tabs_of_run[old_run].remove(id)
                left.append(old_run)
            if tab is None:
                del self.tabs[id]
                continue
            self.tabs[id] = tab
            if run := tab.last_run:
                if run not in self.tabs_of_run:
                    self.tabs_of_run[run] = set()
                    self.last_answers[run] = tab.read
                    followed.append(run)
                self.tabs_of_run[run].add(id)
        self.last_answers.update(answers)
        unfollowed = [run for run in dict.fromkeys(left) if not self.tabs_of_run[run]]
        for run in unfollowed:
            del self.tabs_of_run[run]
            del self.last_answers[run]
        return followed, unfollowed

    def _store(self, change: LayoutRecord) -> None:
        """Store one more change, or the whole workspace if it has as many stored records as tabs."""
        if 0 < self._stored_records < len(self.tabs):
            self._stored_records += 1
            key = keys.layout_change(self._stored_records)
            self.decision.changes.append(Put(workspace_topic(self.name), key, pack(change)))
        else:
            self._store_whole()

    def _store_whole(self) -> None:
        """Replace the workspace's stored records with one. A workspace that has no tabs leaves none."""
        topic = workspace_topic(self.name)
        changes = self.decision.changes
        changes.append(Erase.under(topic, keys.LAYOUT))
        if self.tabs:
            changes.append(Put(topic, keys.LAYOUT, pack(LayoutRecord.of(self.tabs, self.last_answers))))
            changes.append(Put(keys.WORKSPACES, self.name, b""))
        else:
            changes.append(Erase.one(keys.WORKSPACES, self.name))
        self._stored_records = 1 if self.tabs else 0

    def _shown(self, id: str) -> TabState:
        tab = self.tabs[id]
        return TabState(id, tab.run, unread=tab.read != self.last_answer_for(tab))
