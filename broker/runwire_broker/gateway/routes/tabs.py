"""The routes of tabs: one for each call of `Workspace` and `Tab`."""

from typing import cast

from runwire import Resolution, RunwireError, WorkspaceState
from runwire.internal import request
from runwire_broker.gateway.auth.identity import Action
from runwire_broker.gateway.auth.screening import FirstSend
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routes.messages import Made, MessageToSend, SentMessage
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_broker.gateway.streaming.filtered import runs_in, with_only
from runwire_protocol.commands import Agents, SendMessage, UseTab
from runwire_protocol.ids import AnyId, Id, new_id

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
        state = view.state
    return cast(WorkspaceState, with_only(await context.readable(runs_in(state)), state))


@route("PUT", WORKSPACE, "read")
async def save_layout(context: RequestContext, body: Layout) -> None:
    """Set the tabs, their order and their runs. Each is `{id, run_id?}`."""
    context.backend.limits.check_count("tabs", len(body.tabs), "max_tabs")
    readable = await context.readable(tab.run_id for tab in body.tabs if tab.run_id)
    layout = {tab.id: tab.run_id if tab.run_id in readable else None for tab in body.tabs}
    await context.workspace.save_layout(layout)


@route("POST", WORKSPACE + "/tabs", "read")
async def open_tab(context: RequestContext, body: NewTab) -> Made:
    """Open a tab, unless it is open already, and bind it to `run_id` if that is given."""
    if body.run_id:
        await context.authorize(Action("read", body.run_id))
    tab = await context.workspace.open_tab(body.id or context.idempotency_key, run=body.run_id)
    return Made(tab.id)


@route("DELETE", TAB, "read")
async def close_tab(context: RequestContext) -> None:
    """Close a tab. Its run goes on."""
    await context.tab.close()


@route("POST", TAB + "/resolve", "read")
async def resolve_tab(context: RequestContext) -> Resolution:
    """Find the tab's run, and repair a binding that was lost."""
    resolution = await context.tab.resolve()
    is_hidden = resolution.state and not await context.may("read", resolution.state.id)
    return Resolution("unbound") if is_hidden else resolution


@route("PUT", TAB + "/run", "read")
async def bind_tab(context: RequestContext, body: Binding) -> None:
    """Show a run in the tab."""
    await context.authorize(Action("read", body.run_id))
    await context.tab.bind(body.run_id)


@route("DELETE", TAB + "/run", "read")
async def unbind_tab(context: RequestContext) -> None:
    """Show no run in the tab."""
    await context.tab.unbind()


@route("POST", TAB + "/messages", None)
async def send_to_tab(context: RequestContext, body: TabMessage) -> SentMessage:
    """Send to the tab's run. If it has none, `agents` creates one."""
    context.backend.access.check_rights(context.identity, context.action("send", None))
    try:
        run = await _run_of_tab(context)
    except RunwireError as error:
        if error.code != "not_found" or not body.agents:
            await context.authorize(context.action("send", None))  # others learn nothing of the tab
            raise
        try:
            return await _send_to_new_run(context, body, body.agents)
        except _BoundMeanwhile as bound:
            run = bound.run
    await context.authorize(context.action("send", run))
    return SentMessage.of(await context.screening().submit(body.to_command(context, run)))


class _BoundMeanwhile(Exception):
    """Another request gave a tab a run while a send was about to create one."""

    def __init__(self, run: str) -> None:
        self.run = run


async def _run_of_tab(context: RequestContext) -> str:
    """Return the id of the run that the tab's send goes to. A retry gets the same, even after a rebind."""
    return await request(context.idempotent_client, UseTab(context.path["workspace"], context.path["tab"]))


async def _send_to_new_run(context: RequestContext, body: TabMessage, agents: tuple[str, ...]) -> SentMessage:
    """Send a tab's first message. The run's id is chosen here, so that the hooks know it before it exists."""
    id = new_id()
    await context.authorize(Action("create", id, {"agents": list(agents), **context.path}))
    await context.authorize(context.action("send", id))

    async def create(message: SendMessage) -> None:
        await request(
            context.client, UseTab(context.path["workspace"], context.path["tab"], agents, message, id)
        )
        if (run := await _run_of_tab(context)) != id:
            raise _BoundMeanwhile(run)

    message = body.to_command(context, id)
    return SentMessage.of(await context.screening().submit(message, first=FirstSend(agents, create)))


@route("POST", TAB + "/read", "read")
async def mark_read(context: RequestContext) -> None:
    """Clear the tab's `unread` flag."""
    await context.tab.mark_read()
