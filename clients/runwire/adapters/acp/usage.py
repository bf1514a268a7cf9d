"""Counts the tokens that an ACP program reports, each once."""

from acp import schema

from runwire.adapters.token_counts import TokenCounts, whole_counts
from runwire.agents.turn import Turn


class SessionUsage:
    """One session's tokens. A program may report each call's or prompt's, a running total, or both."""

    def __init__(self) -> None:
        self.running_total: schema.CumulativeUsage | None = None
        self._counted = TokenCounts()

    async def add(self, turn: Turn, reported: schema.TokenUsage) -> None:
        await self._count(turn, _counts(reported.usage), reported.model)

    async def add_rest(self, turn: Turn) -> None:
        """Count whatever the running total has beyond the tokens that were counted so far."""
        if self.running_total:
            pairs = zip(_counts(self.running_total), self._counted, strict=True)
            await self._count(turn, TokenCounts(*(max(total - counted, 0) for total, counted in pairs)), None)

    async def _count(self, turn: Turn, counts: TokenCounts, model: str | None) -> None:
        self._counted = TokenCounts(*map(sum, zip(self._counted, counts, strict=True)))
        await turn.add_usage(**counts._asdict(), model=model)


def _counts(usage: schema.Usage | schema.CumulativeUsage) -> TokenCounts:
    return whole_counts(
        TokenCounts(usage.input_tokens or 0, usage.output_tokens or 0),
        cached=(usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0),
        reasoning=usage.thought_tokens or 0,
        total=usage.total_tokens,
    )
