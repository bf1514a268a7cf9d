"""Words the result of a call whose arguments do not fit its tool, so that the model can mend them."""

from collections.abc import Sequence

from runwire_protocol.errors import TurnFailed

Problem = tuple[Sequence[str | int], str]
"""The path to a value within the arguments, and what is wrong with it."""

_SHOWN_PROBLEMS = 10
_PROBLEM_CHARS = 500


def misfit(problems: Sequence[Problem]) -> TurnFailed:
    described = "; ".join(_describe(*problem)[:_PROBLEM_CHARS] for problem in problems[:_SHOWN_PROBLEMS])
    return TurnFailed(f"The arguments do not fit the tool: {described}.")


def _describe(path: Sequence[str | int], message: str) -> str:
    return f"{message} - at `{'.'.join(map(str, ['$', *path]))}`" if path else message
