"""The application: a workspace's tabs, and which of them is on screen."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Footer, Static

from runwire import Client, FeedState, RunSummary, RunwireError, TabState, View, Workspace, WorkspaceState
from runwire_cli.output.status import activity_of
from runwire_cli.tui.conversation import UNTITLED, Conversation
from runwire_cli.tui.kept_views import KEPT_TABS, KeptViews
from runwire_cli.tui.panels import ChildPanel
from runwire_cli.tui.pickers import AgentPicker, RunPicker
from runwire_cli.tui.tabs import FRAME_S, TabBar

LISTED_RUNS = 500


@asynccontextmanager
async def open_app(client: Client, workspace: str, run_id: str | None) -> AsyncIterator["TerminalUI"]:
    """All that can fail at the start does so here, before the terminal is taken over."""
    handle = client.workspace(workspace)
    async with handle.watch() as tabs, client.watch_runs() as feed:
        app = TerminalUI(client, handle, tabs, feed)
        if run_id:
            app.wanted = await app.tab_for(client.run(run_id).id)
        yield app


class TerminalUI(App[None]):
    TITLE = "runwire"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "Composer"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar = [
        Binding("ctrl+t", "new_run", "New"),
        Binding("ctrl+o", "open_run", "Open"),
        Binding("ctrl+n", "switch(1)", "Next", tooltip="tab"),
        Binding("ctrl+p", "switch(-1)", "Previous tab", show=False),
        Binding("f4", "close_tab", "Close", tooltip="the tab. Its run goes on"),
        Binding("f1", "keys", "Keys"),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(
        self, client: Client, workspace: Workspace, tabs: View[WorkspaceState], feed: View[FeedState]
    ) -> None:
        super().__init__()
        self.wanted: str | None = None
        """The tab to show. If it is closed, its neighbour takes its place."""
        self._client, self._workspace, self._tabs, self._feed = client, workspace, tabs, feed
        self._shown: TabState | None = None
        self._place = 0
        self._listed: FeedState | None = None
        self._rows: dict[str, RunSummary] = {}
        self._marking = False
        self._kept = KeptViews(self, workspace)
        self._bar, self._conversation = TabBar(), Conversation(client)
        self._banner = Static("Cut off from the broker. This may be out of date. Reconnecting…", id="banner")

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._banner
        yield self._conversation
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._conversation.open(None, None, None)
        self._draw()
        self._bar.set_interval(FRAME_S, self._draw)

    async def tab_for(self, run_id: str) -> str:
        """The tab that has this run. If none has, the empty one on screen takes it, or else a new one."""
        for tab in self._tabs.state.tabs:
            if tab.run_id == run_id:
                return tab.id
        empty = self._shown.id if self._shown and not self._shown.run_id else None
        opened = await self._workspace.open_tab(empty, run=run_id)
        await self._tabs.until(lambda _: True)
        return opened.id

    def _draw(self) -> None:
        """Draw what the workspace and the status feed say, and what changes with time."""
        if not self.is_running:
            return
        tabs, feed, live, now = self._tabs.state.tabs, self._feed.state, self._feed.live, self._client.now()
        if feed is not self._listed:
            self._listed, self._rows = feed, {row.id: row for row in feed.runs}
        ids = [tab.id for tab in tabs]
        self._place = ids.index(self.wanted) if self.wanted in ids else max(0, min(self._place, len(ids) - 1))
        before, tab = self._shown, tabs[self._place] if tabs else None
        self._shown, self.wanted = tab, tab.id if tab else None
        if (before and (before.id, before.run_id)) != (tab and (tab.id, tab.run_id)):
            self._show(tab)
        self._kept.keep(self._likely_next(tabs))
        if tab and tab.unread and not self._marking:
            self._marking = True
            self.run_worker(self._mark_read(tab.id))
        self._banner.display = not live
        self._bar.draw(tabs, self.wanted, self._rows, now, live)
        self._conversation.pane.draw_status(self._rows.get(tab.run_id or "") if tab else None, now, live)

    def _show(self, tab: TabState | None) -> None:
        if tab:
            self._conversation.open(self._workspace.tab(tab.id), tab.run_id, self._kept.state_of(tab.id))
        else:
            self._conversation.open(None, None, None)

    def _likely_next(self, tabs: Sequence[TabState]) -> set[str]:
        """The tab on screen and its neighbours, then those that work or are unread, then the nearest."""

        def rank(place: int) -> tuple[bool, int]:
            tab, steps = tabs[place], abs(place - self._place)
            distance, row = min(steps, len(tabs) - steps), self._rows.get(tab.run_id or "")
            return not (distance <= 1 or tab.unread or (row and activity_of(row) != "idle")), distance

        return {tabs[place].id for place in sorted(range(len(tabs)), key=rank)[:KEPT_TABS]}

    async def _mark_read(self, tab_id: str) -> None:
        with suppress(RunwireError):  # the tab stays unread, so this is done again
            await self._workspace.tab(tab_id).mark_read()
        self._marking = False

    def _select(self, tab_id: str) -> None:
        self.wanted = tab_id
        self._draw()

    async def _open(self, run_id: str) -> None:
        self._select(await self.tab_for(self._client.run(run_id).id))

    async def _pick_run(self) -> None:
        runs = await self._client.list_runs(limit=LISTED_RUNS)
        picker = RunPicker([run for run in runs if not run.parent], self._client.now())
        if run_id := await self.push_screen_wait(picker):
            await self._open(run_id)

    async def _start_run(self, *, send: bool) -> None:
        if not (offered := await self._client.agents()):
            self._conversation.tell("No worker offers an agent. Start one with `runwire worker`.")
        elif agents := await self.push_screen_wait(AgentPicker(offered)):
            run = await self._client.create_run(agents=agents, title=UNTITLED, mentions=True)
            await self._open(run.id)
            if send:
                self._conversation.submit()

    @on(TabBar.Chosen)
    def _choose(self, event: TabBar.Chosen) -> None:
        self._select(event.tab_id)

    @on(ChildPanel.OptionSelected, "ChildPanel")
    def _open_child(self, event: ChildPanel.OptionSelected) -> None:
        self._conversation.attempt(self._open(str(event.option_id)))

    @on(Conversation.RunWanted)
    def _start_and_send(self) -> None:
        self._conversation.attempt(self._start_run(send=True))

    def action_new_run(self) -> None:
        self._conversation.attempt(self._start_run(send=False))

    def action_open_run(self) -> None:
        self._conversation.attempt(self._pick_run())

    def action_switch(self, by: int) -> None:
        if tabs := self._tabs.state.tabs:
            self._select(tabs[(self._place + by) % len(tabs)].id)

    def action_close_tab(self) -> None:
        if self._shown:
            self._conversation.attempt(self._workspace.tab(self._shown.id).close())

    def action_keys(self) -> None:
        if self.screen.query("HelpPanel"):
            self.action_hide_help_panel()
        else:
            self.action_show_help_panel()
