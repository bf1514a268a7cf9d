"""What turns and tool calls share: the fence, deadlines, keys and outcomes."""

from collections.abc import Callable

from runwire_actors.records.notices import JobChanged, JobEnded
from runwire_actors.records.types import CallRecord, JobRecord, KeyRecord, TurnRecord, numbered
from runwire_actors.rules.run import transcript
from runwire_actors.rules.run.indexes import CALLS_OF_TURN, KEYS_OF_JOB, ROUNDS_OF_TURN
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.errors import TurnEnded
from runwire_protocol.worker_commands import Operate, Outcome


def fence(run: LoadedRun, write: Operate) -> TurnRecord | CallRecord:
    """The job that a write is for, unless the write is out of date. No write goes around this."""
    job = run.job(write.job)
    if job is None or not is_current(run, job, write.generation) or not is_held(job, write.attempt):
        run.refused_writes += 1
        raise ended(job)
    return job


def is_current(run: LoadedRun, job: JobRecord, generation: int) -> bool:
    return job.live and (generation == run.head.generation or run.turn_of(job).silent)


def is_held(job: JobRecord, attempt: int) -> bool:
    return job.holder is not None and attempt == job.attempt


def ended(job: JobRecord | None) -> TurnEnded:
    if job and job.live:
        return TurnEnded("superseded", "worker_lost")
    if isinstance(job, TurnRecord):
        return TurnEnded(job.state, job.reason, job.error)
    return TurnEnded("superseded", "superseded")


def allowed_s(run: LoadedRun, job: JobRecord) -> float:
    """How long a call may take, or a turn may be silent."""
    limits = run.limits
    if type(job) is not TurnRecord:
        return job.traits.timeout_s or limits.tool_timeout_s
    seconds = job.traits.timeout_s or limits.silence_s
    if job.state == "running":
        return seconds
    return max(seconds, limits.slot_wait_s if job.state == "waiting" else limits.silence_s)


def arm(run: LoadedRun, job: JobRecord, passed_s: float = 0) -> None:
    """Start a job's deadline afresh, or with some of its time gone."""
    _set_deadline(run, job, allowed_s(run, job) - passed_s)
    if type(job) is CallRecord:
        job.used_s = passed_s
        _pause_or_resume(run, job)


def _set_deadline(run: LoadedRun, job: JobRecord, seconds: float) -> None:
    deadline = run.deadlines[job.id] = run.now.up + seconds
    if deadline < run.due:
        run.due = deadline


def note_asking(run: LoadedRun, job: str | None, id: str, *, asks: bool) -> None:
    """Keep track of whether a question of this job's is open, or a child of its waits for a person."""
    if job:
        asking = run.asking.pop(job, set())
        any_asked = bool(asking)
        (asking.add if asks else asking.discard)(id)
        if asking:
            run.asking[job] = asking
        if any_asked != bool(asking):
            for call in [run.calls[job]] if job in run.calls else run.find(CALLS_OF_TURN, job):
                _pause_or_resume(run, call)


def _pause_or_resume(run: LoadedRun, call: CallRecord) -> None:
    """A call's timeout stands still while a question is open below it.

    A call that the agent runs itself may be waiting for any question or child of its turn.
    """
    if (call.turn if run.rounds[call.round].reported else call.id) in run.asking:
        if call.id in run.deadlines:
            run.paused.add(call.id)
            run.save(call).used_s = allowed_s(run, call) - (run.deadlines.pop(call.id) - run.now.up)
    elif call.id in run.paused:
        run.paused.remove(call.id)
        _set_deadline(run, call, allowed_s(run, call) - call.used_s)


def release(run: LoadedRun, job: JobRecord) -> None:
    """Take a job from its worker."""
    job.holder = None
    run.deadlines.pop(job.id, None)
    run.paused.discard(job.id)
    run.save(job)


def end(run: LoadedRun, job: JobRecord) -> None:
    job.live, job.reply = False, ()
    release(run, job)
    if job.settled:
        run.erase_under(f"outcome/{job.id}/")
    if job.has_keys:
        for key in list(run.find(KEYS_OF_JOB, job.id)):
            run.drop(key)


def settle(run: LoadedRun, job_id: str | None, outcome: Outcome) -> None:
    """Keep an outcome for whichever attempt of the job comes to collect it."""
    job = run.job(job_id or "")
    if job and job.live:
        run.put(numbered(f"outcome/{job.id}", job.settled), outcome)
        job.settled += 1
        run.save(job)
        if isinstance(job, TurnRecord) and job.holder:
            arm(run, job)


def once(run: LoadedRun, job: JobRecord, kind: str, key: str | None, make: Callable[[], str]) -> str:
    """Make a round, question or child, unless the job has already made one with this key.

    A round or a question ends the message before it. So what a later attempt has written on its way back to
    one is in the transcript already, and is taken back.
    """
    name = f"{job.id} {kind} {key}"
    if key is not None and name in run.keys:
        found = run.keys[name]
        if found.attempt < job.attempt and kind != "child":
            run.save(found).attempt = job.attempt
            transcript.discard(run, run.turn_of(job))
        return found.made
    made = make()
    turn = run.turn_of(job)
    turn.had_effects = True
    run.save(turn)
    if key is not None:
        job.has_keys = True
        run.save(KeyRecord(id=name, job=job.id, made=made, attempt=job.attempt))
    return made


def has_round(run: LoadedRun, turn: TurnRecord) -> bool:
    return bool(run.find(ROUNDS_OF_TURN, turn.id))


def signal(run: LoadedRun, job: JobRecord) -> JobChanged | JobEnded:
    """What the dispatcher needs to know of a job."""
    if not job.live or (isinstance(job, CallRecord) and run.rounds[job.round].reported):
        return JobEnded(job.id, isinstance(job, TurnRecord) and job.state == "failed")
    where, free = (run.space, run.id, job.id), job.holder is None
    if isinstance(job, CallRecord):
        wanted, near = free and job.question is None, run.turn_of(job).holder
        return JobChanged(
            *where, "tool", job.part.name, job.attempt, job.holder, wanted, False, job.settled, near
        )
    assert isinstance(job, TurnRecord)
    wanted, has_slot = free and not has_round(run, job), not free and job.state != "waiting"
    return JobChanged(*where, "agent", job.agent, job.attempt, job.holder, wanted, has_slot, job.settled)
