"""The deadlines of jobs that are under way: a turn's watchdog, and a call's timeout.

Deadlines are on the clock `Now.up`, which stops while the broker is down. A call's timeout also stands still
while a question is open below it, or while the turn that is to run it has no worker. `workers/timeouts.py`
has what happens when a deadline passes.
"""

from runwire_actors.records.types import CallRecord, JobRecord, TurnRecord
from runwire_actors.rules.run.state.indexes import CALLS_OF_TURN
from runwire_actors.rules.run.state.loaded_run import LoadedRun


def allowed_s(run: LoadedRun, job: JobRecord) -> float:
    """How many seconds a call may take, or a turn in its present state may go without a write."""
    limits = run.limits
    if type(job) is not TurnRecord:
        return job.traits.timeout_s or limits.tool_timeout_s
    seconds = job.traits.timeout_s or limits.silence_s
    if job.state == "running":
        return seconds
    return max(seconds, limits.slot_wait_s if job.state == "waiting" else limits.silence_s)


def start(run: LoadedRun, job: JobRecord, passed_s: float = 0) -> None:
    """Start a job's deadline afresh, or with `passed_s` of its time already gone."""
    run.set_deadline(job.id, run.now.up + (allowed_s(run, job) - passed_s))
    if type(job) is CallRecord:
        job.used_s = passed_s
        _pause_or_resume(run, job)


def cancel(run: LoadedRun, job: JobRecord) -> None:
    run.deadlines.pop(job.id, None)
    run.paused_calls.discard(job.id)


def note_wait_for_person(run: LoadedRun, job_id: str | None, id: str, *, waits: bool) -> None:
    """Note whether a job's question or child `id` waits for a person, and pause or resume timeouts."""
    if not job_id or not (waits or job_id in run.waits_for_person):
        return
    waiting = run.waits_for_person.pop(job_id, set())
    was_waiting = bool(waiting)
    if waits:
        waiting.add(id)
    else:
        waiting.discard(id)
    if waiting:
        run.waits_for_person[job_id] = waiting
    if was_waiting != bool(waiting):
        calls = [run.calls[job_id]] if job_id in run.calls else run.find(CALLS_OF_TURN, job_id)
        for call in calls:
            _pause_or_resume(run, call)


def note_holder(run: LoadedRun, turn: TurnRecord) -> None:
    """Pause or resume the timeouts of a turn's calls, now that it has lost its worker or has a new one."""
    for call in run.find(CALLS_OF_TURN, turn.id):
        _pause_or_resume(run, call)


def _pause_or_resume(run: LoadedRun, call: CallRecord) -> None:
    """Pause a call's timeout if a question is open below the call or no worker has it, and else let it go on.

    A call that the agent runs itself has its turn's worker, and may wait for any question or child of that
    turn. The turn's own deadline bounds the wait for a worker. A screen's call needs none.
    """
    job = run.turn_of(call) if run.is_reported(call) else call
    if job.id in run.waits_for_person or not (job.holder or call.on_screen):
        if call.id in run.deadlines:
            left_s = run.deadlines.pop(call.id) - run.now.up
            call.used_s = allowed_s(run, call) - left_s
            run.paused_calls.add(call.id)
            run.save(call)
    elif call.id in run.paused_calls:
        run.paused_calls.remove(call.id)
        start(run, call, call.used_s)
