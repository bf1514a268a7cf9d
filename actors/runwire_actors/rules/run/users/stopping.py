"""Stopping a run."""

from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol.commands import Stop


def stop(run: LoadedRun, command: Stop) -> bool:
    """End the exchange and all children, keep the text so far, and hold the queue until the next send.

    Returns whether anything was stopped. A stop that names another generation changes nothing.
    """
    return command.generation in (None, run.head.generation) and exchanges.stop_all(run, "stopped")
