"""Counts the tokens that an AG-UI server reports with the last event of each response."""

from ag_ui import core

from runwire.adapters.ag_ui.server import LastEvent
from runwire.adapters.token_counts import TokenCounts, report_usage, whole_counts
from runwire.agents.turn import Turn


async def count_usage(turn: Turn, last: LastEvent) -> None:
    """Count a response's tokens, which include its sub-agents'."""
    await report_usage(turn, [(usage.model, _counts(usage)) for usage in last.usage or ()])


def _counts(usage: core.TokenUsage) -> TokenCounts:
    return whole_counts(
        TokenCounts(usage.input_tokens or 0, usage.output_tokens or 0),
        cached=(usage.cached_input_tokens or 0) + (usage.cache_write_input_tokens or 0),
        reasoning=usage.reasoning_tokens or 0,
        total=usage.total_tokens,
    )
