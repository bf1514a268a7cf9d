"""The rules of a workspace: which run each tab shows, and how a lost binding is repaired.

A workspace is stored whole as `layout`, and each change since as `layout/<n>`. It is stored whole again when
there are as many changes as tabs. So on average a change costs the same however many tabs there are.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from runwire_actors.records import notices as n
from runwire_actors.records.store import WORKSPACES, Change, Erase, Put
from runwire_actors.records.types import numbered
from runwire_actors.rules.decision import Decision, Forward
from runwire_actors.rules.run.decide import decide
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log
from runwire_protocol.state import Position, Resolution, TabState, WorkspaceState
from runwire_protocol.topics import run_topic, workspace_topic
from runwire_protocol.wire import pack

LAYOUT = "layout"

Answers = Mapping[str, str | None]
"""The last answer of each of some runs."""


class TabBinding(Struct, frozen=True, gc=False):
    run: str | None = None
    """As the UI last said."""
    last_run: str | None = None
    """The run that it last bound or sent to. A layout that forgets a run does not touch this."""
    read: str | None = None
    """The last answer that it has read."""


Tabs = Mapping[str, TabBinding | None]
"""Some tabs as they are to be. None closes one."""


class LayoutRecord(Struct, omit_defaults=True):
    """A stored record: all of a workspace's tabs and answers, or those that one command changed."""

    bindings: dict[str, str | None] = field(default_factory=dict)
    last_runs: dict[str, str] = field(default_factory=dict)
    read: dict[str, str | None] = field(default_factory=dict)
    answers: dict[str, str | None] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, tabs: Tabs, answers: Answers) -> "LayoutRecord":
        layout = cls(answers=dict(answers))
        for id, tab in tabs.items():
            if tab is None:
                layout.closed.append(id)
                continue
            layout.bindings[id] = tab.run
            if tab.last_run:
                layout.last_runs[id], layout.read[id] = tab.last_run, tab.read
        return layout

    def tabs(self) -> Tabs:
        tabs = {
            id: TabBinding(run, self.last_runs.get(id), self.read.get(id))
            for id, run in self.bindings.items()
        }
        return tabs | dict.fromkeys(self.closed)


class Resolve(c.ToRun[Resolution], frozen=True, tag="resolve"):
    """The rest of a `ResolveTab`, which the run answers with its snapshot."""

    outcome: str


def runs_named(request: object) -> list[str]:
    """The runs that must be looked up before `request` is decided."""
    if isinstance(request, c.SaveLayout):
        return list(dict.fromkeys(run for _, run in request.tabs if run))
    return [request.run] if isinstance(request, c.OpenTab | c.BindTab) and request.run else []


