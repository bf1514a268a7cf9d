"""Silent turns, such as for a title or a summary, whose answer goes only to their caller.

A silent turn goes to one agent and uses no tools. It belongs to no exchange, so it neither supersedes nor is
superseded, and its messages have no place in the transcript. Views never see it.
"""

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt, WholeMessage
from runwire_actors.rules.run.state.indexes import SILENT_TURNS
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.turns.start_and_end import start_turn
from runwire_protocol.state import Message


def start(run: LoadedRun, message: Message, prompt: Prompt) -> None:
    """Start a silent turn for the agent that is named, or else for the first that is not muted."""
    run.limits.check_count("silent turns", len(run.find(SILENT_TURNS)) + 1, "max_pending")
    agents = [agent for agent in run.head.agents if agent not in run.head.muted] or run.head.agents
    run.put(keys.whole(message.id), WholeMessage(message, {}))  # its files stay inside, and so go with it
    start_turn(run, prompt.to or agents[0], prompt, silent=True)
