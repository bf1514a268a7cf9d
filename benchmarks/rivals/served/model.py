"""Stands in for a model. `resumable.cjs` has the same one in JavaScript."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator

TOKENS_PER_S = 50


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


async def tokens(prompt: str) -> AsyncIterator[str]:
    """Given "100", yields 99 tokens that each hold the time when it was made, and then their checksum."""
    began, made = time.monotonic(), []
    for number in range(1, int(prompt)):
        made.append(f"{time.monotonic():.6f} ")
        yield made[-1]
        await asyncio.sleep(began + number / TOKENS_PER_S - time.monotonic())
    yield checksum("".join(made))
