"""Made-up words that are about as many, and as unevenly used, as those of a language."""

import random
from functools import cache
from itertools import accumulate
from string import ascii_lowercase

VOCABULARY = 30_000
LONGEST_WORD = 7
COMMONEST = "the"


def words(count: int) -> list[str]:
    """Random words by Zipf's law: the tenth commonest comes a tenth as often as the first."""
    vocabulary, weights = _vocabulary()
    return random.choices(vocabulary, cum_weights=weights, k=count)


def text(count: int) -> str:
    return " ".join(words(count))


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    same = random.Random(0)  # in every process
    lengths = (same.randint(4, LONGEST_WORD) for _ in range(VOCABULARY - 1))
    vocabulary = [COMMONEST, *("".join(same.choices(ascii_lowercase, k=length)) for length in lengths)]
    return vocabulary, list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
