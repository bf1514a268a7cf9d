"""The fence: the one check that keeps replaced work from writing to a run.

Every batch from a worker names its job, generation and attempt. A new exchange or a stop raises the
generation, and the jobs that it replaces are ended. A lost worker's turn gets a new attempt. So a worker that
ignores its cancellation is refused here: cancelling saves tokens, but correctness does not depend on it.
"""

from typing import Any

from runwire_actors.records.types import CallRecord, JobRecord, TurnRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.worker_commands import JobBatch


def job_of(run: LoadedRun, batch: JobBatch[Any]) -> TurnRecord | CallRecord | None:
    """The job that a batch is for, or None if the batch is out of date."""
    job = run.job(batch.job)
    return job if job and is_current(run, job, batch.generation) and is_held(job, batch.attempt) else None


def check(run: LoadedRun, batch: JobBatch[Any]) -> TurnRecord | CallRecord:
    """Give the job that a batch is for, or count the batch and raise `TurnEnded` if it is out of date."""
    job = job_of(run, batch)
    if job is None:
        if run.exists:
            run.refused_writes += 1
        raise refusal(run, run.job(batch.job))
    if batch.number > job.batch + 1:
        raise RunwireError("invalid", f"Batch {batch.number} would leave a hole. Send {job.batch + 1} first.")
    return job


def is_current(run: LoadedRun, job: JobRecord, generation: int) -> bool:
    """Whether a job is live and `generation` is the run's present one. For a silent turn, any will do."""
    return job.live and (generation == run.head.generation or run.turn_of(job).silent)


def is_held(job: JobRecord, attempt: int) -> bool:
    """Whether `attempt` is the job's latest, and its worker still has the job."""
    return job.holder is not None and attempt == job.attempt


def refusal(run: LoadedRun, job: JobRecord | None) -> TurnEnded:
    """Build the error that tells a worker why a job is not its own any more."""
    if not run.exists:
        return TurnEnded("stopped", "deleted")
    if job and job.live:
        return TurnEnded("superseded", "worker_lost")
    if isinstance(job, TurnRecord):
        return TurnEnded(job.state, job.reason, job.error)
    return TurnEnded("superseded", "superseded")
