"""Offering a call to screens, which see the offer in their views. `screen_calls.py` has what they then do."""

from runwire_actors.records.types import CallRecord
from runwire_actors.rules.run.jobs import deadlines, holding
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.events import CallChanged
from runwire_protocol.state import CallState
from runwire_protocol.wire import pack


def offer(run: LoadedRun, call: CallRecord) -> None:
    """Make a call that has not started a screen's. Its turn gets the result as that of an ordinary round."""
    with call_states.transition(run, call, CallEvent.OFFERED):
        holding.release(run, call)
        call.on_screen = True
        call.is_held = False
        run.save(run.rounds[call.round]).reported = False
    restart_timeout(run, call)
    show(run, call)


def restart_timeout(run: LoadedRun, call: CallRecord) -> None:
    call.attempt += 1  # a stored timer has this in its name, so the one that ran until now is not resumed
    deadlines.start(run, run.save(call))


def show(run: LoadedRun, call: CallRecord) -> None:
    """Show views an open call. A screen's call has its arguments whole or not at all."""
    part = call.part
    fits = call.on_screen and not part.dropped_chars and len(pack(part.arguments)) <= run.window.allowance()
    arguments = part.arguments if fits else None
    run.emit(CallChanged(CallState(call.id, part.name, None, call.on_screen, bool(call.claimant), arguments)))
