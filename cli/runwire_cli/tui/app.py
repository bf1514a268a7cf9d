"""The terminal UI's application, which follows a workspace's tabs and decides which one is on screen."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Footer, Static

from runwire import Client, FeedState, RunSummary, RunwireError, TabState, View, Workspace, WorkspaceState
from runwire_cli.output.status import activity_of
from runwire_cli.tui.basics.activity import FRAME_S
from runwire_cli.tui.panels.lists import ChildPanel
from runwire_cli.tui.pickers import AgentPicker, RunPicker
from runwire_cli.tui.run.controls import UNTITLED, RunControls
from runwire_cli.tui.tabs.kept_views import KEPT_TABS, KeptViews
from runwire_cli.tui.tabs.tab_bar import TabBar

LISTED_RUNS = 500
"""The most runs that the dialog for opening a run lists."""


@asynccontextmanager
async def open_app(client: Client, workspace: str, run_id: str | None) -> AsyncIterator["TerminalUI"]:
    """Open the views that the app needs, and give the app, ready to run, with `run_id`'s tab selected.

    All that can fail at the start does so here, before the terminal is taken over.
    """
    handle = client.workspace(workspace)
    async with handle.watch() as tabs, client.watch_runs() as feed:
        app = TerminalUI(client, handle, tabs, feed)
        if run_id:
            app.wanted_tab_id = await app.tab_for(client.run(run_id).id)
        yield app


class TerminalUI(App[None]):
    """The Textual app: a row of a workspace's tabs, above the run of the tab that is selected."""

    TITLE = "runwire"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "Composer"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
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
        self.wanted_tab_id: str | None = None
        """The tab to show. If that tab is closed, its neighbour takes its place."""
        self._client = client
        self._workspace = workspace
        self._tabs = tabs
        self._feed = feed
        self._shown_tab: TabState | None = None
        self._tab_index = 0
        self._indexed_feed: FeedState | None = None
        """The state of the status feed from which `_feed_rows` was made."""
        self._feed_rows: dict[str, RunSummary] = {}
        self._is_marking_read = False
        self._kept = KeptViews(self, workspace)
        self._bar = TabBar()
        self._controls = RunControls(client)
        self._banner = Static("Cut off from the broker. This may be out of date. Reconnecting…", id="banner")

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._banner
        yield self._controls
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._controls.open(None, None, None)
        self._draw()
        self._bar.set_interval(FRAME_S, self._draw)

    async def tab_for(self, run_id: str) -> str:
        """Return the id of the tab that has this run.

        If none has, the run is opened in the tab on screen if that is empty, or else in a new tab.
        """
        for tab in self._tabs.state.tabs:
            if tab.run_id == run_id:
                return tab.id
        empty = self._shown_tab.id if self._shown_tab and not self._shown_tab.run_id else None
        opened = await self._workspace.open_tab(empty, run=run_id)
        await self._tabs.until(lambda _: True)  # waits until the view has the new tab
        return opened.id

    def _draw(self) -> None:
        """Draw the tabs, the banner and the status line. It runs for every frame of the spinner."""
        if not self.is_running:
            return
        tabs = self._tabs.state.tabs
        feed = self._feed.state
        live = self._feed.live
        now = self._client.now()
        if feed is not self._indexed_feed:
            self._indexed_feed = feed
            self._feed_rows = {row.id: row for row in feed.runs}
        tab = self._show_wanted_tab(tabs)
        self._kept.keep(self._tabs_to_keep(tabs))
        if tab and tab.unread and not self._is_marking_read:
            self._is_marking_read = True
            self.run_worker(self._mark_read(tab.id))
        self._banner.display = not live
        self._bar.draw(tabs, self.wanted_tab_id, self._feed_rows, now, live)
        self._controls.pane.draw_status(self._feed_rows.get(tab.run_id or "") if tab else None, now, live)

    def _show_wanted_tab(self, tabs: Sequence[TabState]) -> TabState | None:
        """Put the wanted tab on screen, or its neighbour if it has been closed, and return that tab."""
        ids = [tab.id for tab in tabs]
        if self.wanted_tab_id in ids:
            self._tab_index = ids.index(self.wanted_tab_id)
        else:
            self._tab_index = max(0, min(self._tab_index, len(ids) - 1))
        before = self._shown_tab
        tab = self._shown_tab = tabs[self._tab_index] if tabs else None
        self.wanted_tab_id = tab.id if tab else None
        if (before and (before.id, before.run_id)) != (tab and (tab.id, tab.run_id)):
            self._show(tab)
        return tab

    def _show(self, tab: TabState | None) -> None:
        if tab:
            self._controls.open(self._workspace.tab(tab.id), tab.run_id, self._kept.state_of(tab.id))
        else:
            self._controls.open(None, None, None)

    def _tabs_to_keep(self, tabs: Sequence[TabState]) -> set[str]:
        """Return the ids of the tabs that the user is most likely to switch to, whose views are kept open.

        First come the tab on screen, its neighbours, and those that work or are unread. Then the nearest.
        """

        def rank(index: int) -> tuple[bool, int]:
            tab = tabs[index]
            steps = abs(index - self._tab_index)
            distance = min(steps, len(tabs) - steps)  # switching wraps around
            row = self._feed_rows.get(tab.run_id or "")
            is_likely = distance <= 1 or tab.unread or (row and activity_of(row) != "idle")
            return not is_likely, distance

        return {tabs[index].id for index in sorted(range(len(tabs)), key=rank)[:KEPT_TABS]}

    async def _mark_read(self, tab_id: str) -> None:
        with suppress(RunwireError):  # the tab stays unread, so this is done again
            await self._workspace.tab(tab_id).mark_read()
        self._is_marking_read = False

    def _select(self, tab_id: str) -> None:
        self.wanted_tab_id = tab_id
        self._draw()

    async def _open(self, run_id: str) -> None:
        self._select(await self.tab_for(self._client.run(run_id).id))

    async def _pick_run(self) -> None:
        runs = await self._client.list_runs(limit=LISTED_RUNS)
        picker = RunPicker([run for run in runs if not run.parent], self._client.now())
        if run_id := await self.push_screen_wait(picker):
            await self._open(run_id)

    async def _start_run(self, *, send: bool) -> None:
        """Ask which agents a new run is to have, create it and open it.

        With `send`, the composer's text is then sent to it.
        """
        offered = await self._client.agents()
        if not offered:
            self._controls.show_hint("No worker offers an agent. Start one with `runwire worker`.")
        elif agents := await self.push_screen_wait(AgentPicker(offered)):
            run = await self._client.create_run(agents=agents, title=UNTITLED, mentions=True)
            await self._open(run.id)
            if send:
                self._controls.submit()

    @on(TabBar.Chosen)
    def _choose(self, event: TabBar.Chosen) -> None:
        self._select(event.tab_id)

    @on(ChildPanel.OptionSelected, "ChildPanel")
    def _open_child(self, event: ChildPanel.OptionSelected) -> None:
        self._controls.run_in_background(self._open(str(event.option_id)))

    @on(RunControls.RunWanted)
    def _start_and_send(self) -> None:
        self._controls.run_in_background(self._start_run(send=True))

    def action_new_run(self) -> None:
        self._controls.run_in_background(self._start_run(send=False))

    def action_open_run(self) -> None:
        self._controls.run_in_background(self._pick_run())

    def action_switch(self, by: int) -> None:
        if tabs := self._tabs.state.tabs:
            self._select(tabs[(self._tab_index + by) % len(tabs)].id)

    def action_close_tab(self) -> None:
        if self._shown_tab:
            self._controls.run_in_background(self._workspace.tab(self._shown_tab.id).close())

    def action_keys(self) -> None:
        if self.screen.query("HelpPanel"):
            self.action_hide_help_panel()
        else:
            self.action_show_help_panel()
