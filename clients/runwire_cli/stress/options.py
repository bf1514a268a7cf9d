"""What a stress run is asked to do."""

from msgspec import Struct

BROKER_FAULTS = ("kill-broker", "pause-broker")
NODE_FAULTS = ("kill-node", "pause-node", "restart-nodes")
STORE_FAULTS = ("cut-node", "silence-node", "delay-node", "kill-postgres")
CLIENT_FAULTS = ("kill-worker", "kill-viewer", "pause-worker", "pause-viewer", "drop-broadcasts")

FAULTS = BROKER_FAULTS + CLIENT_FAULTS
CLUSTER_FAULTS = NODE_FAULTS + STORE_FAULTS + CLIENT_FAULTS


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

    @property
    def store_may_fail(self) -> bool:
        """No other fault is an excuse for refusing a command."""
        return any(kind in STORE_FAULTS for kind in self.faults)

    @property
    def node_lease_s(self) -> float:
        return min(5, self.lease_s)

    @property
    def lease_s(self) -> float:
        """The default in a long run. A short one has no time to wait that long for a dead worker."""
        return min(10, max(2, self.seconds / 10))

    @property
    def patience_s(self) -> float:
        """How much time without faults anything may take. It is meant to tell stuck from slow."""
        return 120 + self.children / 5
