"""Remembered approvals: tools that a person has allowed to run without being asked again.

An approval is remembered for its author, in the run where it was given. The runs below that one read it from
there, so there are no copies to keep right.
"""

from collections.abc import Iterable

from runwire_actors.records.notices import ApprovalRemembered
from runwire_actors.records.types import AllowedTool, JobRecord
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_protocol.commands import ForgetApproval
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import ToolsAllowed

MAX_REMEMBERED = 100


def allowed_for(run: LoadedRun, job: JobRecord, ancestors: Ancestors) -> tuple[str, ...]:
    """The tools that the person who caused a job's turn has allowed, in this run or in a run above it."""
    author = run.turn_of(job).prompt.origin.author
    remembered = (allowed for head in (*ancestors, run.head) for allowed in head.allowed)
    return tuple(dict.fromkeys(allowed.tool for allowed in remembered if allowed.author == author))


def check_room(run: LoadedRun) -> None:
    """Refuse to remember another approval if the run has too many, or its snapshot is full."""
    if len(run.head.allowed) >= MAX_REMEMBERED:
        raise RunwireError(
            "limit_reached", f"A run remembers at most {MAX_REMEMBERED} approvals. Have it forget one."
        )
    run.window.check_room("remembered approval")


def remember(run: LoadedRun, notice: ApprovalRemembered) -> None:
    set_allowed(run, [*run.head.allowed, AllowedTool(notice.tool, notice.author)])


def forget(run: LoadedRun, command: ForgetApproval) -> None:
    """Forget a tool's approval in this run, for every author."""
    set_allowed(run, [allowed for allowed in run.head.allowed if allowed.tool != command.tool])


def set_allowed(run: LoadedRun, remembered: Iterable[AllowedTool]) -> None:
    """Replace the run's remembered approvals, and tell views if the list of allowed tools has changed."""
    run.head.allowed = tuple(dict.fromkeys(remembered))
    tools = tuple(dict.fromkeys(allowed.tool for allowed in run.head.allowed))
    if tools != run.replica.fields.allowed_tools:
        run.emit(ToolsAllowed(tools))
