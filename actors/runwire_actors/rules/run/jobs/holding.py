"""Which worker holds a job: giving the job to one, taking it back, and keeping the dispatcher informed."""

from runwire_actors.records import keys
from runwire_actors.records.signals import JobChanged, JobEnded
from runwire_actors.records.types import CallRecord, JobRecord, TurnRecord
from runwire_actors.rules.run.jobs import deadlines
from runwire_actors.rules.run.state import call_states, turn_states
from runwire_actors.rules.run.state.indexes import EFFECT_KEYS_OF_JOB
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.worker_commands import Claim


def needs_worker(run: LoadedRun, job: TurnRecord | CallRecord) -> bool:
    if isinstance(job, TurnRecord):
        return turn_states.needs_worker(run, job)
    return call_states.state_of(run, job) is call_states.QUEUED


def assign(run: LoadedRun, job: JobRecord, claim: Claim) -> None:
    """Give a job to the worker that claims it, as a new attempt whose batches are numbered from 1."""
    job.attempt = claim.attempt
    job.holder = claim.worker
    job.traits = claim.traits
    job.batch = 0
    job.reply = ()
    run.save(job)


def release(run: LoadedRun, job: JobRecord) -> None:
    """Take a job from its worker, whose later writes the fence then refuses, and cancel its deadline."""
    job.holder = None
    deadlines.cancel(run, job)
    run.save(job)


def release_for_good(run: LoadedRun, job: JobRecord) -> None:
    """Release a job that has ended, and erase what was kept for its attempts: outcomes and effect keys."""
    assert not job.live
    job.reply = ()
    release(run, job)
    if job.settled:
        run.erase_under(keys.outcome_prefix(job.id))
    if job.has_effect_keys:
        for effect_key in list(run.find(EFFECT_KEYS_OF_JOB, job.id)):
            run.drop(effect_key)


def dispatcher_signal(run: LoadedRun, job: TurnRecord | CallRecord) -> JobChanged | JobEnded:
    """Describe a job for the dispatcher. A call that its agent or a screen runs is no job there."""
    is_turn = isinstance(job, TurnRecord)
    failed = job.state == "failed" if isinstance(job, TurnRecord) else job.timed_out
    if not job.live or (isinstance(job, CallRecord) and (job.on_screen or run.is_reported(job))):
        return JobEnded(job.id, failed)
    turn = run.turn_of(job)
    return JobChanged(
        run.space,
        run.id,
        job.id,
        kind="agent" if is_turn else "tool",
        name=job.part.name if isinstance(job, CallRecord) else job.agent,
        attempt=job.attempt,
        holder=job.holder,
        wanted=needs_worker(run, job),
        has_slot=is_turn and job.holder is not None and turn.state != "waiting",
        settled=job.settled,
        near=None if is_turn else turn.holder,
    )
