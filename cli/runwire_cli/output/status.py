"""What the command line and the terminal UI both say of a run, a turn and a message's recipient."""

from collections.abc import Sequence

from runwire import ChildState, Message, RunState, RunSummary, TurnState


def activity_of(run: RunState | RunSummary | ChildState) -> str:
    """A run counts as working while any run below it does."""
    return "working" if run.activity == "idle" and run.live_below else run.activity


def run_status(run: RunState | RunSummary | ChildState) -> str:
    """Its activity in words, with how many runs work below it, or else how its last exchange ended."""
    words = activity_of(run).replace("_", " ")
    if run.live_below:
        words += f" ({run.live_below:,} below)"
    elif not isinstance(run, RunState) and run.activity == "idle" and run.ending:
        words += f" ({run.ending.state})"
    return f"{words}, holds a message" if isinstance(run, ChildState) and run.held else words


def turn_status(turn: TurnState) -> str:
    return f"{turn.agent} {'waiting for its resource' if turn.awaits_resource else turn.state}"


def recipient(message: Message, agents: Sequence[str]) -> str:
    """What follows the speaker's name. It is empty where the message could be for nobody else."""
    says_something = message.to and (message.to_run_id or [*agents] != [message.to])
    return f" → @{message.to}" if says_something else ""
