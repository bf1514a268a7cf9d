"""Opening the run behind a front end's chat: authorizing the caller, and reading what the route needs."""

from runwire import RunState, RunwireError
from runwire.internal import request
from runwire_broker.gateway.auth.access import check_names
from runwire_broker.gateway.auth.identity import Action
from runwire_broker.gateway.auth.screening import FirstSend
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import brief_state, brief_state_or_none
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import GetWorkload


async def open_to_read(
    context: RequestContext, id: str, *, patient: bool
) -> tuple[MessageLoader, RunState | None]:
    """Return a loader for a chat's run, and the run's state, which is None if there is no such run yet."""
    loader = MessageLoader(context, context.client.run(id), patient=patient)
    return loader, await brief_state_or_none(loader.run, loader.sizes)


async def open_to_answer(context: RequestContext, id: str) -> tuple[MessageLoader, RunState]:
    """Return a loader for a chat's run and the run's state, if the caller may answer the run's questions."""
    await context.authorize(context.action("answer", id))
    _check_has_agent(context, id, await _agents_of(context, id))
    loader = MessageLoader(context, context.client.run(id), patient=True)
    return loader, await brief_state(loader.run, loader.sizes)


async def open_to_send(context: RequestContext, id: str) -> FirstSend | None:
    """Raise unless the caller may send to a chat's run. If that is missing, return how to create it.

    It takes no snapshot, since the first token waits for this.
    """
    await context.authorize(context.action("send", id))
    try:
        agents = await _agents_of(context, id)
    except RunwireError as error:
        if error.code != "not_found":
            raise
        agents = (context.path["agent"],)
        await context.authorize(Action("create", id, {"agents": list(agents)}))
        return FirstSend(agents, lambda message: context.client.create_run(id, agents=agents))
    _check_has_agent(context, id, agents)
    return None


async def _agents_of(context: RequestContext, id: str) -> tuple[str, ...]:
    """Return a run's agents, if the caller may use them all and the one that the path names."""
    check_names(context.identity, agents=[context.path["agent"]])
    return (await request(context.client, GetWorkload(id))).agents


def _check_has_agent(context: RequestContext, id: str, agents: tuple[str, ...]) -> None:
    agent = context.path["agent"]
    if agent not in agents:
        names = ", ".join(agents)
        raise RunwireError("not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {names}.")
