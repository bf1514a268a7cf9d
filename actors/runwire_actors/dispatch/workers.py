"""The workers that the dispatcher knows, what each offers, and how full it is."""

from collections import Counter
from collections.abc import Iterable, Iterator

from runwire_actors.records.signals import JobChanged
from runwire_protocol.state import ToolSpec
from runwire_protocol.worker_commands import AgentOffer, Heartbeat, Kind, Offers

Home = tuple[str, str, str]
"""Names one resource by its space, run and agent. The worker that has it open is the resource's *home*."""


class KnownWorker:
    """A worker, as its last heartbeat described it.

    After a restart, a run may name a worker as a job's holder before any heartbeat has come. Until one does,
    that worker offers nothing.
    """

    def __init__(self, id: str) -> None:
        self.id = id
        self.peer = b""
        self.heard_at = 0.0
        self.beat = Heartbeat(id, 0, 1)
        self.agents: dict[str, AgentOffer] = {}
        self.tools: dict[str, ToolSpec] = {}
        self.jobs: dict[str, None] = {}
        """The ids of the jobs that the worker holds, or has been offered."""
        self.slots_taken: Counter[str] = Counter()
        """How many of the worker's slots each agent's turns take."""
        self._slots_by_space: Counter[str] = Counter()

    def update(self, beat: Heartbeat, peer: bytes, up: float) -> None:
        self.beat = beat
        self.heard_at = up
        if not beat.blocked:  # a blocked worker's heartbeat comes from a thread, on a connection of its own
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

    def forget_jobs(self) -> None:
        self.jobs.clear()
        self.slots_taken.clear()
        self._slots_by_space.clear()

    def free_slots(self, agent: str, space: str | None = None) -> int:
        """How many more turns of `agent` fit. Spare slots count only if `space` takes no slot here yet."""
        slots = self.beat.slots + (0 if space in self._slots_by_space else self.beat.spare_slots)
        return min(slots - self.slots_taken.total(), self.agents[agent].slots - self.slots_taken[agent])


class Workers:
    """All the workers that the dispatcher knows, and the choice of one for a job."""

    def __init__(self) -> None:
        self.by_id: dict[str, KnownWorker] = {}
        self.homes: dict[Home, tuple[str, float]] = {}
        """The id of the worker that has each resource open, and the uptime at which that was last known."""
        self.partial = True
        """Whether the broker has only just started, so that some workers may not be known yet."""

    def get(self, id: str) -> KnownWorker:
        """The worker with this id, which is added if it is not known."""
        if id not in self.by_id:
            self.by_id[id] = KnownWorker(id)
        return self.by_id[id]

    def inherit(self, earlier: "Workers") -> None:
        """Take over an earlier runtime's workers, so that none is missing until its next heartbeat."""
        self.partial = earlier.partial
        self.homes = earlier.homes
        for worker in earlier.serving():
            self.get(worker.id).update(worker.beat, worker.peer, worker.heard_at)

    def serving(self) -> list[KnownWorker]:
        """The workers that offer any agent or tool."""
        return [worker for worker in self.by_id.values() if worker.agents or worker.tools]

    def forget_jobs(self) -> None:
        for worker in self.by_id.values():
            worker.forget_jobs()

    def offering(self, kind: Kind, name: str) -> Iterator[KnownWorker]:
        return (worker for worker in self.by_id.values() if worker.offers(kind, name))

    def freest(self, kind: Kind, name: str, space: str | None = None) -> KnownWorker | None:
        """The worker with the most room for a job of `space`. With no `space`, all spare slots count as room.

        Tool calls take no slot. If they did, a turn and the tool that it waits for could starve each other.
        """
        able = [worker for worker in self.offering(kind, name) if not worker.beat.blocked]
        if kind == "tool":
            return min(able, key=lambda worker: len(worker.jobs), default=None)
        return max(
            (worker for worker in able if worker.free_slots(name, space) > 0),
            key=lambda each: (name not in each.beat.full, each.free_slots(name) - each.beat.spare_slots),
            default=None,
        )

    def first_with_room(self, kind: Kind, name: str, spaces: Iterable[str]) -> tuple[str, KnownWorker] | None:
        """The first of `spaces` for which some worker has room, with that worker.

        If any slot is free, only a space that already takes a slot can lack room. So the search tries at most
        about as many spaces as there are slots.
        """
        if self.freest(kind, name):
            for space in spaces:
                if worker := self.freest(kind, name, space):
                    return space, worker
        return None

    def should_offer_anew(self, worker: KnownWorker, job: JobChanged) -> bool:
        """Whether an unclaimed job should be taken back from the worker that it was offered to."""
        if self.preferred(job) is worker:
            return False
        if job.kind == "agent" and job.name in worker.beat.full:
            freest = self.freest(job.kind, job.name, job.space)
            if freest and job.name not in freest.beat.full:
                return True
        return worker.beat.blocked or not worker.offers(job.kind, job.name)

    def home_of(self, home: Home) -> KnownWorker | None:
        """The worker that has a resource open, if that worker can take turns."""
        worker = self.by_id.get(self.homes[home][0]) if home in self.homes else None
        return worker if worker and worker.offers("agent", home[2]) and not worker.beat.blocked else None

    def update_homes(self, worker: KnownWorker, up: float) -> None:
        """Make a worker the home of each resource that it has open, unless another usable worker is."""
        for home in worker.beat.warm:
            if self.home_of(home) in (None, worker):
                self.homes[home] = worker.id, up

    def preferred(self, job: JobChanged) -> KnownWorker | None:
        """The worker that a job goes to without queueing, however full that worker is.

        For a turn that is the one with its resource open. For a call it is the one that runs its turn.
        """
        if job.kind == "agent":
            return self.home_of((job.space, job.run, job.name))
        worker = self.by_id.get(job.near or "")
        if worker is None or job.name not in worker.tools:
            return None
        return None if worker.beat.blocked and self.freest("tool", job.name) else worker

    def offers(self) -> Offers:
        """All the agents and tools that some worker offers."""
        workers = self.by_id.values()
        agents = {name for worker in workers if not worker.beat.draining for name in worker.agents}
        tools = {name: spec for worker in workers for name, spec in worker.tools.items()}
        return Offers(tuple(sorted(agents)), tuple(tools.values()), self.partial)

    def forget_silent(self, before: float) -> list[KnownWorker]:
        """Forget the offers of the workers last heard from before this uptime, and return those workers.

        Such a worker is itself forgotten once it has no jobs. Homes not confirmed since then are forgotten
        too.
        """
        self.homes = {home: known for home, known in self.homes.items() if known[1] >= before}
        silent = [worker for worker in self.by_id.values() if worker.heard_at < before]
        for worker in silent:
            worker.agents, worker.tools = {}, {}
            if not worker.jobs:
                del self.by_id[worker.id]
        return silent
