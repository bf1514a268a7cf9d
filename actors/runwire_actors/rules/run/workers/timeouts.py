"""What happens when a job is late: the watchdog, a tool's timeout, an expired lease, and no worker at all."""

import math

from runwire_actors.records.signals import JobExpired, Tick
from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import deadlines
from runwire_actors.rules.run.state import turn_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import IMPORT_ID, LoadedRun
from runwire_actors.rules.run.tools import rounds
from runwire_actors.rules.run.transcript import places
from runwire_actors.rules.run.turns.lost_workers import lose_worker
from runwire_actors.rules.run.turns.start_and_end import end_turn
from runwire_protocol.errors import Ending


def on_job_expired(run: LoadedRun, expired: JobExpired) -> None:
    """Act on a job that the dispatcher has given up on, unless the job has changed since."""
    job = run.job(expired.id)
    if job is None or not job.live or job.attempt != expired.attempt:
        return
    worker_is_lost = expired.reason == "worker_lost"
    if worker_is_lost != bool(job.holder):
        return
    run.decision.log("info", "job_expired", run=run.id, job=job.id, reason=expired.reason)
    if worker_is_lost:
        lose_worker(run, job, handed_back=expired.handed_back)
    elif isinstance(job, TurnRecord):
        end_turn(run, job, Ending("failed", expired.reason))
    else:
        rounds.finish(run, job, CallEvent.NO_WORKER, f"No worker offers the tool {job.part.name!r}.")


def on_tick(run: LoadedRun, tick: Tick) -> None:
    """End the calls, turns and import whose deadlines have passed. A blocked turn gets a new one."""
    for id, deadline in list(run.deadlines.items()):
        was_moved = run.deadlines.get(id) != deadline  # by what happened to an earlier job in this loop
        if deadline > run.now.up or was_moved:
            continue
        job = run.job(id)
        if id == IMPORT_ID:
            places.drop_import(run)
        elif isinstance(job, CallRecord):
            seconds = deadlines.allowed_s(run, job)
            lost = " Its screen may have been closed, and it may have taken effect." if job.claimant else ""
            output = f"The tool timed out after {seconds:g} s.{lost}"
            rounds.fail_open_calls(run, [job], CallEvent.TIMED_OUT, output)
        elif job and turn_states.blockers(run, job):
            deadlines.start(run, job)
        elif job:
            end_turn(run, job, Ending("failed", "no_slot" if job.state == "waiting" else "silence"))
    run.next_deadline = min(run.deadlines.values(), default=math.inf)
