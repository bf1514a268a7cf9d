"""Which trace a job belongs to. The broker makes no spans: it only keeps the name of each job's parent span.

That name is stored with the work, so it holds through a queue, a later attempt and a restart.
"""

from runwire_actors.records.types import CallRecord, JobRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun


def trace_of_job(run: LoadedRun, job: JobRecord) -> str:
    """A call is under the span that sealed its round. If its agent is not traced, it is where its turn is."""
    of_round = run.rounds[job.round].trace if isinstance(job, CallRecord) else ""
    return of_round or run.turn_of(job).prompt.trace
