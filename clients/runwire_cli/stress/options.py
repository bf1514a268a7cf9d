"""What a stress run is asked to do."""

from msgspec import Struct

FAULTS = (
    "kill-broker",
    "kill-worker",
    "kill-viewer",
    "pause-broker",
    "pause-worker",
    "pause-viewer",
    "drop-broadcasts",
)


class Options(Struct, frozen=True):
    runs: int
    children: int
    workers: int
    viewers: int
    seconds: float
    seed: int
    faults: tuple[str, ...]
    url: str | None

    @property
    def lease_s(self) -> float:
        """The default in a long run. A short one has no time to wait that long for a dead worker."""
        return min(10, max(2, self.seconds / 10))

    @property
    def patience_s(self) -> float:
        """How much time without faults anything may take. It is meant to tell stuck from slow."""
        return 120 + self.children / 5
