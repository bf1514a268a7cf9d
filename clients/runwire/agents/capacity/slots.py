"""Limits how many turns run at once on a worker. A turn needs a *slot* to run.

The broker's dispatcher counts slots too, but only for the turns that it starts. The worker has to count for
itself, because each node of a cluster has its own dispatcher, and a turn that has waited resumes by itself.
"""

import asyncio
from collections import Counter
from collections.abc import Callable


class Slots:
    """Counts the slots that are taken, and queues the turns that wait for one, serving spaces in rotation.

    Once all `slots` are taken, a turn starts only if its space has none running and one of the `spares` is
    left. `slots_of_agent` gives each agent's own limit, by its name.
    """

    def __init__(self, slots: int, spares: int, slots_of_agent: Callable[[str], int]) -> None:
        self.slots = slots
        self.spares = spares
        self._slots_of_agent = slots_of_agent
        self._taken_by_agent: Counter[str] = Counter()
        self._taken_by_space: Counter[str] = Counter()
        self._queues: dict[tuple[str, str], dict[Slot, asyncio.Future[None]]] = {}
        """The turns that wait, in one queue for each agent and space. The queue to serve next is first."""

    def has_room(self, agent: str, space: str | None = None) -> bool:
        """Whether a turn of `agent` in `space` could start now. Without `space`, spares do not count."""
        may_use_spare = space is not None and space not in self._taken_by_space
        limit = self.slots + self.spares if may_use_spare else self.slots
        return self._taken_by_agent.total() < limit and self._taken_by_agent[agent] < self._slots_of_agent(
            agent
        )

    async def take(self, slot: "Slot") -> None:
        """Wait until there is room for the turn that `slot` belongs to, and count it as running."""
        if self.has_room(slot.agent, slot.space):
            self._grant(slot)
            return
        granted = asyncio.get_running_loop().create_future()
        self._queues.setdefault((slot.agent, slot.space), {})[slot] = granted
        try:
            await granted
        except asyncio.CancelledError:
            self._leave_queue(slot)
            self.give_back(slot)
            raise

    def give_back(self, slot: "Slot") -> None:
        """Free a slot, if it is held, and start the waiting turns for which that makes room."""
        if slot.held:
            slot.held = False
            self._taken_by_agent[slot.agent] -= 1
            self._taken_by_space[slot.space] -= 1
            if not self._taken_by_space[slot.space]:
                del self._taken_by_space[slot.space]
            self._start_waiting_turns()

    def _start_waiting_turns(self) -> None:
        while agent_and_space := next((each for each in self._queues if self.has_room(*each)), None):
            queue = self._queues.pop(agent_and_space)
            self._queues[agent_and_space] = queue  # it goes to the back of the rotation
            slot, granted = next(iter(queue.items()))
            self._leave_queue(slot)
            if not granted.cancelled():
                self._grant(slot)
                granted.set_result(None)

    def _grant(self, slot: "Slot") -> None:
        slot.held = True
        self._taken_by_agent[slot.agent] += 1
        self._taken_by_space[slot.space] += 1

    def _leave_queue(self, slot: "Slot") -> None:
        queue = self._queues.get((slot.agent, slot.space), {})
        if queue.pop(slot, None) and not queue:
            del self._queues[slot.agent, slot.space]


class Slot:
    """One turn's handle for a slot. The turn gives the slot back while it waits for something else."""

    def __init__(self, slots: Slots, agent: str, space: str) -> None:
        self.agent = agent
        self.space = space
        self.held = False
        self._slots = slots
        self._taking = asyncio.Lock()

    @property
    def is_available(self) -> bool:
        """Whether the turn holds its slot already, or could take it without waiting."""
        return self.held or self._slots.has_room(self.agent, self.space)

    async def take(self) -> None:
        """Wait until the turn holds its slot. Several of the turn's tasks may call this at once."""
        async with self._taking:
            if not self.held:
                await self._slots.take(self)

    def give_back(self) -> None:
        self._slots.give_back(self)
