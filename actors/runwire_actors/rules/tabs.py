"""The rules of a workspace: which run each tab shows, and how a lost binding is repaired."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from runwire_actors.rules import notices as n
from runwire_actors.rules.decide import decide
from runwire_actors.rules.decision import Decision, Forward
from runwire_actors.rules.run import Run
from runwire_actors.storage import WORKSPACES, Change, Erase, Put
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log
from runwire_protocol.state import Position, Resolution, TabState, WorkspaceState
from runwire_protocol.topics import run_topic, workspace_topic
from runwire_protocol.wire import pack

LAYOUT = "layout"


class Layout(Struct, omit_defaults=True):
    """All that is stored for a workspace."""

    bindings: dict[str, str | None] = field(default_factory=dict)
    """Each tab's run, as the UI last said."""
    last_runs: dict[str, str] = field(default_factory=dict)
    """The run that each tab last bound or sent to. A layout that forgets a run does not touch this."""
    read: dict[str, str | None] = field(default_factory=dict)
    """The last answer that each tab has read."""
    answers: dict[str, str | None] = field(default_factory=dict)
    """The last answer of each run that a tab has."""


class Resolve(c.ToRun[Resolution], frozen=True):
    """The rest of a `ResolveTab`, which the run answers with its snapshot."""

    outcome: str


def runs_named(request: object) -> list[str]:
    """The runs that must be looked up before `request` is decided."""
    if isinstance(request, c.SaveLayout):
        return [run for _, run in request.tabs if run]
    return [request.run] if isinstance(request, c.OpenTab | c.BindTab) and request.run else []


class Workspace:
    def __init__(self, name: str, limits: Limits, layout: Layout) -> None:
        self.name, self.limits, self.layout = name, limits, layout
        self._shown = self._tabs()
        self._stored = pack(layout)

    def freeze(self, position: Position) -> WorkspaceState:
        return WorkspaceState(position, tuple(self._shown.values()))

    def decide(self, message: Any, known: Mapping[str, str | None], fresh_id: str) -> tuple[Any, Decision]:
        """`known` has the last answer of each run in `runs_named` that exists."""
        layout, out = self.layout, Decision()
        followed = set(layout.answers)
        reply = self._apply(message, known, fresh_id)
        if (stored := pack(self._tidy())) == self._stored:
            return reply, out
        self._stored = stored
        out.changes += self._records(stored)
        for run in layout.answers:
            if run not in followed:
                agents = message.agents if run == fresh_id else ()
                out.notices.append((run_topic(run), n.Followed(self.name, agents)))
        out.notices += [
            (run_topic(run), n.Unfollowed(self.name)) for run in sorted(followed - {*layout.answers})
        ]
        old, new = self._shown, self._tabs()
        out.events += [e.TabClosed(id) for id in old if id not in new]
        out.events += [e.TabChanged(tab) for id, tab in new.items() if old.get(id) != tab]
        if [id for id in old | new if id in new] != list(new):
            out.events.append(e.TabsOrdered(tuple(new)))
        self._shown = new
        return reply, out

    def _records(self, layout: bytes) -> list[Change]:
        topic = workspace_topic(self.name)
        if not self.layout.bindings:
            return [Erase.one(topic, LAYOUT), Erase.one(WORKSPACES, self.name)]
        return [Put(topic, LAYOUT, layout), *([] if self._shown else [Put(WORKSPACES, self.name, b"")])]

    def _apply(self, message: Any, known: Mapping[str, str | None], fresh_id: str) -> Any:
        layout = self.layout
        match message:
            case c.OpenTab(tab=tab, run=run):
                self.limits.check_count("tabs", len({*layout.bindings, tab}), "max_tabs")
                if run:
                    self._bind(tab, run, known)
                layout.bindings.setdefault(tab, None)
            case c.SaveLayout(tabs=tabs):
                self.limits.check_count("tabs", len(tabs), "max_tabs")
                layout.bindings = dict.fromkeys(tab for tab, _ in tabs)
                for tab, run in tabs:
                    if run and run in known:
                        self._bind(tab, run, known)
            case c.ResolveTab(tab=tab):
                if tab not in layout.bindings:
                    return Resolution("gone")
                outcome = "bound" if layout.bindings[tab] else "repaired"
                run = self._run_of(tab)
                return Forward(Resolve(run, outcome)) if run else Resolution("unbound")
            case c.CloseTab(tab=tab):
                layout.bindings.pop(tab, None)
            case n.Replied(run, answer) if run in layout.answers:
                layout.answers[run] = answer
            case n.Deleted(run):
                for tab in [tab for tab, last in layout.last_runs.items() if last == run]:
                    self._unbind(tab)
            case c.BindTab() | c.UseTab() | c.MarkRead():
                return self._apply_to_tab(message, known, fresh_id)
        return None

    def _apply_to_tab(
        self, command: c.BindTab | c.UseTab | c.MarkRead, known: Mapping[str, str | None], fresh_id: str
    ) -> str | None:
        layout, tab = self.layout, command.tab
        if tab not in layout.bindings:
            raise RunwireError("not_found", f"Workspace {self.name!r} has no tab {tab!r}. Open it first.")
        match command:
            case c.BindTab(run=str(run)):
                self._bind(tab, run, known)
            case c.BindTab():
                self._unbind(tab)
            case c.MarkRead() if tab in layout.last_runs:
                layout.read[tab] = layout.answers[layout.last_runs[tab]]
            case c.UseTab(agents=agents, message=message):
                if not self._run_of(tab):
                    if not agents:
                        raise RunwireError("not_found", f"Tab {tab!r} has no run. Bind it, or pass agents=.")
                    if message:
                        self._rehearse(agents, replace(message, run=fresh_id))
                    self._bind(tab, fresh_id, {fresh_id: None})
                return layout.bindings[tab]
        return None

    def _rehearse(self, agents: tuple[str, ...], message: c.SendMessage) -> None:
        """Raise what a new run would refuse the message with. The rules do no I/O, so this leaves nothing."""
        run = Run("", message.run, "", self.limits)
        for step in (n.Followed(self.name, agents), message):
            decide(run, step, run.now)

    def _bind(self, tab: str, run: str, known: Mapping[str, str | None]) -> None:
        if run not in known:
            raise RunwireError("not_found", f"There is no run {run!r} in this space. Create it first.")
        layout = self.layout
        if layout.last_runs.get(tab) != run:
            layout.read[tab] = layout.answers.setdefault(run, known[run])
        layout.bindings[tab] = layout.last_runs[tab] = run

    def _unbind(self, tab: str) -> None:
        self.layout.bindings[tab] = None
        self.layout.last_runs.pop(tab, None)

    def _run_of(self, tab: str) -> str | None:
        """A tab's run, repairing the binding if a layout lost it."""
        layout = self.layout
        if not layout.bindings[tab] and (run := layout.last_runs.get(tab)):
            layout.bindings[tab] = run
            log.warning("tab_repaired", workspace=self.name, tab=tab, run=run)
        return layout.bindings[tab]

    def _tidy(self) -> Layout:
        layout = self.layout
        layout.last_runs = {tab: run for tab, run in layout.last_runs.items() if tab in layout.bindings}
        layout.read = {tab: layout.read[tab] for tab in layout.last_runs}
        layout.answers = {run: layout.answers[run] for run in layout.last_runs.values()}
        return layout

    def _tabs(self) -> dict[str, TabState]:
        layout = self.layout
        unread = {tab for tab, run in layout.last_runs.items() if layout.read[tab] != layout.answers[run]}
        return {tab: TabState(tab, run, tab in unread) for tab, run in layout.bindings.items()}
