"""Remembered approvals. Each is kept in the run where it was given, and the runs below read it there."""

from collections.abc import Iterable

from runwire_actors.records.notices import Remembered
from runwire_actors.records.types import Facts, JobRecord
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.commands import ForgetApproval
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import ToolsAllowed

MAX_REMEMBERED = 100


def allowed_for(run: LoadedRun, job: JobRecord, facts: Facts) -> tuple[str, ...]:
    """The tools that the author of a job's turn has allowed, here or above."""
    author, heads = run.turn_of(job).prompt.origin.author, (*facts.above, run.head)
    return tuple(dict.fromkeys(tool for head in heads for tool, whose in head.allowed if whose == author))


def check_room(run: LoadedRun) -> None:
    if len(run.head.allowed) >= MAX_REMEMBERED:
        raise RunwireError(
            "limit_reached", f"A run remembers at most {MAX_REMEMBERED} approvals. Have it forget one."
        )
    run.window.check_room("remembered approval")


def remember(run: LoadedRun, notice: Remembered, facts: Facts) -> None:
    keep(run, [*run.head.allowed, (notice.tool, notice.author)])


def forget(run: LoadedRun, command: ForgetApproval, facts: Facts) -> None:
    keep(run, [each for each in run.head.allowed if each[0] != command.tool])


def keep(run: LoadedRun, allowed: Iterable[tuple[str, str | None]]) -> None:
    run.head.allowed = tuple(dict.fromkeys(allowed))
    tools = tuple(dict.fromkeys(tool for tool, _ in run.head.allowed))
    if tools != run.replica.fields.allowed_tools:
        run.emit(ToolsAllowed(tools))
