"""What a stress run is asked to do."""

from msgspec import Struct

BROKER_FAULTS = ("kill-broker", "pause-broker")
NODE_FAULTS = ("kill-node", "pause-node", "restart-nodes")
STORE_FAULTS = ("cut-node", "silence-node", "delay-node", "kill-postgres")
VIEWER_FAULTS = ("kill-viewer", "pause-viewer")
CLIENT_FAULTS = ("kill-worker", "pause-worker", *VIEWER_FAULTS, "drop-broadcasts")

FAULTS = BROKER_FAULTS + CLIENT_FAULTS
CLUSTER_FAULTS = NODE_FAULTS + STORE_FAULTS + CLIENT_FAULTS
OUTAGES = BROKER_FAULTS + CLUSTER_FAULTS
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
    "restart-often",
)

LONG_RUN_S = 100
"""From this length on, a run has the default leases, and overloads unless it names its faults."""
MAX_WAIT_S = 4
MAX_MEMORY_MIB = 1024


class Options(Struct, frozen=True):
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
        """No other fault is an excuse for refusing a command."""
        return any(kind in STORE_FAULTS for kind in self.faults)

    @property
    def node_lease_s(self) -> float:
        return min(5, self.lease_s)

    @property
    def lease_s(self) -> float:
        """The default, but for a short run of outages, which cannot wait so long for a dead worker."""
        return 10 if self.overloads else max(2, 10 * min(1, self.seconds / LONG_RUN_S))

    @property
    def patience_s(self) -> float:
        """How much time without faults anything may take. It is meant to tell stuck from slow."""
        return 120 + self.children / 5
