"""Records when each fault was in effect, to tell whether the quiet space could expect to be served."""

import math
from dataclasses import dataclass

from runwire_cli.stress.options import CONSUMER_FAULTS, OUTAGES, VIEWER_FAULTS, StressOptions

RECONNECT_S = 3
"""How long the processes get to find each other again after an outage, once the leases have run out."""
NOTICE_BLOCK_S = 3
"""How long a worker whose event loop is blocked may still be given new turns."""


@dataclass
class FaultPeriod:
    """When one fault began and ended, in seconds since the start of the load."""

    kind: str
    began_s: float
    ended_s: float = math.inf


class Timeline:
    """The periods of a stress run's faults. Its methods ask about the time from `began_s` to `ended_s`."""

    def __init__(self, options: StressOptions) -> None:
        self._options = options
        self.periods: list[FaultPeriod] = []

    def faults(self, began_s: float, ended_s: float) -> str:
        """Return the names of the faults that were in effect at any point of the given time, for a report."""
        kinds = [each.kind for each in self.periods if each.began_s <= ended_s and began_s <= each.ended_s]
        return ", ".join(kinds) or "no fault"

    def has_outage(self, began_s: float, ended_s: float) -> bool:
        """Whether something that the quiet space needs was down, or still recovering, in the given time."""
        recovery_s = self._options.lease_s + RECONNECT_S
        return any(
            each.began_s <= ended_s and began_s <= each.ended_s + recovery_s
            for each in self.periods
            if each.kind in (*OUTAGES, "restart-often") and each.kind not in VIEWER_FAULTS + CONSUMER_FAULTS
        )

    def may_be_blocked(self, began_s: float, ended_s: float) -> bool:
        """Whether a turn in the given time may have had to wait on a worker whose loop was blocked."""
        has_other_worker = self._options.workers > 1
        return any(
            each.began_s <= ended_s
            and began_s <= (each.began_s + NOTICE_BLOCK_S if has_other_worker else each.ended_s)
            for each in self.periods
            if each.kind == "block-loop"
        )
