"""Workspaces and their tabs."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from runwire.runs import Handle, Run, Sent, as_id, as_names, checked, new_message
from runwire.sync.subscriptions import Subscriptions
from runwire.views import TabView, View
from runwire_protocol import commands as c
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import Id, new_id
from runwire_protocol.state import Resolution, RunState, WorkspaceState
from runwire_protocol.topics import workspace_topic


def _run_id(run: Run | str | int | None) -> Any:
    return run.id if isinstance(run, Run) else as_id(run)


class Tab(Handle):
    """A place in a UI that shows at most one run."""

    def __init__(self, subscriptions: Subscriptions, space: str, workspace: str, id: str) -> None:
        super().__init__(subscriptions, space)
        self._workspace, self.id = workspace, id

    def __repr__(self) -> str:
        return f"Tab({self.id!r})"

    def watch(self) -> View[RunState | None]:
        """A live view of whichever run the tab is bound to. Its state is None while there is none."""
        return TabView(self._subscriptions, self._space, workspace_topic(self._workspace), self.id)

    async def resolve(self) -> Resolution:
        """Find the tab's run, repair the binding if a layout lost it, and get its snapshot, in one reply."""
        return await self._ask(c.ResolveTab(self._workspace, self.id))

    async def bind(self, run_id: Run | str | int) -> None:
        """Show this run in the tab."""
        await self._ask(c.BindTab(self._workspace, self.id, _run_id(run_id)))

    async def unbind(self) -> None:
        """Show no run, and forget the last one, so that nothing repairs it."""
        await self._ask(c.BindTab(self._workspace, self.id, None))

    async def send(self, text: str, *, agents: Iterable[str] | None = None, **options: Any) -> Sent:
        """Send to the tab's run, with the options of `Run.send`. If it has none, `agents` creates one."""
        message = new_message(self.id, text, **options)
        run = await self._use(agents, message)
        return await run._send(replace(message, run=run.id))

    async def _use(self, agents: Iterable[str] | None, message: c.SendMessage) -> Run:
        command = c.UseTab(self._workspace, self.id)
        if agents is not None:
            command = replace(command, agents=as_names(agents), message=message)
        return Run(self._subscriptions, self._space, await self._ask(command))

    async def mark_read(self) -> None:
        """Clear `unread` until the run next answers."""
        await self._ask(c.MarkRead(self._workspace, self.id))

    async def close(self) -> None:
        """Close the tab. Its run goes on."""
        await self._ask(c.CloseTab(self._workspace, self.id))


class Workspace(Handle):
    """One UI's named set of tabs."""

    def __init__(self, subscriptions: Subscriptions, space: str, name: str) -> None:
        super().__init__(subscriptions, space)
        self.name = name

    def __repr__(self) -> str:
        return f"Workspace({self.name!r})"

    def tab(self, id: str | int) -> Tab:
        """The tab with this id. It asks the broker nothing."""
        return Tab(self._subscriptions, self._space, self.name, checked("tab", as_id(id), Id))

    def watch(self) -> View[WorkspaceState]:
        """A live view of the tabs."""
        return View(self._subscriptions, self._space, workspace_topic(self.name))

    async def open_tab(self, id: str | int | None = None, *, run: Run | str | int | None = None) -> Tab:
        """Open a tab, unless it is open, and bind it to `run` if that is given."""
        tab = self.tab(new_id() if id is None else id)
        await self._ask(c.OpenTab(self.name, tab.id, _run_id(run)))
        return tab

    async def save_layout(self, layout: Mapping[Any, Run | str | int | None]) -> None:
        """Set the tabs, their order and their runs. Tabs that it omits are closed.

        A tab given None, or a run that is gone, gets back the run that it last had when it is resolved.
        """
        if not isinstance(layout, Mapping):
            raise RunwireError("invalid", "Bad `layout`. Give a mapping of each tab's id to its run or None.")
        await self._ask(
            c.SaveLayout(self.name, tuple((as_id(tab), _run_id(run)) for tab, run in layout.items()))
        )
