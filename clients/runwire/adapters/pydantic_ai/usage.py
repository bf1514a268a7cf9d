"""Counts the tokens of all the runs of an agent in one attempt at a turn."""

import pydantic_ai as ai

from runwire.adapters.token_counts import RunningTotal
from runwire.agents.turn import Turn


class TurnUsage(RunningTotal):
    """`total` is given to each `agent.run`, which adds to it. Its input tokens include the cached ones."""

    def __init__(self, turn: Turn) -> None:
        total = self.total = ai.RunUsage()
        super().__init__(turn, lambda: total)
