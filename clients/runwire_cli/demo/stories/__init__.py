"""The stories, in the order of their panels. Each brings its own run, agents and checks."""

from runwire_cli.demo.stage import Story
from runwire_cli.demo.stories import background_tab, pending_row, stale_answer

STORIES = (
    Story("The stale answer", stale_answer.play),
    Story("The stuck row", pending_row.play),
    Story("The dead-looking tab", background_tab.play),
)
