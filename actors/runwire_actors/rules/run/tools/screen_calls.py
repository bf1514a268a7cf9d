"""What a screen does to a call that is offered to screens: claim it, and then give its result.

A claim is granted once, so two screens never both run a call, and one that is claimed and lost is never run
again. Its timeout then gives it its result.
"""

from runwire_actors.records import keys
from runwire_actors.records.types import CallRecord
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.tools import rounds, screen_offers
from runwire_actors.rules.run.transcript.messages import check_files
from runwire_protocol.commands import ClaimCall, GiveResult
from runwire_protocol.errors import RunwireError


async def read_has_result(store: RunStore, command: ClaimCall | GiveResult) -> bool:
    return await store.has(keys.answered(command.call_id))


def claim(run: LoadedRun, command: ClaimCall, has_result: bool) -> bool:
    if has_result:
        return False
    call = _offered(run, command.call_id)
    if call.claimant:
        return False
    with call_states.transition(run, call, CallEvent.CLAIMED_BY_SCREEN):
        call.claimant = command.claimant
    screen_offers.restart_timeout(run, call)
    screen_offers.show(run, call)
    return True


def give_result(run: LoadedRun, command: GiveResult, has_result: bool) -> None:
    if has_result:
        raise RunwireError("already_answered", f"Call {command.call_id!r} has its result. The first stands.")
    call = _offered(run, command.call_id)
    if call.claimant != command.claimant:
        raise RunwireError("forbidden", f"Only the caller that has claimed call {call.id!r} may finish it.")
    check_files(command.files)
    cause = CallEvent.RAISED if command.is_error else CallEvent.RETURNED
    rounds.finish(run, call, cause, command.output, command.files, author=command.author)


def _offered(run: LoadedRun, id: str) -> CallRecord:
    call = run.calls.get(id)
    if call is None:
        raise RunwireError("not_found", f"Run {run.id!r} has no open call {id!r}.")
    if not call.on_screen:
        raise RunwireError("invalid", f"Call {id!r} is not a screen's. A worker or its agent runs it.")
    return call
