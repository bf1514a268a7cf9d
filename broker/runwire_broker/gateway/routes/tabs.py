"""The routes of tabs: one for each call of `Workspace` and `Tab`."""

from runwire import Resolution, WorkspaceState
from runwire.internal import run_for_send
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routes.runs import Made, NewMessage, Sent
from runwire_broker.gateway.routing import Body, Routes
from runwire_protocol.commands import Agents
from runwire_protocol.ids import AnyId, Id

route = Routes()

WORKSPACE = "/v1/workspaces/{workspace}"
TAB = WORKSPACE + "/tabs/{tab}"


class LaidTab(Body, frozen=True):
    id: Id
    run_id: AnyId | None = None


class Layout(Body, frozen=True):
    tabs: tuple[LaidTab, ...]


class NewTab(Body, frozen=True):
    id: Id | None = None
    run_id: AnyId | None = None


class Binding(Body, frozen=True):
    run_id: AnyId


class TabMessage(NewMessage, frozen=True):
    agents: Agents | None = None


@route("GET", WORKSPACE)
async def get_workspace(visit: Visit) -> WorkspaceState:
    """The tabs, in order."""
    async with visit.workspace.watch() as view:
        return view.state


@route("PUT", WORKSPACE)
async def save_layout(visit: Visit, body: Layout) -> None:
    """Set the tabs, their order and their runs. Each is `{id, run_id?}`."""
    await visit.workspace.save_layout({tab.id: tab.run_id for tab in body.tabs})


@route("POST", WORKSPACE + "/tabs")
async def open_tab(visit: Visit, body: NewTab) -> Made:
    """Open a tab."""
    return Made((await visit.workspace.open_tab(body.id or visit.key, run=body.run_id)).id)


@route("DELETE", TAB)
async def close_tab(visit: Visit) -> None:
    """Close a tab. Its run goes on."""
    await visit.tab.close()


@route("POST", TAB + "/resolve")
async def resolve_tab(visit: Visit) -> Resolution:
    """Find the tab's run, and repair a binding that was lost."""
    return await visit.tab.resolve()


@route("PUT", TAB + "/run")
async def bind_tab(visit: Visit, body: Binding) -> None:
    """Show a run in the tab."""
    await visit.tab.bind(body.run_id)


@route("DELETE", TAB + "/run")
async def unbind_tab(visit: Visit) -> None:
    """Show no run in the tab."""
    await visit.tab.unbind()


@route("POST", TAB + "/messages")
async def send_to_tab(visit: Visit, body: TabMessage) -> Sent:
    """Send to the tab's run. If it has none, `agents` creates one."""
    message = body.command(visit)
    visit.check_agents(body.agents or ())
    return Sent.of(await visit.send(await run_for_send(visit.tab, body.agents, message), message))


@route("POST", TAB + "/read")
async def mark_read(visit: Visit) -> None:
    """Clear `unread`."""
    await visit.tab.mark_read()
