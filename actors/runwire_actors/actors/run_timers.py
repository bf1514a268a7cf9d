"""A run's deadlines as timers that can be stored: its turns' watchdogs and its calls' timeouts.

The dispatcher has the other timers, which are the leases and the waits for a worker.
"""

from collections.abc import Iterator

from runwire_actors.records import keys
from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import deadlines
from runwire_actors.rules.run.state import turn_states
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.services.timers import Timer, Timers


def running_timers(run: LoadedRun) -> Iterator[Timer]:
    for job, name in _timed_jobs(run):
        yield Timer(name, run.deadlines[job.id] - deadlines.allowed_s(run, job))


def resume_timers(run: LoadedRun, timers: Timers) -> None:
    """Shorten the deadlines of a run that has just woken by the time that passed under earlier runtimes."""
    for job, name in list(_timed_jobs(run)):
        if passed_s := timers.passed_s(run.space, name):
            deadlines.start(run, job, max(passed_s, getattr(job, "used_s", 0)))


def _timed_jobs(run: LoadedRun) -> Iterator[tuple[TurnRecord | CallRecord, str]]:
    """Each job whose deadline is running, with the name of its timer.

    The name includes every counter whose change restarts the timer. So a timer that was stored just before
    such a change has another name, and is not resumed.
    """
    for job in map(run.job, run.deadlines):
        if isinstance(job, CallRecord):
            yield job, keys.timeout_timer(job.id, job.attempt, job.approved)
        elif job and not turn_states.blockers(run, job):
            yield job, keys.silence_timer(job.id, job.attempt, job.batch, job.settled)
