"""Opening the run behind a front end's chat: authorizing the caller, and reading what the route needs."""

from runwire import Run, RunState, RunwireError
from runwire.internal import request
from runwire_broker.gateway.auth.access import Action
from runwire_broker.gateway.auth.tokens import ActionName
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import brief_state, brief_state_or_none
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import GetRunAgents, RunAgents


async def open_to_read(
    context: RequestContext, id: str, *, patient: bool
) -> tuple[MessageLoader, RunState | None]:
    """Return a loader for a chat's run, and the run's state, which is None if there is no such run yet."""
    run = context.client.run(id)
    await context.authorize(Action("read", id))
    loader = MessageLoader(context, run, patient=patient)
    return loader, await brief_state_or_none(run, loader.sizes)


async def open_to_answer(context: RequestContext, id: str) -> tuple[MessageLoader, RunState]:
    """Return a loader for a chat's run and the run's state, if the caller may answer the run's questions."""
    loader = MessageLoader(context, context.client.run(id), patient=True)
    await context.authorize(Action("answer", agents=[context.path["agent"]]))
    state = await brief_state(loader.run, loader.sizes)
    await _check_run(context, "answer", id, RunAgents(state.agents, state.children))
    return loader, state


async def open_to_send(context: RequestContext, run: Run) -> RunAgents:
    """Return the agents of a chat's run, if the caller may send to it. A missing run is created.

    It takes no snapshot, since the first token waits for this.
    """
    agent = context.path["agent"]
    try:
        agents = await request(run, GetRunAgents(run.id))
    except RunwireError as error:
        if error.code != "not_found":
            raise
        await context.authorize(Action("create", agents=[agent]))
        await context.client.create_run(run.id, agents=[agent])
        agents = RunAgents((agent,))
    await _check_run(context, "send", run.id, agents)
    return agents


async def _check_run(context: RequestContext, action: ActionName, id: str, agents: RunAgents) -> None:
    """Raise unless the caller may do `action` to the run, and the run has the agent that the path names."""
    await context.authorize(Action(action, id, run_agents=agents))
    agent = context.path["agent"]
    if agent not in agents.own:
        names = ", ".join(agents.own)
        raise RunwireError("not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {names}.")
