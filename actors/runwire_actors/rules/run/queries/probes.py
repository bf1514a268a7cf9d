"""The small queries that only check on a run."""

from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.commands import CheckRunExists, GetRefusedWrites


def check_exists(run: LoadedRun, query: CheckRunExists) -> None:
    """Do nothing. If the run did not exist, `decide` would have refused the query before it came here."""


def get_refused_writes(run: LoadedRun, query: GetRefusedWrites) -> int:
    return run.refused_writes
