"""The routes of tabs: one for each call of `Workspace` and `Tab`."""

from runwire import Resolution, RunwireError, WorkspaceState
from runwire.internal import run_for_send
from runwire_broker.gateway.auth.access import Action
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routes.messages import Made, MessageToSend, SentMessage
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_protocol.commands import Agents
from runwire_protocol.ids import AnyId, Id

route = RouteTable()

WORKSPACE = "/v1/workspaces/{workspace}"
TAB = WORKSPACE + "/tabs/{tab}"


class LaidTab(RequestBody, frozen=True):
    """One tab of a layout, with the run that it shows, if any."""

    id: Id
    run_id: AnyId | None = None


class Layout(RequestBody, frozen=True):
    """All the tabs of a workspace, in order."""

    tabs: tuple[LaidTab, ...]


class NewTab(RequestBody, frozen=True):
    """A tab to open, with the run that it is to show, if any."""

    id: Id | None = None
    run_id: AnyId | None = None


class Binding(RequestBody, frozen=True):
    """The run that a tab is to show."""

    run_id: AnyId


class TabMessage(MessageToSend, frozen=True):
    """A message to a tab's run. If the tab has no run, `agents` creates one."""

    agents: Agents | None = None


@route("GET", WORKSPACE, "read")
async def get_workspace(context: RequestContext) -> WorkspaceState:
    """Get the workspace's tabs, in order."""
    async with context.workspace.watch() as view:
        return view.state


@route("PUT", WORKSPACE, "read")
async def save_layout(context: RequestContext, body: Layout) -> None:
    """Set the tabs, their order and their runs. Each is `{id, run_id?}`."""
    await context.workspace.save_layout({tab.id: tab.run_id for tab in body.tabs})


@route("POST", WORKSPACE + "/tabs", "read")
async def open_tab(context: RequestContext, body: NewTab) -> Made:
    """Open a tab, unless it is open already, and bind it to `run_id` if that is given."""
    tab = await context.workspace.open_tab(body.id or context.idempotency_key, run=body.run_id)
    return Made(tab.id)


@route("DELETE", TAB, "read")
async def close_tab(context: RequestContext) -> None:
    """Close a tab. Its run goes on."""
    await context.tab.close()


@route("POST", TAB + "/resolve", "read")
async def resolve_tab(context: RequestContext) -> Resolution:
    """Find the tab's run, and repair a binding that was lost."""
    return await context.tab.resolve()


@route("PUT", TAB + "/run", "read")
async def bind_tab(context: RequestContext, body: Binding) -> None:
    """Show a run in the tab."""
    await context.tab.bind(body.run_id)


@route("DELETE", TAB + "/run", "read")
async def unbind_tab(context: RequestContext) -> None:
    """Show no run in the tab."""
    await context.tab.unbind()


@route("POST", TAB + "/messages", "send")
async def send_to_tab(context: RequestContext, body: TabMessage) -> SentMessage:
    """Send to the tab's run. If it has none, `agents` creates one."""
    message = body.to_command(context)
    try:
        run = await run_for_send(context.tab, body.agents if context.may("create") else None, message)
    except RunwireError as error:
        if error.code == "not_found" and body.agents:  # a run was needed, so say if the right was lacking
            await context.authorize(Action("create"))
        raise
    return SentMessage.of(await context.send(run, message))


@route("POST", TAB + "/read", "read")
async def mark_read(context: RequestContext) -> None:
    """Clear the tab's `unread` flag."""
    await context.tab.mark_read()
