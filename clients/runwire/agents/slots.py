"""A turn's hold on a slot. The dispatcher counts slots too, but only for the turns that it starts."""

import asyncio


class Slot:
    def __init__(self, *pools: asyncio.Semaphore) -> None:
        self._pools = pools
        self._held: list[asyncio.Semaphore] = []
        self._taking = asyncio.Lock()

    @property
    def free(self) -> bool:
        """Whether `take` would return at once."""
        return not any(pool.locked() for pool in self._pools[len(self._held) :])

    async def take(self) -> None:
        async with self._taking:
            while len(self._held) < len(self._pools):
                pool = self._pools[len(self._held)]
                await pool.acquire()
                if pool is self._pools[len(self._held)]:
                    self._held.append(pool)
                else:  # it was given back meanwhile, and pools are always taken in order
                    pool.release()

    def give_back(self) -> None:
        while self._held:
            self._held.pop().release()
