"""Opening the run behind a front end's chat: authorizing the caller, and reading the run's state."""

from runwire import RunState, RunwireError
from runwire_broker.gateway.auth.access import Action, ActionName
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import brief_state, brief_state_or_none
from runwire_broker.gateway.request_context import RequestContext


async def open_to_read(
    context: RequestContext, id: str, *, patient: bool
) -> tuple[MessageLoader, RunState | None]:
    """Return a loader for a chat's run, and the run's state, which is None if there is no such run yet."""
    run = context.client.run(id)
    await context.authorize(Action("read", id))
    loader = MessageLoader(context, run, patient=patient)
    return loader, await brief_state_or_none(run, loader.sizes)


async def open_to_change(
    context: RequestContext, id: str, action: ActionName
) -> tuple[MessageLoader, RunState]:
    """Return a loader for a chat's run and the run's state, if the caller may do `action` to the run.

    The run must have the agent that the route's path names. A `send` creates the run if it does not exist.
    """
    agent = context.path["agent"]
    run = context.client.run(id)
    loader = MessageLoader(context, run, patient=True)
    await context.authorize(Action(action, agents=[agent]))
    read_state = brief_state_or_none if action == "send" else brief_state
    state = await read_state(run, loader.sizes)
    if not state:
        await context.authorize(Action("create", agents=[agent]))
        await context.client.create_run(id, agents=[agent])
        state = await brief_state(run, loader.sizes)
    await context.authorize(Action(action, id, state=state))
    if agent not in state.agents:
        agents = ", ".join(state.agents)
        raise RunwireError("not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {agents}.")
    return loader, state
