"""The options of a stress run, and the names of the faults that it can inject."""

from msgspec import Struct

BROKER_FAULTS = ("kill-broker", "pause-broker")
NODE_FAULTS = ("kill-node", "pause-node", "restart-nodes")
STORE_FAULTS = ("cut-node", "silence-node", "delay-node", "kill-postgres")
VIEWER_FAULTS = ("kill-viewer", "pause-viewer")
CONSUMER_FAULTS = ("kill-consumer", "pause-consumer", "restart-consumer")
CLIENT_FAULTS = ("kill-worker", "pause-worker", *VIEWER_FAULTS, *CONSUMER_FAULTS, "drop-broadcasts")

SINGLE_BROKER_FAULTS = BROKER_FAULTS + CLIENT_FAULTS
CLUSTER_FAULTS = NODE_FAULTS + STORE_FAULTS + CLIENT_FAULTS
OUTAGES = BROKER_FAULTS + CLUSTER_FAULTS
"""The faults in which a process or a connection fails."""
OVERLOADS = (
    "block-loop",
    "big-result",
    "hang-tools",
    "load-histories",
    "flood-warms",
    "long-answers",
    "big-bodies",
    "many-uploads",
    "stall-requests",
    "churn-viewers",
    "reload-snapshots",
    "stall-readers",
    "many-streams",
    "photo-replies",
    "delete-files",
    "import-and-fork",
    "flood-searches",
    "restart-often",
)
"""The faults in which the greedy space asks too much of a system that is otherwise healthy.

`restart-often` is the exception: it is scheduled with these, but it kills workers and restarts a broker.
"""

LONG_RUN_S = 100
"""The length from which a stress run has the default leases, and has overloads by default."""
MAX_WAIT_S = 4
MAX_MEMORY_MIB = 1024


class StressOptions(Struct, frozen=True):
    """The flags of `runwire stress`, and the time limits that follow from them."""

    runs: int
    children: int
    workers: int
    viewers: int
    seconds: float
    seed: int
    faults: tuple[str, ...]
    url: str | None
    nodes: int = 0
    max_wait_s: float = MAX_WAIT_S
    max_memory_mib: int = MAX_MEMORY_MIB

    @property
    def overloads(self) -> list[str]:
        return [kind for kind in self.faults if kind in OVERLOADS]

    @property
    def store_may_fail(self) -> bool:
        """Whether a fault of the database is among the faults. Only those excuse a refused command."""
        return any(kind in STORE_FAULTS for kind in self.faults)

    @property
    def node_lease_s(self) -> float:
        return min(5, self.lease_s)

    @property
    def lease_s(self) -> float:
        """The length of a worker's lease.

        It is the broker's default, but shorter in a short run of outages, which cannot wait so long for a
        dead worker.
        """
        return 10 if self.overloads else max(2, 10 * min(1, self.seconds / LONG_RUN_S))

    @property
    def stuck_after_s(self) -> float:
        """How long anything may take, not counting faults, before it is judged stuck and not just slow."""
        return 120 + self.children / 5
