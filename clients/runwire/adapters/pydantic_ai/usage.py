"""Counts the tokens of all the runs of an agent in one attempt at a turn."""

import pydantic_ai as ai

from runwire.adapters.token_counts import TokenCounts, report_usage
from runwire.agents.turn import Turn


class TurnUsage:
    """`total` is given to each `agent.run`, which adds to it. Its input tokens include the cached ones."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._reported = TokenCounts()
        self.total = ai.RunUsage()
        self.model_name: str | None = None
        """The model that has been asked since the last report. A tool's delegate may have another."""

    async def report(self) -> None:
        """Report the tokens that have been used since the last report."""
        used = TokenCounts(self.total.input_tokens, self.total.output_tokens)
        before, self._reported = self._reported, used
        model_name, self.model_name = self.model_name, None
        await report_usage(self._turn, [(model_name, used.beyond(before))])
