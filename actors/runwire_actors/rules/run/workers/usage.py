"""Counting tokens. Usage passes no fence, because a replaced turn's tokens were paid for too."""

from runwire_actors.records.notices import UsageSpent
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.turns.start_and_end import save_turn
from runwire_protocol.events import UsageChanged
from runwire_protocol.state import Usage
from runwire_protocol.worker_commands import AddUsage


def add_usage(run: LoadedRun, command: AddUsage) -> None:
    """Add a turn's tokens to the turn, if the run still has it, to the run, and to the runs above.

    The change log gets them even if the run is gone, or deleting a run would make its last answer free.
    """
    usage = Usage(command.input_tokens, command.output_tokens)
    run.log(
        "usage_added",
        command.author,
        usage=usage,
        turn_id=command.turn,
        agent=command.agent,
        model=command.model,
    )
    if not run.exists or command.run_key != run.head.run_key:
        return
    if turn := run.turns.get(command.turn):
        turn.usage += usage
        turn.model = command.model or turn.model
        save_turn(run, turn)
    add_to_total(run, UsageSpent(usage))


def add_to_total(run: LoadedRun, spent: UsageSpent) -> None:
    """Add tokens to the run's total, which includes the runs below it, and pass them on to its parent."""
    run.head.usage += spent.usage
    run.emit(UsageChanged(run.head.usage))
    run.notify_parent(spent)