class LoadedWorkspace:
    def __init__(self, name: str, limits: Limits, stored: Iterable[LayoutRecord]) -> None:
        self.name, self.limits = name, limits
        self._tabs: dict[str, TabBinding] = {}
        self._tabs_of: dict[str, set[str]] = {}
        """For each run that the workspace follows, the tabs whose last run it is."""
        self._answers: dict[str, str | None] = {}
        self._records = 0
        for layout in stored:
            self._merge(layout.tabs(), layout.answers)
            self._records += 1

    def freeze(self, position: Position) -> WorkspaceState:
        return WorkspaceState(position, tuple(map(self._shown, self._tabs)))

    def grows_by(self, command: c.OpenTab | c.BindTab | c.SaveLayout) -> bool:
        if isinstance(command, c.SaveLayout):
            return len(command.tabs) > len(self._tabs)
        return command.tab not in self._tabs

    def decide(self, message: Any, known: Answers, fresh_id: str) -> tuple[Any, Decision]:
        """`known` has each run in `runs_named` that exists."""
        match message:
            case c.OpenTab(tab=id, run=run):
                self.limits.check_count("tabs", len(self._tabs) + (id not in self._tabs), "max_tabs")
                tab = self._tabs.get(id, TabBinding())
                return None, self._change({id: self._bound(tab, run, known) if run else tab})
            case c.SaveLayout(tabs=tabs):
                self.limits.check_count("tabs", len(tabs), "max_tabs")
                return None, self._lay_out(tabs, known)
            case c.BindTab(tab=id, run=run):
                tab = self._open_tab(id)
                return None, self._change({id: self._bound(tab, run, known) if run else TabBinding()})
            case c.MarkRead(tab=id):
                tab = self._open_tab(id)
                return None, self._change({id: replace(tab, read=self._last_answer(tab))})
            case c.CloseTab(tab=id):
                return None, self._change({id: None})
            case c.UseTab():
                return self._use(message, fresh_id)
            case c.ResolveTab(tab=id):
                return self._resolve(id)
            case n.Replied(run, answer) if self._answers.get(run, answer) != answer:
                return None, self._change({}, answers={run: answer})
            case n.Deleted(run):
                return None, self._change(dict.fromkeys(sorted(self._tabs_of.get(run, ())), TabBinding()))
        return None, Decision()

    def _open_tab(self, id: str) -> TabBinding:
        if id not in self._tabs:
            raise RunwireError("not_found", f"Workspace {self.name!r} has no tab {id!r}. Open it first.")
        return self._tabs[id]

    def _bound(self, tab: TabBinding, run: str, known: Answers) -> TabBinding:
        if run not in known:
            raise RunwireError("not_found", f"There is no run {run!r} in this space. Create it first.")
        return TabBinding(run, run, tab.read if tab.last_run == run else self._answers.get(run, known[run]))

    def _lay_out(self, laid: Iterable[tuple[str, str | None]], known: Answers) -> Decision:
        tabs: dict[str, TabBinding] = {}
        for id, run in laid:
            tab = tabs.get(id) or replace(self._tabs.get(id, TabBinding()), run=None)
            tabs[id] = self._bound(tab, run, known) if run and run in known else tab
        out = self._change(dict.fromkeys(self._tabs) | tabs)
        if list(tabs) != list(self._tabs):
            self._tabs = tabs
            out.changes += self._store_whole()
            out.events.append(e.TabsOrdered(tuple(tabs)))
        return out

    def _resolve(self, id: str) -> tuple[Resolution | Forward, Decision]:
        if (tab := self._tabs.get(id)) is None:
            return Resolution("gone"), Decision()
        if not tab.last_run:
            return Resolution("unbound"), Decision()
        return Forward(Resolve(tab.last_run, "bound" if tab.run else "repaired")), self._repair(id)

    def _use(self, command: c.UseTab, fresh_id: str) -> tuple[str, Decision]:
        id, agents = command.tab, command.agents
        if run := self._open_tab(id).last_run:
            return run, self._repair(id)
        if not agents:
            raise RunwireError("not_found", f"Tab {id!r} has no run. Bind it, or pass agents=.")
        if command.message:
            self._rehearse(agents, replace(command.message, run=fresh_id))
        return fresh_id, self._change({id: TabBinding(fresh_id, fresh_id)}, agents=agents)

    def _rehearse(self, agents: tuple[str, ...], message: c.SendMessage) -> None:
        """Raise what a new run would refuse the message with. The rules do no I/O, so this leaves nothing."""
        run = LoadedRun("", message.run, "", self.limits)
        for step in (n.Followed(self.name, agents), message):
            decide(run, step, run.now)

    def _repair(self, id: str) -> Decision:
        """Bind a tab to its last run again, if a layout lost it."""
        tab = self._tabs[id]
        if not tab.run:
            log.warning("tab_repaired", workspace=self.name, tab=id, run=tab.last_run)
        return self._change({id: replace(tab, run=tab.last_run)})

    def _change(
        self, tabs: Tabs, *, answers: Answers | None = None, agents: tuple[str, ...] = ()
    ) -> Decision:
        """Make a change, store it, and tell views and runs. `agents` are for a run that is to be created."""
        tabs = {id: tab for id, tab in tabs.items() if tab != self._tabs.get(id)}
        answers = answers or {}
        if not tabs and not answers:
            return Decision()
        affected = [*tabs, *(id for run in answers for id in sorted(self._tabs_of[run]))]
        before = {id: self._shown(id) for id in affected if id in self._tabs}
        followed, unfollowed = self._merge(tabs, answers)
        out = Decision(changes=self._store(LayoutRecord.of(tabs, answers)))
        out.notices += [(run_topic(run), n.Followed(self.name, agents)) for run in followed]
        out.notices += [(run_topic(run), n.Unfollowed(self.name)) for run in unfollowed]
        for id in affected:
            if id not in self._tabs:
                out.events.append(e.TabClosed(id))
            elif self._shown(id) != before.get(id):
                out.events.append(e.TabChanged(self._shown(id)))
        return out

    def _merge(self, tabs: Tabs, answers: Answers) -> tuple[list[str], list[str]]:
        """Take a change in, and give the runs that it starts and stops following."""
        followed, left = [], []
        for id, tab in tabs.items():
            if old_run := self._tabs.get(id, TabBinding()).last_run:
                self._tabs_of[old_run].remove(id)
                left.append(old_run)
            if tab is None:
                del self._tabs[id]
                continue
            self._tabs[id] = tab
            if run := tab.last_run:
                if run not in self._tabs_of:
                    self._tabs_of[run], self._answers[run] = set(), tab.read
                    followed.append(run)
                self._tabs_of[run].add(id)
        self._answers.update(answers)
        unfollowed = [run for run in dict.fromkeys(left) if not self._tabs_of[run]]
        for run in unfollowed:
            del self._tabs_of[run], self._answers[run]
        return followed, unfollowed

    def _store(self, change: LayoutRecord) -> list[Change]:
        if not 0 < self._records < len(self._tabs):
            return self._store_whole()
        self._records += 1
        return [Put(workspace_topic(self.name), numbered(LAYOUT, self._records), pack(change))]

    def _store_whole(self) -> list[Change]:
        topic = workspace_topic(self.name)
        self._records = 1 if self._tabs else 0
        if not self._tabs:
            return [Erase.under(topic, LAYOUT), Erase.one(WORKSPACES, self.name)]
        whole = pack(LayoutRecord.of(self._tabs, self._answers))
        return [Erase.under(topic, LAYOUT), Put(topic, LAYOUT, whole), Put(WORKSPACES, self.name, b"")]

    def _last_answer(self, tab: TabBinding) -> str | None:
        return self._answers[tab.last_run] if tab.last_run else None

    def _shown(self, id: str) -> TabState:
        tab = self._tabs[id]
        return TabState(id, tab.run, tab.read != self._last_answer(tab))
