"""Spawning a sub-agent, on the parent's side: the limits, and the child's id and name."""

from itertools import count

from msgspec.structs import replace

from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import ChildSpawned
from runwire_actors.records.types import ChildRecord, JobRecord
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.jobs.traces import trace_of_job
from runwire_actors.rules.run.lifecycle.configuring import check_metadata
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript.messages import size_of
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import PATH_CHARS, child_id, depth_of
from runwire_protocol.operations import Spawn
from runwire_protocol.state import ChildState
from runwire_protocol.topics import run_topic

NUMBERED_NAME_CHARS = 100
"""How much of a name is kept when a number is added to it, so that the result is still a valid name."""


def spawn(run: LoadedRun, job: JobRecord, asked: Spawn) -> str:
    """Record a job's new child, have its run created, and give its id. It inherits the turn's claims."""
    id = child_id(run.id, run.head.spawned + 1)
    _check_limits(run, id, asked)
    run.head.spawned += 1
    run.now = replace(run.now, live_children=run.now.live_children + 1)  # for later spawns in this batch
    turn = run.turn_of(job)
    origin = turn.prompt.origin
    trace = asked.trace or trace_of_job(run, job)
    child = ChildRecord(
        id=id,
        shown=ChildState(id, _free_name(run, asked), asked.agent, "working", run.now.wall),
        awaited=True,
        job=job.id,
        turn=turn.id,
        call=asked.call_id,
        has_effect_key=asked.key is not None,
        background=asked.background,
        report_prompt=Prompt(
            "", origin, turn.agent, spawned_at=run.head.next_ordinal, for_parent=run.on_task, trace=trace
        ),
    )
    children.update(run, child)
    run.notify(run_topic(id), ChildSpawned(child.shown, asked.text, origin, asked.metadata, trace))
    return id


def _check_limits(run: LoadedRun, id: str, asked: Spawn) -> None:
    run.limits.check_count("levels of sub-agents", depth_of(run.id) + 1, "max_depth")
    run.limits.check_count("working sub-agents in one tree", run.now.live_children + 1, "max_live_children")
    run.check_size("The sub-agent's message", size_of(Text(asked.text)))
    check_metadata(run, asked.metadata)
    run.window.check_room("sub-agent")
    if len(id.partition("~")[2]) > PATH_CHARS:
        raise RunwireError("limit_reached", "No id can name a sub-agent this deep, whatever max_depth is.")


def _free_name(run: LoadedRun, asked: Spawn) -> str:
    """Name a child as asked, with a number added if an agent or a live child has that name in any case."""

    def is_free(name: str) -> bool:
        namesake = run.named_children.get(name.lower())
        is_a_childs = namesake is not None and children.is_live(namesake)
        return not is_a_childs and name.lower() not in map(str.lower, run.head.agents)

    if asked.name and is_free(asked.name):
        return asked.name
    stem = (asked.name or asked.agent)[:NUMBERED_NAME_CHARS]
    return next(filter(is_free, (f"{stem}-{number}" for number in count(run.head.spawned))))
