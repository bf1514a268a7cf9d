"""Warming: having workers open their agents' resources for a run before anyone sends to it."""

from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol.commands import Warm
from runwire_protocol.worker_commands import WarmUp


async def read_ancestors(store: RunStore, query: Warm) -> Ancestors:
    return await store.ancestors()


def warm(run: LoadedRun, query: Warm, ancestors: Ancestors) -> None:
    """Have the dispatcher ask a worker to open the resource of each of the run's unmuted agents."""
    unmuted = (agent for agent in run.head.agents if agent not in run.head.muted)
    run.decision.signals += [WarmUp(run.info(ancestors), agent) for agent in unmuted]
