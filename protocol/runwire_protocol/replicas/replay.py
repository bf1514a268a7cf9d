"""The replay buffer: a topic's latest steps, kept so that a reader who missed a few needs no snapshot."""

from collections import deque
from itertools import islice
from typing import Generic, TypeVar

S = TypeVar("S")


class ReplayBuffer(Generic[S]):
    """The latest encoded steps of one topic, bounded in number and in bytes. The oldest are dropped first.

    With `count_newest=False` the newest step does not count towards `max_bytes`, so it is kept however
    large it is. The gateway needs that, because its readers take even the newest step from the buffer.
    """

    __slots__ = ("_count_newest", "_max_bytes", "_max_steps", "_sizes", "_steps", "size_bytes")

    def __init__(self, max_steps: int, max_bytes: int, *, count_newest: bool = True) -> None:
        self._max_steps = max_steps
        self._max_bytes = max_bytes
        self._count_newest = count_newest
        self._steps: deque[S] = deque()
        self._sizes: deque[int] = deque()
        self.size_bytes = 0
        """The total size of the steps that are kept."""

    def append(self, step: S, size_bytes: int) -> None:
        """Add the newest step, and drop the old ones that no longer fit."""
        steps = self._steps
        steps.append(step)
        self._sizes.append(size_bytes)
        self.size_bytes += size_bytes
        max_bytes = self._max_bytes if self._count_newest else self._max_bytes + size_bytes
        while self.size_bytes > max_bytes or len(steps) > self._max_steps:
            steps.popleft()
            self.size_bytes -= self._sizes.popleft()

    def latest(self, count: int) -> list[S] | None:
        """The last `count` steps, oldest first. None if fewer are kept, or if `count` is negative."""
        steps = self._steps
        if count == 1 and steps:  # the usual case: a reader that keeps up
            return [steps[-1]]
        if 0 <= count <= len(steps):
            return list(islice(reversed(steps), count))[::-1]
        return None

    def clear(self) -> None:
        self._steps.clear()
        self._sizes.clear()
        self.size_bytes = 0
