"""Adds up token counts whose reporters disagree about what they include, and reports them to a turn."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, NamedTuple

from runwire.agents.shielding import shielded
from runwire.agents.turn import Turn


class TokenCounts(NamedTuple):
    """All the tokens that a model read, cached ones too, and all that it wrote, reasoning too."""

    input_tokens: int = 0
    output_tokens: int = 0

    def plus(self, other: "TokenCounts") -> "TokenCounts":
        return TokenCounts(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)

    def beyond(self, other: "TokenCounts") -> "TokenCounts":
        """What these counts have more than `other`."""
        return TokenCounts(*(max(own - others, 0) for own, others in zip(self, other, strict=True)))


async def report_usage(turn: Turn, used: Iterable[tuple[str | None, TokenCounts]]) -> None:
    """Add each model's tokens to a turn. A stop that comes meanwhile does not cancel that."""
    reports = [turn.add_usage(**counts._asdict(), model=model) for model, counts in used if any(counts)]
    if reports:
        await shielded(asyncio.gather(*reports))


class RunningTotal:
    """Reports what a framework's total grows by. `read` gives it, with `input_tokens` and `output_tokens`."""

    def __init__(self, turn: Turn, read: Callable[[], Any]) -> None:
        self._turn = turn
        self._read = read
        self._reported = self._counts()
        self.model_name: str | None = None
        """The model that has been asked since the last report. An agent inside a tool may have another."""

    def _counts(self) -> TokenCounts:
        total = self._read()
        return TokenCounts(total.input_tokens, total.output_tokens)

    async def report(self, others: Iterable[tuple[str, TokenCounts]] = ()) -> None:
        """Report the tokens that have been used since the last report, and `others` that the total lacks."""
        before, self._reported = self._reported, self._counts()
        model_name, self.model_name = self.model_name, None
        await report_usage(self._turn, [(model_name, self._reported.beyond(before)), *others])


def whole_counts(reported: TokenCounts, *, cached: int, reasoning: int, total: int | None) -> TokenCounts:
    """Return the counts with the `cached` and `reasoning` tokens in them once.

    ACP and AG-UI say that they are included already, but many agents pass on their provider's counts, which
    may leave either out. So this takes the reading that is possible, and whose sum is nearest to the `total`.
    """
    inputs = [count for count in (reported.input_tokens, reported.input_tokens + cached) if count >= cached]
    outputs = [n for n in (reported.output_tokens, reported.output_tokens + reasoning) if n >= reasoning]
    return TokenCounts(*min(product(inputs, outputs), key=lambda pair: abs(sum(pair) - (total or 0))))
