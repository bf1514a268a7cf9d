"""The workers that the dispatcher knows, what each offers, and how full it is."""

from collections import Counter
from collections.abc import Iterable, Iterator

from runwire_actors.records.notices import JobChanged
from runwire_protocol.worker_commands import AgentOffer, Heartbeat, Kind, Offers, ToolSpec

Home = tuple[str, str, str]
"""A space, a run and an agent."""


class KnownWorker:
    """A worker. One that holds a job but has not been heard from since the broker started offers nothing."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.peer = b""
        self.heard_at = 0.0
        self.beat = Heartbeat(id, 0, 1)
        self.agents: dict[str, AgentOffer] = {}
        self.tools: dict[str, ToolSpec] = {}
        self.jobs: dict[str, None] = {}
        """Those that it holds, or has been offered."""
        self.slots_taken: Counter[str] = Counter()
        """By agent."""
        self._slots_by_space: Counter[str] = Counter()

    def hear(self, beat: Heartbeat, peer: bytes, up: float) -> None:
        self.beat, self.heard_at = beat, up
        if not beat.blocked:
            self.peer = peer
        self.agents = {agent.name: agent for agent in beat.agents}
        self.tools = {tool.name: tool for tool in beat.tools}

    def offers(self, kind: Kind, name: str) -> bool:
        return not self.beat.draining and name in (self.agents if kind == "agent" else self.tools)

    def count_slots(self, job: JobChanged, change: int) -> None:
        for counts, key in ((self.slots_taken, job.name), (self._slots_by_space, job.space)):
            counts[key] += change
            if not counts[key]:
                del counts[key]

    def free_slots(self, agent: str, space: str | None = None) -> int:
        """The spares count unless `space` has a turn running here."""
        slots = self.beat.slots + (0 if space in self._slots_by_space else self.beat.spare_slots)
        return min(slots - self.slots_taken.total(), self.agents[agent].slots - self.slots_taken[agent])


class Workers:
    def __init__(self) -> None:
        self.members: dict[str, KnownWorker] = {}
        self.homes: dict[Home, tuple[str, float]] = {}
        """Which worker has each resource open, and when that was last known."""
        self.partial = True

    def member(self, id: str) -> KnownWorker:
        if id not in self.members:
            self.members[id] = KnownWorker(id)
        return self.members[id]

    def inherit(self, earlier: "Workers") -> None:
        """Know an earlier runtime's workers, so that no offer is missing until they beat again."""
        self.partial = earlier.partial
        self.homes = earlier.homes
        for member in earlier.members.values():
            if member.agents or member.tools:
                self.member(member.id).hear(member.beat, member.peer, member.heard_at)

    def offering(self, kind: Kind, name: str) -> Iterator[KnownWorker]:
        return (member for member in self.members.values() if member.offers(kind, name))

    def freest(self, kind: Kind, name: str, space: str | None = None) -> KnownWorker | None:
        """The worker with the most room for a job of `space`, or of a space that has nothing running.

        Calls take no slot, or a turn and the tool that it waits for could starve each other.
        """
        able = [member for member in self.offering(kind, name) if not member.beat.blocked]
        if kind == "tool":
            return min(able, key=lambda member: len(member.jobs), default=None)
        return max(
            (member for member in able if member.free_slots(name, space) > 0),
            key=lambda each: (name not in each.beat.full, each.free_slots(name) - each.beat.spare_slots),
            default=None,
        )

    def first_with_room(self, kind: Kind, name: str, spaces: Iterable[str]) -> tuple[str, KnownWorker] | None:
        """The first of `spaces` for which a worker has room. Each one passed over has a turn running."""
        if self.freest(kind, name):
            for space in spaces:
                if member := self.freest(kind, name, space):
                    return space, member
        return None

    def has_better(self, member: KnownWorker, job: JobChanged) -> bool:
        """Whether a job that was offered to `member` should be offered anew."""
        if self.preferred(job) is member:
            return False
        if job.kind == "agent" and job.name in member.beat.full:
            freest = self.freest(job.kind, job.name, job.space)
            if freest and job.name not in freest.beat.full:
                return True
        return member.beat.blocked or not member.offers(job.kind, job.name)

    def home_of(self, home: Home) -> KnownWorker | None:
        member = self.members.get(self.homes[home][0]) if home in self.homes else None
        return member if member and member.offers("agent", home[2]) and not member.beat.blocked else None

    def hear_homes(self, member: KnownWorker, up: float) -> None:
        """A run that has moved keeps its new home, even while its old worker still has a resource open."""
        for home in member.beat.warm:
            if self.home_of(home) in (None, member):
                self.homes[home] = member.id, up

    def preferred(self, job: JobChanged) -> KnownWorker | None:
        """The worker that has a turn's resource open, or a call's turn, even if it is full or draining."""
        if job.kind == "agent":
            return self.home_of((job.space, job.run, job.name))
        member = self.members.get(job.near or "")
        if member is None or job.name not in member.tools:
            return None
        return None if member.beat.blocked and self.freest("tool", job.name) else member

    def offers(self) -> Offers:
        members = self.members.values()
        agents = {name for member in members if not member.beat.draining for name in member.agents}
        tools = {name: spec for member in members for name, spec in member.tools.items()}
        return Offers(tuple(sorted(agents)), tuple(tools.values()), self.partial)

    def forget(self, before: float) -> list[KnownWorker]:
        """Drop the offers and resources last heard of `before`, and give the workers that lost theirs."""
        self.homes = {home: known for home, known in self.homes.items() if known[1] >= before}
        silent = [member for member in self.members.values() if member.heard_at < before]
        for member in silent:
            member.agents, member.tools = {}, {}
            if not member.jobs:
                del self.members[member.id]
        return silent
