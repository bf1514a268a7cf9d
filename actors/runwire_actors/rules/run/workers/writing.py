"""A worker's batches of deltas. Each passes the fence, and is applied once and in the order of its number."""

from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.jobs import deadlines, fence
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import streaming
from runwire_actors.rules.run.turns.start_and_end import end_turn
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.worker_commands import Write


def write(run: LoadedRun, batch: Write) -> None:
    """Apply a batch of deltas, unless it is a repeat."""
    job = fence.check(run, batch)
    if not isinstance(job, TurnRecord):
        raise RunwireError("invalid", "Only a turn can do that.")
    if batch.number > job.batch:
        add_deltas(run, job, batch)


def add_deltas(run: LoadedRun, turn: TurnRecord, batch: Write) -> None:
    """Apply a turn's next batch. The deltas' records hold its number, so the turn need not be stored.

    An agent does not wait for its deltas, and so could not be told of a refusal. One that does not fit ends
    the turn instead.
    """
    turn.batch = batch.number
    deadlines.start(run, turn)
    try:
        for delta in batch.deltas:
            streaming.append(run, turn, delta)
    except RunwireError as error:
        end_turn(run, turn, Ending("failed", "too_large", error.message))
