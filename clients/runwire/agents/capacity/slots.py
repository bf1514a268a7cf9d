"""A worker's slots. The dispatcher counts them too, but only for the turns that it starts."""

import asyncio
from collections import Counter
from collections.abc import Callable


class Slots:
    """Counts the turns that run, and lets those that wait start, with their spaces taking turns.

    Past `slots`, a turn starts only if its space has none running, and only while a spare is left.
    """

    def __init__(self, slots: int, spares: int, agent_slots: Callable[[str], int]) -> None:
        self.slots, self.spares, self._agent_slots = slots, spares, agent_slots
        self._by_agent: Counter[str] = Counter()
        self._by_space: Counter[str] = Counter()
        self._waiting: dict[tuple[str, str], dict[Slot, asyncio.Future[None]]] = {}
        """By agent and space."""

    def has_room(self, agent: str, space: str | None = None) -> bool:
        """Whether a turn could start now. Without `space`, spares do not count."""
        spares = 0 if space is None or space in self._by_space else self.spares
        return self._by_agent.total() < self.slots + spares and self._by_agent[agent] < self._agent_slots(
            agent
        )

    async def take(self, slot: "Slot") -> None:
        if self.has_room(slot.agent, slot.space):
            self._grant(slot)
            return
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault((slot.agent, slot.space), {})[slot] = granted
        try:
            await granted
        except asyncio.CancelledError:
            self._leave_line(slot)
            self.give_back(slot)
            raise

    def give_back(self, slot: "Slot") -> None:
        if slot.held:
            slot.held = False
            self._by_agent[slot.agent] -= 1
            self._by_space[slot.space] -= 1
            if not self._by_space[slot.space]:
                del self._by_space[slot.space]
            self._start_waiting()

    def _start_waiting(self) -> None:
        while key := next((key for key in self._waiting if self.has_room(*key)), None):
            line = self._waiting[key] = self._waiting.pop(key)  # to the back
            slot, granted = next(iter(line.items()))
            self._leave_line(slot)
            if not granted.cancelled():
                self._grant(slot)
                granted.set_result(None)

    def _grant(self, slot: "Slot") -> None:
        slot.held = True
        self._by_agent[slot.agent] += 1
        self._by_space[slot.space] += 1

    def _leave_line(self, slot: "Slot") -> None:
        line = self._waiting.get(key := (slot.agent, slot.space), {})
        if line.pop(slot, None) and not line:
            del self._waiting[key]


class Slot:
    """One turn's hold on a slot, which it gives back while it waits for something else."""

    def __init__(self, slots: Slots, agent: str, space: str) -> None:
        self._slots, self.agent, self.space = slots, agent, space
        self.held = False
        self._taking = asyncio.Lock()

    @property
    def free(self) -> bool:
        """Whether `take` would return at once."""
        return self.held or self._slots.has_room(self.agent, self.space)

    async def take(self) -> None:
        async with self._taking:
            if not self.held:
                await self._slots.take(self)

    def give_back(self) -> None:
        self._slots.give_back(self)
