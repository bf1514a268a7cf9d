"""The words for a run's status, a turn's status, a speaker and a recipient, for the commands and the TUI."""

from collections.abc import Sequence

from runwire import ChildState, Message, RunState, RunSummary, TurnState


def activity_of(run: RunState | RunSummary | ChildState) -> str:
    """Return the activity to show for a run. An idle run counts as working while any run below it works."""
    return "working" if run.activity == "idle" and run.live_below else run.activity


def run_status(run: RunState | RunSummary | ChildState) -> str:
    """Return a run's activity in words, with how many runs work below it or how its last exchange ended."""
    words = activity_of(run).replace("_", " ")
    if run.live_below:
        words += f" ({run.live_below:,} below)"
    elif not isinstance(run, RunState) and run.activity == "idle" and run.ending:
        words += f" ({run.ending.state})"
    return f"{words}, holds a message" if isinstance(run, ChildState) and run.held else words


def turn_status(turn: TurnState) -> str:
    """Return a turn's agent and state in words, such as "helper running"."""
    return f"{turn.agent} {'waiting for its resource' if turn.awaits_resource else turn.state}"


def length_notice(turn: TurnState) -> str:
    """Return the words for a turn that completed with the reason `length`."""
    return f"{turn.agent} reached its model's token limit, so its answer is not whole"


def speaker_of(message: Message) -> str | None:
    """Return a message's author or agent, with the annotation `speaker` if the agent has several voices."""
    voice = message.annotations.get("speaker")
    if message.agent and isinstance(voice, str):
        return f"{message.agent} ({voice})"
    return message.agent or message.author


def recipient_suffix(message: Message, agents: Sequence[str]) -> str:
    """Return " → @name" to put after the speaker of a directed message.

    It is empty if the message is not directed, or could be for nobody else because the run has one agent.
    """
    is_informative = message.to and (message.to_run_id or [*agents] != [message.to])
    return f" → @{message.to}" if is_informative else ""
