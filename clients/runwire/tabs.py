"""`Workspace` and `Tab`, whose methods send a UI's commands about which run each of its tabs shows."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from runwire.arguments import as_id, as_names, checked
from runwire.runs import Handle, Run, Sent
from runwire.sending import new_message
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

    def __init__(self, workspace: "Workspace", id: str) -> None:
        super().__init__(workspace._subscriptions, workspace._space, workspace._command_id, workspace._caller)
        self._workspace = workspace.name
        self.id = id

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
        """Show no run in the tab, and forget its last run, so that `resolve` does not bind that again."""
        await self._ask(c.BindTab(self._workspace, self.id, None))

    async def send(self, text: str, *, agents: Iterable[str] | None = None, **options: Any) -> Sent:
        """Send to the tab's run, with the options of `Run.send`. If it has none, `agents` creates one."""
        message = new_message(self.id, text, **options)
        command = c.UseTab(self._workspace, self.id)
        if agents is not None:  # the broker tries the message first, so that a refused send creates no run
            command = replace(command, agents=as_names(agents), message=message)
        run = Run(self, await self._ask(command))
        return await run._send(replace(message, run=run.id))

    async def mark_read(self) -> None:
        """Clear the tab's `unread` flag until its run next answers."""
        await self._ask(c.MarkRead(self._workspace, self.id))

    async def close(self) -> None:
        """Close the tab. Its run goes on."""
        await self._ask(c.CloseTab(self._workspace, self.id))


class Workspace(Handle):
    """One UI's named set of tabs."""

    def __init__(self, client: Handle, name: str) -> None:
        super().__init__(client._subscriptions, client._space, client._command_id, client._caller)
        self.name = name

    def __repr__(self) -> str:
        return f"Workspace({self.name!r})"

    def tab(self, id: str | int) -> Tab:
        """Return the tab with this id, without asking the broker whether it exists."""
        return Tab(self, checked("tab", as_id(id), Id))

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

        If a tab is given None, or a run that is gone, `resolve` later gives it back the run that it last had.
        """
        if not isinstance(layout, Mapping):
            raise RunwireError("invalid", "Bad `layout`. Give a mapping of each tab's id to its run or None.")
        await self._ask(
            c.SaveLayout(self.name, tuple((as_id(tab), _run_id(run)) for tab, run in layout.items()))
        )
