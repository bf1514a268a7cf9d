"""Telling a workspace what it needs to know of a run, without waking the run or waiting in its inbox."""

from collections.abc import Mapping

from runwire_actors.actors.run import RunActor
from runwire_actors.actors.topic import TopicActor
from runwire_actors.records.notices import RunFollowed
from runwire_actors.records.store import Reads
from runwire_actors.rules.run.state.run_records import read_head
from runwire_actors.services.ports import RunForTab
from runwire_protocol.topics import run_topic


async def look_up_run(
    store: Reads, actors: Mapping[tuple[str, str], TopicActor], space: str, id: str
) -> RunForTab | None:
    """Read a run's last answer, and the workspaces that have a tab on it. None if there is no such run.

    In a flood of binds the stored list of workspaces is far behind. So where the run is in memory, the list
    comes from there, together with the binds that are still in its inbox.
    """
    head = await read_head(store, space, id)
    if head is None:
        return None
    workspaces = set(head.workspaces)
    actor = actors.get((space, run_topic(id)))
    if isinstance(actor, RunActor):
        if actor.awake and actor.run.exists:
            workspaces = set(actor.run.head.workspaces)
        for queued in actor.actor_inbox.envelopes:
            if type(notice := queued.message.message) is RunFollowed:
                workspaces.add(notice.workspace)
    return RunForTab(head.last_answer, workspaces)
