"""The fence: the one check that keeps replaced work from writing to a run.

Every batch from a worker names its job, generation and attempt. A new exchange or a stop raises the
generation, and the jobs that it replaces are ended. A lost worker's turn gets a new attempt. So a worker that
ignores its cancellation is refused here: cancelling saves tokens, but correctness does not depend on it.
"""

from runwire_actors.records.types import CallRecord, JobRecord, TurnRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.errors import TurnEnded
from runwire_protocol.worker_commands import Operate


def check(run: LoadedRun, batch: Operate) -> TurnRecord | CallRecord:
    """Give the job that a batch is for, or count the batch and raise `TurnEnded` if it is out of date."""
    job = run.job(batch.job)
    if job is None or not is_current(run, job, batch.generation) or not is_held(job, batch.attempt):
        if run.exists:
            run.refused_writes += 1
        raise refusal(run, job)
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
