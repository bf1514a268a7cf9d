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
    await _check_agent(context, id)
    loader = MessageLoader(context, context.client.run(id), patient=True)
    return loader, await brief_state(loader.run, loader.sizes)


async def open_to_send(context: RequestContext, id: str) -> FirstSend | None:
    """Raise unless the caller may send to a chat's run. If that is missing, return how to create it.

    It takes no snapshot, since the first token waits for this.
    """
    await context.authorize(context.action("send", id))
    try:
        await _check_agent(context, id)
    except _NoSuchAgent:
        raise
    except RunwireError as error:
        if error.code != "not_found":
            raise
        agents = (context.path["agent"],)
        await context.authorize(Action("create", id, {"agents": list(agents)}))
        return FirstSend(agents, lambda message: context.client.create_run(id, agents=agents))
    return None


class _NoSuchAgent(RunwireError):
    """A chat's run exists, and lacks the agent that the path names."""


async def _check_agent(context: RequestContext, id: str) -> None:
    """Raise unless the caller may use the agent that the path names, and the run has it."""
    agent = context.path["agent"]
    check_names(context.identity, agents=[agent])
    agents = (await request(context.client, GetWorkload(id))).agents
    if agent not in agents:
        raise _NoSuchAgent(
            "not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {', '.join(agents)}."
        )
