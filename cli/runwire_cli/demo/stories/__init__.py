"""The demo's stories. Each module has one, with its own run, agents and checks."""

from runwire_cli.demo.stories import background_tab, council, pending_row, stale_answer, sub_agents
from runwire_cli.demo.story import Story

STORY_GROUPS = {
    "Faults that agent UIs have, tried on a real runwire broker.": (
        Story("The stale answer", stale_answer.play),
        Story("The stuck row", pending_row.play),
        Story("The dead-looking tab", background_tab.play),
    ),
    "The same promises, with many agents at once.": (
        Story("Five sub-agents", sub_agents.play),
        Story("A re-send into a council", council.play),
    ),
}
"""The stories by the heading of their group. Those of a group play at once, in panels in this order."""
