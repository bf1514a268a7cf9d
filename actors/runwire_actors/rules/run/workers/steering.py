"""Steering: how a running turn takes the messages that were sent in the mode `steer`."""

from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.state.indexes import STEERING_ENTRIES
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import pending, streaming, who_acts


def take_steering(run: LoadedRun, turn: TurnRecord) -> tuple[str, ...]:
    """Promote the `steer` messages that are for this turn into its exchange, and give their ids.

    None is taken while any round of the run is open, since it would come between a call and its result. None
    is taken by a silent turn, or from a held queue. A message with another author or other claims than the
    turn's stays in the queue, for a turn of its own.
    """
    entries = [
        entry
        for entry in run.find(STEERING_ENTRIES)
        if entry.prompt and entry.prompt.to in (None, turn.agent)
        if who_acts.may_steer(entry.prompt, turn.prompt)
    ]
    if turn.silent or run.rounds or run.head.held or not entries:
        return ()
    streaming.close(run, turn)
    answered = pending.promote(run, entries)
    ids = tuple(entry.id for entry in entries)
    assert run.exchange
    run.exchange.sends += ids
    run.exchange.answered += answered
    run.save(run.exchange)
    turn.steering += ids
    run.save(turn)
    return ids
