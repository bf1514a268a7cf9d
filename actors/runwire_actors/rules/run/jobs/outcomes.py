"""Outcomes: what came of a job's rounds, questions and children, kept for its worker to collect.

They are stored and numbered, so a worker that reconnects, or a later attempt, misses none of them.
"""

from runwire_actors.records import keys
from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.jobs import deadlines
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Collect, Outcome


def add(run: LoadedRun, job_id: str | None, outcome: Outcome) -> None:
    """Store an outcome for a job, unless the job has ended. A turn's watchdog then starts afresh."""
    job = run.job(job_id or "")
    if job and job.live:
        run.put(keys.outcome(job.id, job.settled), outcome)
        job.settled += 1
        run.save(job)
        if isinstance(job, TurnRecord) and job.holder:
            deadlines.start(run, job)


async def collect(store: RunStore, query: Collect) -> tuple[Outcome, ...]:
    """Read the outcomes that a job's worker does not have yet, up to about `snapshot_bytes` of them."""
    outcomes = []
    size = 0
    bounds = keys.outcome(query.job, query.after), keys.outcome(query.job, keys.LAST_NUMBER)
    async for outcome in store.values(*bounds, Outcome):
        outcomes.append(outcome)
        size += len(pack(outcome))
        if size > store.run.limits.snapshot_bytes:
            break
    return tuple(outcomes)
