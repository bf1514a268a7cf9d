"""What a run does after its store is restored from a backup.

Nobody knows what has run since the backup, so nothing unfinished goes on by itself.
"""

from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.tools import rounds
from runwire_actors.rules.run.transcript import pending, places
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.turns.start_and_end import end_turn
from runwire_protocol.errors import Ending

RESTORED = Ending("failed", "restored")
MAY_HAVE_RUN = "The store was restored from a backup in which this call had no result. It may have run."


def halt(run: LoadedRun) -> None:
    """Fail the run's live calls and turns, drop its open import, and hold its queue.

    A child that fails here tells its parent. The parent halts in the step that takes that notice, so the
    child's report waits in a held queue and starts no turn.
    """
    places.drop_import(run)
    pending.hold(run)
    for call in [call for call in run.calls.values() if call.live]:
        rounds.finish(run, call, CallEvent.RESTORED, MAY_HAVE_RUN)
    for turn in [turn for turn in run.turns.values() if turn.live]:
        end_turn(run, turn, RESTORED)
    exchanges.invalidate(run, RESTORED, keep_text=True)
