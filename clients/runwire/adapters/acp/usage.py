"""Counts the tokens that an ACP program reports, each once."""

from collections import defaultdict

from acp import schema

from runwire.adapters.token_counts import TokenCounts, report_usage, whole_counts
from runwire.agents.turn import Turn


class SessionUsage:
    """One session's tokens. A program may report each call's or prompt's, a running total, or both."""

    def __init__(self) -> None:
        self._running_total = TokenCounts()
        self._counted = TokenCounts()
        self._unreported: defaultdict[str | None, TokenCounts] = defaultdict(TokenCounts)

    def note(self, told: schema.TokenUsage | schema.CumulativeUsage) -> None:
        if isinstance(told, schema.TokenUsage):
            self._count(told.model, _counts(told.usage))
        else:
            self._running_total = _counts(told)

    def _count(self, model: str | None, counts: TokenCounts) -> None:
        self._counted = self._counted.plus(counts)
        self._unreported[model] = self._unreported[model].plus(counts)

    async def report(self, turn: Turn) -> None:
        unreported, self._unreported = self._unreported, defaultdict(TokenCounts)
        await report_usage(turn, unreported.items())

    async def report_all(self, turn: Turn) -> None:
        """Once a prompt has ended, also report whatever the running total has beyond the other counts."""
        self._count(None, self._running_total.beyond(self._counted))
        await self.report(turn)


def _counts(usage: schema.Usage | schema.CumulativeUsage) -> TokenCounts:
    return whole_counts(
        TokenCounts(usage.input_tokens or 0, usage.output_tokens or 0),
        cached=(usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0),
        reasoning=usage.thought_tokens or 0,
        total=usage.total_tokens,
    )
