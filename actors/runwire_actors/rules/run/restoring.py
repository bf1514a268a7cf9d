"""After a restore nobody knows what has run since the backup, so nothing unfinished goes on by itself."""

from runwire_actors.rules.run import exchanges, pending, rounds, turns
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.errors import Ending

RESTORED = Ending("failed", "restored")
MAY_HAVE_RUN = "The store was restored from a backup in which this call had no result. It may have run."


def halt(run: LoadedRun) -> None:
    """Fail what is live, and hold what waits. A child's report that comes of this is held in its turn."""
    pending.hold(run)
    for call in [call for call in run.calls.values() if call.live]:
        rounds.finish(run, call, MAY_HAVE_RUN, is_error=True)
    for turn in [turn for turn in run.turns.values() if turn.live]:
        turns.end(run, turn, RESTORED)
    exchanges.invalidate(run, RESTORED, keep_text=True)
